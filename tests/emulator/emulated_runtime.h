// The twin of the templates in csrc/core/runtime.cuh. A launch has finished when it returns.
#pragma once

#include <stdexcept>
#include <type_traits>

#include "core/types.h"

namespace fastsort {
namespace emulator {

struct Launch {
  const char* name;
  LaunchShape shape;
  const void* kernel;
  void (*run_thread)(const void* parameter);
  const void* parameter;
  size_t parameter_bytes;
};

// Throws std::runtime_error if the card would refuse the launch, or if the kernel faults.
void run(const Launch& launch);

}  // namespace emulator

template <auto Kernel, class Parameter>
void launch(Stream, const char* name, LaunchShape shape, const Parameter& parameter) {
  static_assert(std::is_trivially_copyable_v<Parameter>);
  // Volatile, or each kernel would be compiled a second time, inline.
  static void (*volatile const kernel)(Parameter) = Kernel;
  const auto run_thread = [](const void* bytes) { kernel(*static_cast<const Parameter*>(bytes)); };
  emulator::run({name, shape, reinterpret_cast<const void*>(kernel), run_thread, &parameter,
                 sizeof(Parameter)});
}

}  // namespace fastsort
