cmake_minimum_required(VERSION 3.25...4.1)
project(fastsort LANGUAGES CXX)

option(FASTSORT_CUDA "Build fastsort._cuda" ON)
option(FASTSORT_DEVELOPMENT "Add the emulator and test kernels, and write modules to src/" OFF)
set(FASTSORT_CUDA_ARCHITECTURES "$ENV{FASTSORT_CUDA_ARCHITECTURES}" CACHE STRING
    "As CMAKE_CUDA_ARCHITECTURES, such as 90; empty for every supported card")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(FASTSORT_DEVELOPMENT)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/src/fastsort)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
# The copy that Python imports. A search could find an older one outside pip's build environment.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_cmake_dir())"
  OUTPUT_VARIABLE pybind11_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS csrc/*.cu)
list(FILTER kernel_sources EXCLUDE REGEX "/runtime\\.cu$")

if(FASTSORT_CUDA)
  if(FASTSORT_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES ${FASTSORT_CUDA_ARCHITECTURES})
  else()
    # Code runs on later cards of its own major version. The rest compile sm_90's PTX on loading.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  # NVIDIA's wheels keep the runtime in lib/, but their nvcc looks in lib64/.
  if(CMAKE_CUDA_COMPILER MATCHES "(.*/nvidia/cu[0-9]+)/bin/nvcc$")
    set(ENV{LIBRARY_PATH} "${CMAKE_MATCH_1}/lib")
    link_directories("${CMAKE_MATCH_1}/lib")
  endif()
  message(STATUS "To install without the CUDA extension, set FASTSORT_NO_CUDA=1")
  enable_language(CUDA)
  if(NOT FASTSORT_CUDA_ARCHITECTURES AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
  # From Blackwell's own PTX, nvcc 13.0 spills registers in many kernels. csrc/tuning.cuh has the
  # launch bounds for each earlier PTX that stands in. That of 89 suits no card with more shared
  # memory, so it is never embedded.
  foreach(wanted IN LISTS CMAKE_CUDA_ARCHITECTURES)
    if(wanted MATCHES "^(89|1[0-2][0-9])(-real|-virtual)?$")
      set(card ${CMAKE_MATCH_1})
      list(REMOVE_ITEM CMAKE_CUDA_ARCHITECTURES ${wanted})
      if(NOT wanted MATCHES "-real")
        list(APPEND CMAKE_CUDA_ARCHITECTURES 90-virtual)
      endif()
      set(ptx 90)
      if(card MATCHES "^(89|12)")
        set(ptx 89)
      endif()
      string(APPEND CMAKE_CUDA_FLAGS " -gencode=arch=compute_${ptx},code=sm_${card}")
    endif()
  endforeach()
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES OFF)
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_STANDARD_REQUIRED ON)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  string(APPEND CMAKE_CUDA_FLAGS " -O3 -Xfatbin=-compress-all --threads=0")
  if(FASTSORT_DEVELOPMENT)
    string(APPEND CMAKE_CUDA_FLAGS " -lineinfo")  # For compute-sanitizer and ncu.
  endif()

  Python_add_library(_cuda MODULE WITH_SOABI ${kernel_sources} csrc/core/runtime.cu csrc/bindings.cpp)
  target_compile_definitions(_cuda PRIVATE FASTSORT_MODULE=_cuda)
  target_compile_options(_cuda PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O2>)
  target_include_directories(_cuda PRIVATE csrc)
  target_include_directories(_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_link_libraries(_cuda PRIVATE pybind11::module)
  # Keeps our copy of the CUDA runtime apart from torch's.
  target_link_options(_cuda PRIVATE LINKER:--exclude-libs,ALL)
  install(TARGETS _cuda LIBRARY DESTINATION fastsort)
endif()

if(FASTSORT_DEVELOPMENT)
  add_subdirectory(tests/emulator)
  add_subdirectory(tests/gpu)
endif()
