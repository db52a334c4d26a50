#include "faults.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

#include "memory.h"

namespace fastsort::emulator {
namespace {

struct {
  char text[512];
  const void* code;
  const void* earlier_code;
} pending;

struct TrappedSignal {
  int number;
  struct sigaction previous;
} trapped_signals[] = {{SIGSEGV, {}}, {SIGBUS, {}}, {SIGFPE, {}}};

// The source lines that `code` was inlined from, innermost first.
std::string source_lines(const void* code) {
  Dl_info module;
  if (!dladdr(code, &module)) return " an unknown place";
  // Passed by descriptor, so that the shell never sees the module's path.
  const int file = open(module.dli_fname, O_RDONLY);
  char command[96];
  std::snprintf(command, sizeof command, "addr2line -is -e /dev/fd/%d %tx", file,
                static_cast<const char*>(code) - static_cast<const char*>(module.dli_fbase));
  std::string lines;
  if (FILE* output = popen(command, "r")) {
    for (char line[256]; std::fgets(line, sizeof line, output);) {
      lines += (lines.empty() ? " " : " < ") + std::string(line, std::strcspn(line, " \n"));
    }
    pclose(output);
  }
  close(file);
  return lines;
}

void on_signal(int number, siginfo_t* information, void* context) {
  const auto* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (!all_stacks.holds(reinterpret_cast<void*>(registers[REG_RSP]))) {
    // Not a kernel's: the instruction runs again, and meets the previous handler.
    for (auto& trapped : trapped_signals) sigaction(trapped.number, &trapped.previous, nullptr);
    return;
  }
  const char* message = "access to an invalid address";
  if (all_shared_memory.holds(information->si_addr)) message = "out-of-bounds shared access";
  if (number == SIGFPE) message = "division by zero";
  fault(message, reinterpret_cast<void*>(registers[REG_RIP]));
}

}  // namespace

Lane scheduler_lane;
bool fault_pending = false;

void fault(const char* message, const void* code, const void* earlier_code) {
  std::snprintf(pending.text, sizeof pending.text, "%s (block %u, thread %u)", message,
                running.block, running.lane->thread);
  pending.code = code;
  pending.earlier_code = earlier_code;
  fault_pending = true;
  switch_context(&running.lane->context, &scheduler_lane.context);
  std::abort();
}

void throw_pending_fault() {
  fault_pending = false;
  std::string text = pending.text;
  if (pending.code) text += "\n  at" + source_lines(pending.code);
  if (pending.earlier_code) text += "\n  after" + source_lines(pending.earlier_code);
  throw std::runtime_error(text);
}

SignalTrap::SignalTrap() {
  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;  // The handler never returns to unblock the signal.
  for (auto& trapped : trapped_signals) sigaction(trapped.number, &action, &trapped.previous);
}

SignalTrap::~SignalTrap() {
  for (auto& trapped : trapped_signals) sigaction(trapped.number, &trapped.previous, nullptr);
}

}  // namespace fastsort::emulator
