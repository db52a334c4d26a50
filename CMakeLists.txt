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
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 CONFIG REQUIRED HINTS ${pybind11_hint})

file(GLOB kernel_sources CONFIGURE_DEPENDS csrc/*.cu)
list(FILTER kernel_sources EXCLUDE REGEX "/runtime\\.cu$")

if(FASTSORT_CUDA)
  if(FASTSORT_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES ${FASTSORT_CUDA_ARCHITECTURES})
  else()
    # Code runs on later cards of its own major version. The rest compile sm_90's PTX on loading.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  enable_language(CUDA)
  if(NOT FASTSORT_CUDA_ARCHITECTURES AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_STANDARD_REQUIRED ON)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  string(APPEND CMAKE_CUDA_FLAGS " -O3 -Xfatbin=-compress-all --threads=0")

  Python_add_library(_cuda MODULE WITH_SOABI ${kernel_sources} csrc/runtime.cu csrc/bindings.cpp)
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
