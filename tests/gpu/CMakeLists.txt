# hardware_probe.cu as two plain libraries, which test_hardware.py loads.
add_custom_target(hardware_probes)

if(FASTSORT_CUDA)
  add_library(hardware_probe_cuda MODULE hardware_probe.cu ${PROJECT_SOURCE_DIR}/csrc/core/runtime.cu)
  target_include_directories(hardware_probe_cuda PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
  target_link_options(hardware_probe_cuda PRIVATE LINKER:--exclude-libs,ALL)
  add_dependencies(hardware_probes hardware_probe_cuda)
endif()

if(TARGET emulator_core)
  # CMake gives a source file one language in each directory.
  file(CONFIGURE OUTPUT emulated_probe.cpp CONTENT "#include \"hardware_probe.cu\"\n")
  add_library(hardware_probe_emulator MODULE
    ${CMAKE_CURRENT_BINARY_DIR}/emulated_probe.cpp ../emulator/plain_monitor.cpp)
  target_include_directories(hardware_probe_emulator PRIVATE .)
  target_link_libraries(hardware_probe_emulator PRIVATE emulator_core)
  add_dependencies(hardware_probes hardware_probe_emulator)
endif()
