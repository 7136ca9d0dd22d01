#include "ir/bytecode.h"

#include "bridge/nesting.h"
#include "bridge/soundness.h"
#include "ir/excess.h"
#include "support/file_kind.h"
#include "support/parse.h"
#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <mlir-c/Diagnostics.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Far more than whole bytecode takes. A damaged count can ask for any amount.
enum {
  FREE_BYTES = 1 << 30,
  BYTES_PER_BYTE = 64,
  FREE_SECONDS = 10,
  BYTES_PER_SECOND = 1 << 17,
};

// In memory that the child shares. Its exit status would be lost where SIGCHLD is ignored.
typedef struct {
  bool has_passed;
  char problem[512];
} Verdict;

bool source_is_bytecode(MlirStringRef source) {
  static const char magic[] = MLIR_BYTECODE_MAGIC;
  return source.length >= strlen(magic) && memcmp(source.data, magic, strlen(magic)) == 0;
}

// Of this process; 0 if that is not known.
static rlim_t mapped_bytes(void) {
  char text[32] = "";
  int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return 0;
  int64_t pages;
  bool is_known = read(file, text, sizeof text - 1) > 0 &&
                  parse_integer_bytes(text, strcspn(text, " "), &pages);
  close(file);
  return is_known ? (rlim_t)pages * (rlim_t)sysconf(_SC_PAGESIZE) : 0;
}

static void lower_limit(int resource, rlim_t most) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) == 0 && most < limit.rlim_cur)
    setrlimit(resource, &(struct rlimit){most, most});
}

// So that the child ends soon and in silence, whatever the reader does.
static void confine(size_t size) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP};
  for (int i = 0; i < COUNT_OF(faults); i++)
    signal(faults[i], SIG_DFL);
  lower_limit(RLIMIT_CORE, 0);
  lower_limit(RLIMIT_CPU, FREE_SECONDS + (size / BYTES_PER_SECOND));
  rlim_t mapped = mapped_bytes();
  if (mapped)
    lower_limit(RLIMIT_AS, mapped + FREE_BYTES + (BYTES_PER_BYTE * size));
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
}

static void convict(Verdict *verdict, const char *problem) {
  if (!*verdict->problem)
    snprintf(verdict->problem, sizeof verdict->problem, "%s", problem);
}

static MlirLogicalResult note_error(MlirDiagnostic diagnostic, void *verdict) {
  Arena arena = {0};
  Text message = {.arena = &arena};
  text_printf(&message, "the bytecode cannot be read: ");
  mlirDiagnosticPrint(diagnostic, text_append_piece, &message);
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError)
    convict(verdict, text_string(&message));
  arena_free(&arena);
  return mlirLogicalResultSuccess();
}

static void rehearse(Arena *arena, MlirContext context, MlirStringRef bytecode, Verdict *verdict) {
  mlirContextAttachDiagnosticHandler(context, note_error, verdict, NULL);
  MlirModule parsed = bridge_parse_module(context, bytecode, "bytecode");
  if (!parsed.ptr)
    return;
  MlirOperation module = mlirModuleGetOperation(parsed);
  const char *excess = find_module_excess(arena, module);
  if (excess) {
    convict(verdict, excess);
  } else if (bridge_is_sound(module)) {
    bridge_dismantle(module);
    verdict->has_passed = true;
  }
}

const char *bytecode_rehearse(Arena *arena, MlirContext context, MlirStringRef bytecode) {
  Verdict *verdict =
      mmap(NULL, sizeof *verdict, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (verdict == MAP_FAILED)
    return "out of memory for reading the bytecode";
  pid_t child = fork_dependent();
  if (child == 0) {
    confine(bytecode.length);
    rehearse(arena, context, bytecode, verdict);
    _exit(0);
  }
  if (child < 0)
    convict(verdict, arena_printf(arena, "cannot start a process to read the bytecode: %s",
                                  strerror(errno)));
  while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
    continue;
  convict(verdict, "the bytecode is damaged; fetch or write the file again");
  const char *problem = verdict->has_passed ? NULL : arena_printf(arena, "%s", verdict->problem);
  munmap(verdict, sizeof *verdict);
  return problem;
}
