// Starts a Cortex-M4F, and talks to the debugger or the emulator through Arm's semihosting.
#include "board.h"

#include <stdint.h>

// From board.ld.
extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[];
extern uint32_t stack_start[], stack_end[];

int main(void);
void board_reset(void);

enum { WRITE_STRING = 0x04, EXIT = 0x18 };
enum { EXIT_FAILED = 0x20023, EXIT_FINISHED = 0x20026 };

#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xe000ed88)
#define FULL_ACCESS_TO_FPU (0xfu << 20)
#define UNUSED_STACK 0xa5a5a5a5u

static void semihost(uint32_t operation, uintptr_t argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text) { semihost(WRITE_STRING, (uintptr_t)text); }

static void stop(uint32_t reason) {
  for (;;)
    semihost(EXIT, reason);
}

static void on_fault(void) {
  board_print("the processor has faulted\n");
  stop(EXIT_FAILED);
}

static void mark_unused_stack(void) {
  uint32_t *top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (volatile uint32_t *word = stack_start; word < top; word++)
    *word = UNUSED_STACK;
}

size_t board_stack_bytes(void) {
  const volatile uint32_t *word = stack_start;
  while (*word == UNUSED_STACK)
    word++;
  return (uintptr_t)stack_end - (uintptr_t)word;
}

void board_reset(void) {
  COPROCESSOR_ACCESS |= FULL_ACCESS_TO_FPU;
  __asm__ volatile("dsb\n\tisb" ::: "memory");
  for (ptrdiff_t i = 0; data_start + i < data_end; i++)
    data_start[i] = data_image[i];
  for (uint32_t *word = bss_start; word < bss_end; word++)
    *word = 0;
  mark_unused_stack();
  stop(main() == 0 ? EXIT_FINISHED : EXIT_FAILED);
}

// The other faults are disabled, and so become a hard fault.
__attribute__((section(".vectors"), used)) static const struct {
  const void *stack;
  void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {stack_end, board_reset, on_fault, on_fault};

// A compiler may call it even in a freestanding program.
void *memset(void *memory, int value, size_t size) {
  for (size_t i = 0; i < size; i++)
    ((unsigned char *)memory)[i] = (unsigned char)value;
  return memory;
}
