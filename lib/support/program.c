#include "support/program.h"

#include "support/file.h"
#include "support/printable.h"
#include "support/signals.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static NpucError *print_bytes(const char *bytes, size_t size) {
  int code = descriptor_write(STDOUT_FILENO, bytes, size);
  return code ? error_new("cannot write to standard output: %s", strerror(code)) : NULL;
}

NpucError *program_print(const char *text) { return print_bytes(text, strlen(text)); }

static void tell(const char *name, const char *severity, const char *message) {
  Arena arena = {0};
  fprintf(stderr, "%s: %s: %s\n", name, severity, printable_lines(&arena, message));
  arena_free(&arena);
}

void program_warn(const char *message, void *name) { tell(name, "warning", message); }

bool program_succeeded(const char *name, NpucError *error) {
  if (!error)
    return true;
  tell(name, "error", npuc_error_message(error));
  npuc_error_free(error);
  return false;
}

static void prepare_signals(void) {
  // A closed pipe or a limit on file size is then a failed write.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  // If it were ignored, as a parent may have left it, a child's exit status would be lost.
  signal(SIGCHLD, SIG_DFL);
  signals_end_tidily();
}

static int respond(const ProgramDef *program, Invocation *invocation) {
  const char *name = invocation->command->name;
  const CommandLine *line = &invocation->line;
  if (line->outcome == COMMAND_INFORM)
    return program_succeeded(name, program_print(line->text)) ? EXIT_SUCCESS : EXIT_REFUSED;
  NpucError *error = line->outcome == COMMAND_RUN ? program->act(invocation) : NULL;
  const char *complaint = line->outcome == COMMAND_MISUSE ? line->text : invocation->complaint;
  if (complaint) {
    npuc_error_free(error);
    fputs(complaint, stderr);
    return EXIT_USAGE;
  }
  const Text *report = &invocation->report;
  bool printed = program_succeeded(name, print_bytes(text_string(report), report->length));
  bool acted = program_succeeded(name, error);
  return printed && acted && !invocation->has_failed_check ? EXIT_SUCCESS : EXIT_REFUSED;
}

int program_main(const ProgramDef *program, int argc, char **argv) {
  prepare_signals();
  Arena arena = {0};
  Command command = program->extend ? program->extend(&arena, program->command) : *program->command;
  Invocation invocation = {.arena = &arena,
                           .command = &command,
                           .line = command_line_parse(&arena, &command, argc, argv),
                           .report = {.arena = &arena}};
  int status = respond(program, &invocation);
  arena_free(&arena);
  return status;
}
