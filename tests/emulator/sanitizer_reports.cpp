// Turns what AddressSanitizer's and UBSan's inline checks find into faults. Their own handlers
// would end the process, or let the bad access happen.
#include <cstdio>
#include <cstdlib>

#include "lane.h"
#include "memory.h"

namespace fastsort::emulator {
namespace {

// Every UBSan report's data begins with this.
struct SourceLocation {
  const char* file;
  u32 line;
};

void report(const char* message, const void* return_address) {
  if (inside_kernel()) fault(message, static_cast<const char*>(return_address) - 1);
  std::fprintf(stderr, "fastsort: %s, in host code\n", message);
  std::abort();
}

void report_undefined(const char* what, const SourceLocation* where, const void* return_address) {
  char message[400];
  std::snprintf(message, sizeof message, "%s at %s:%u", what, where->file, where->line);
  report(message, return_address);
}

}  // namespace

extern "C" {

#define FS_UNDEFINED(name, what)                                \
  void __ubsan_handle_##name(const SourceLocation* where) {     \
    report_undefined(what, where, __builtin_return_address(0)); \
  }
FS_UNDEFINED(add_overflow, "signed overflow")
FS_UNDEFINED(sub_overflow, "signed overflow")
FS_UNDEFINED(mul_overflow, "signed overflow")
FS_UNDEFINED(negate_overflow, "signed overflow")
FS_UNDEFINED(divrem_overflow, "division by zero or overflow")
FS_UNDEFINED(shift_out_of_bounds, "undefined shift")
FS_UNDEFINED(out_of_bounds, "out-of-bounds array index")
FS_UNDEFINED(type_mismatch_v1, "misaligned access or null pointer")
FS_UNDEFINED(load_invalid_value, "invalid bool or enum")
FS_UNDEFINED(invalid_builtin, "invalid argument to a builtin")
FS_UNDEFINED(builtin_unreachable, "unreachable code")
FS_UNDEFINED(missing_return, "missing return")

#define FS_BAD_ACCESS(size)                                                                      \
  void __asan_report_load##size() { report("out-of-bounds read", __builtin_return_address(0)); } \
  void __asan_report_store##size() { report("out-of-bounds write", __builtin_return_address(0)); }
FS_BAD_ACCESS(1)
FS_BAD_ACCESS(2)
FS_BAD_ACCESS(4)
FS_BAD_ACCESS(8)
FS_BAD_ACCESS(16)
FS_BAD_ACCESS(_n)

}  // extern "C"

}  // namespace fastsort::emulator
