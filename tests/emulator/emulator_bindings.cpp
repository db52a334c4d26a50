#include "emulator_bindings.h"

#include "control.h"
#include "specimens.h"

namespace py = pybind11;
using namespace py::literals;

namespace fastsort {
namespace {

py::list read_counters() {
  py::list launches;
  for (const auto& [name, shape, counted] : emulator::read_counters()) {
    launches.append(py::dict(
        "name"_a = name, "blocks"_a = shape.blocks, "threads"_a = shape.threads,
        "shared_bytes"_a = shape.shared_bytes, "read_bytes"_a = counted.read_bytes,
        "written_bytes"_a = counted.written_bytes, "control_bytes"_a = counted.control_bytes,
        "read_requests"_a = counted.read_requests, "write_requests"_a = counted.write_requests,
        "read_sectors"_a = counted.read_sectors, "written_sectors"_a = counted.written_sectors,
        "shared_requests"_a = counted.shared_requests,
        "bank_conflicts"_a = counted.bank_conflicts));
  }
  return launches;
}

void set_card(const std::string& name, int compute_capability, int multiprocessors,
              int shared_bytes_per_block, int shared_bytes_per_multiprocessor, int l2_bytes) {
  emulator::set_card({name, compute_capability, multiprocessors, shared_bytes_per_block,
                      shared_bytes_per_multiprocessor, l2_bytes});
}

void run_specimen(const std::string& name, u32 blocks, u32 threads, u32 shared_bytes,
                  std::uintptr_t data, u32 argument) {
  emulator::run_specimen(name, {blocks, threads, shared_bytes}, reinterpret_cast<u32*>(data),
                         argument);
}

}  // namespace

void bind_emulator(py::module_& module) {
  const DeviceLimits& card = emulator::kDefaultCard;
  module.def("set_card", set_card, py::kw_only(), "name"_a = card.name,
             "compute_capability"_a = card.compute_capability,
             "multiprocessors"_a = card.multiprocessors,
             "shared_bytes_per_block"_a = card.shared_bytes_per_block,
             "shared_bytes_per_multiprocessor"_a = card.shared_bytes_per_multiprocessor,
             "l2_bytes"_a = card.l2_bytes);
  module.def("set_seed", emulator::set_seed, "seed"_a);
  module.def("set_resident_blocks", emulator::set_resident_blocks, "blocks"_a);
  module.def("reset_counters", emulator::reset_counters);
  module.def("read_counters", read_counters);
  module.def("run_specimen", run_specimen, "name"_a, "blocks"_a, "threads"_a, "shared_bytes"_a,
             "data"_a, "argument"_a, py::call_guard<py::gil_scoped_release>());
}

}  // namespace fastsort
