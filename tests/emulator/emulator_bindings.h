#pragma once

#include <pybind11/pybind11.h>

namespace fastsort {

// Adds the emulator's controls to an extension module.
void bind_emulator(pybind11::module_& module);

}  // namespace fastsort
