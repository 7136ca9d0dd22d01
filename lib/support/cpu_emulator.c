// No single sign shows every emulator, so this looks for several.
#include "support/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

typedef enum { FILE_MISSING, LINE_MISSING, LINE_FOUND } Finding;

// A line that starts with `start`, and has `word` after that.
static Finding find_line(const char *path, const char *start, const char *word) {
  FILE *file = fopen(path, "re");
  if (!file)
    return FILE_MISSING;
  char *line = NULL;
  size_t capacity = 0, length = strlen(start);
  bool found = false;
  while (!found && getline(&line, &capacity, file) > 0)
    found = strncmp(line, start, length) == 0 && strstr(line + length, word);
  free(line);
  fclose(file);
  return found ? LINE_FOUND : LINE_MISSING;
}

static bool is_under_qemu(void) {
#ifdef __x86_64__
  unsigned leaf = 0, name[3] = {0};
  __cpuid(0x40000000, leaf, name[0], name[1], name[2]);
  if (memcmp(name, "TCGTCGTCGTCG", sizeof name) == 0)
    return true;
#elif defined(__riscv)
  if (find_line("/proc/cpuinfo", "uarch", "qemu") == LINE_FOUND)
    return true;
#endif
  return find_line("/proc/self/status", "Name:\tqemu-", "") == LINE_FOUND;
}

static bool kernel_is_foreign(void) {
#ifndef __x86_64__
  if (find_line("/proc/cpuinfo", "cpu family", "") == LINE_FOUND)
    return true;
#endif
  // An emulator answers uname itself, but passes this file on. Linux has had it since 6.1.
  struct utsname system;
  return uname(&system) == 0 && strstr(system.machine, "64") &&
         find_line("/proc/sys/kernel/arch", system.machine, "") == LINE_MISSING;
}

const char *cpu_emulator(void) {
  return is_under_qemu() ? "QEMU" : kernel_is_foreign() ? "an emulator" : NULL;
}
