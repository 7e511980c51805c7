// A stack that can be left and resumed. ucontext is portable, but makes a system call per switch.
#pragma once

#include <cstddef>

#if defined(__x86_64__) && !defined(EMULATOR_UCONTEXT)

struct Fiber {
  void* stack_pointer;
};

extern "C" void switch_fiber(Fiber* from, Fiber* to);
asm(R"(
  .pushsection .text
  .globl switch_fiber
  .hidden switch_fiber
switch_fiber:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

inline void prepare_fiber(Fiber* fiber, char* stack, size_t size, void (*start)()) {
  constexpr int saved_registers = 6;
  // Two slots down, so that `start` finds the stack aligned as it is after a call.
  void** return_address = reinterpret_cast<void**>(stack + size) - 2;
  *return_address = reinterpret_cast<void*>(start);
  fiber->stack_pointer = return_address - saved_registers;
}

#else

#include <ucontext.h>

using Fiber = ucontext_t;

inline void switch_fiber(Fiber* from, Fiber* to) { swapcontext(from, to); }

inline void prepare_fiber(Fiber* fiber, char* stack, size_t size, void (*start)()) {
  getcontext(fiber);
  fiber->uc_stack.ss_sp = stack;
  fiber->uc_stack.ss_size = size;
  fiber->uc_link = nullptr;
  makecontext(fiber, start, 0);
}

#endif
