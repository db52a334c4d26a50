// The context switch between CUDA threads.
//
// It is inline so that the compiler saves only live registers and no return is mispredicted. A
// kernel switches several times per key, so this sets the emulator's speed.
#pragma once

#ifndef __x86_64__
#error "The emulator's context switch is written for x86-64."
#endif

namespace fastsort::emulator {

struct Context {
  void* stack;
  void* frame;
  void* resume;
};

// A context that starts `entry`, which must not return, below the 16-byte aligned `stack_top`.
inline Context make_context(void (*entry)(), char* stack_top) {
  return {stack_top - sizeof(void*), nullptr, reinterpret_cast<void*>(entry)};
}

[[gnu::always_inline]] inline void switch_context(Context* from, Context* to) {
  asm volatile(
      "leaq 1f(%%rip), %%rax\n"
      "movq %%rsp, 0(%0)\n"
      "movq %%rbp, 8(%0)\n"
      "movq %%rax, 16(%0)\n"
      "movq 0(%1), %%rsp\n"
      "movq 8(%1), %%rbp\n"
      "jmpq *16(%1)\n"
      "1:"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
        "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
        "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory");
}

}  // namespace fastsort::emulator
