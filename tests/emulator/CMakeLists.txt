# Three builds of csrc/ for the CPU. Only the kernels are compiled three times.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(WARNING "The emulator needs GCC on x86-64 Linux, and is left out.")
  return()
endif()

add_library(emulator_settings INTERFACE)
target_compile_definitions(emulator_settings INTERFACE FASTSORT_EMULATOR)
target_include_directories(emulator_settings INTERFACE . ${PROJECT_SOURCE_DIR}/csrc)
# The stack bound is a fiber's. Without unique symbols, the modules share nothing in one process.
target_compile_options(emulator_settings INTERFACE
  -Wall -Wextra -Werror=stack-usage=32768 -mpopcnt -fno-strict-aliasing -fcf-protection=none
  -fno-gnu-unique)

add_library(emulator_core OBJECT faults.cpp memory.cpp runtime.cpp scheduler.cpp)
target_compile_options(emulator_core PRIVATE -O3)
target_link_libraries(emulator_core PUBLIC emulator_settings ${CMAKE_DL_LIBS})

add_library(emulator_bindings OBJECT emulator_bindings.cpp ${PROJECT_SOURCE_DIR}/csrc/bindings.cpp)
target_compile_definitions(emulator_bindings PRIVATE FASTSORT_MODULE=_emulator)
target_compile_options(emulator_bindings PRIVATE -O0)
target_link_libraries(emulator_bindings PRIVATE emulator_settings pybind11::module)

set(emulated_sources ${kernel_sources} specimens.cu)
set_source_files_properties(${emulated_sources} PROPERTIES LANGUAGE CXX)

function(add_emulator name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "MONITOR;KERNEL_OPTIONS")
  add_library(${name}_kernels OBJECT ${emulated_sources})
  target_compile_options(${name}_kernels PRIVATE -g1 ${_KERNEL_OPTIONS})
  target_link_libraries(${name}_kernels PRIVATE emulator_settings)
  Python_add_library(${name} MODULE WITH_SOABI ${_MONITOR})
  target_compile_options(${name} PRIVATE -O3)
  target_link_libraries(${name} PRIVATE ${name}_kernels emulator_core emulator_bindings)
  if(NOT name STREQUAL "_emulator")
    target_link_options(${name} PRIVATE LINKER:--defsym=PyInit_${name}=PyInit__emulator)
  endif()
endfunction()

add_emulator(_emulator MONITOR plain_monitor.cpp KERNEL_OPTIONS -O2)

# Without scalar replacement, a vector access stays one access.
add_emulator(_emulator_checked
  MONITOR checked_monitor.cpp race_check.cpp traffic.cpp sanitizer_reports.cpp
  KERNEL_OPTIONS -O1 -fno-tree-sra -fsanitize=thread,alignment
                 --param=tsan-instrument-func-entry-exit=0)

set(undefined_checks shift,integer-divide-by-zero,signed-integer-overflow,bounds,alignment,null)
string(APPEND undefined_checks ,bool,enum,builtin,unreachable,return)
add_emulator(_emulator_sanitized
  MONITOR sanitized_monitor.cpp sanitizer_reports.cpp
  KERNEL_OPTIONS -O1 -fsanitize=address,${undefined_checks} --param=asan-use-after-return=0
                 --param=asan-instrumentation-with-call-threshold=1000000)
target_link_options(_emulator_sanitized PRIVATE -fsanitize=address)
