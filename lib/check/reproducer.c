// Writes a wrong program, its inputs and the command that shows the fault.
#include "check/checker.h"

#include "check/reproducer_directory.h"
#include "runtime/tensor_file.h"
#include "support/printable.h"
#include "support/shell.h"
#include "support/temporary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_flag(Text *command, const char *name, const char *value) {
  if (value)
    text_printf(command, " %s", shell_option(command->arena, name, value));
  else
    text_printf(command, " --%s", name);
}

// The module holds its target, so a description's file need not travel with the reproducer.
static void add_target(FlagValues flags, Text *command) {
  const char *target = NULL;
  for (int i = 0; i < flags.count; i++)
    if (strcmp(flags.items[i].flag->option.name, "target") == 0)
      target = flags.items[i].value;
  if (!target || access(target, F_OK) == 0)
    return;
  add_flag(command, "target", target);
  for (int i = 0; i < flags.count; i++)
    if (strcmp(flags.items[i].flag->option.name, "set") == 0)
      add_flag(command, "set", flags.items[i].value);
}

static void add_settings(Checker *checker, const Subject *subject, Text *command) {
  const CheckRequest *request = checker->request;
  Arena *arena = checker->arena;
  add_target(request->flags, command);
  for (int i = 0; i < request->flags.count; i++)
    if (!request->flags.items[i].flag->is_kept_in_module)
      add_flag(command, request->flags.items[i].flag->option.name, request->flags.items[i].value);
  if (subject->input_names.count)
    add_flag(command, "entry", subject->entry);
  if (request->threads)
    add_flag(command, "threads", arena_printf(arena, "%lld", (long long)request->threads));
  if (request->device)
    add_flag(command, "device", request->device);
  if (request->remote)
    add_flag(command, "remote", request->remote);
  if (request->tolerance.relative >= 0)
    add_flag(command, "tolerance", arena_printf(arena, "%.15g", request->tolerance.relative));
  if (request->tolerance.absolute > 0)
    add_flag(command, "absolute-tolerance",
             arena_printf(arena, "%.15g", request->tolerance.absolute));
  if (request->step_tolerance)
    add_flag(command, "step-tolerance",
             arena_printf(arena, "%lld", (long long)request->step_tolerance));
}

static NpucError *choose_directory(Checker *checker, const char **directory) {
  const char *given = checker->request->reproducer;
  if (!given)
    return temporary_directory_create(checker->arena, "npu-check", directory);
  *directory = *given == '-' ? arena_printf(checker->arena, "./%s", given) : given;
  return reproducer_directory_clear(checker->arena, checker->request);
}

NpucError *write_reproducer(Checker *checker, const Subject *subject) {
  Arena *arena = checker->arena;
  const char *directory;
  NpucError *error = choose_directory(checker, &directory);
  if (error)
    return error;
  Text command = {.arena = arena};
  CommandValues names = {0};
  VEC_PUSH(arena, &names, "model.mlir");
  const char *model = arena_printf(arena, "%s/model.mlir", directory);
  text_printf(&command, "npu-check %s", shell_word(arena, model));
  error = module_write(subject->module, model);
  for (int i = 0; !error && i < subject->inputs.count; i++) {
    const char *name = arena_printf(arena, "input_%d.npy", i);
    const char *path = arena_printf(arena, "%s/%s", directory, name);
    VEC_PUSH(arena, &names, name);
    Tensor input = tensor_view(subject->inputs.items[i]);
    error = npy_write(path, &input);
    add_flag(&command, "input",
             subject->input_names.count
                 ? arena_printf(arena, "%s=%s", subject->input_names.items[i], path)
                 : path);
  }
  add_settings(checker, subject, &command);
  const char *line = text_string(&command), *script = arena_printf(arena, "%s/command", directory);
  // With its control characters escaped for the terminal, it would be another command.
  const char *shown = strcmp(printable(arena, line), line) == 0
                          ? arena_printf(arena, "%s", line)
                          : arena_printf(arena, "sh %s", shell_word(arena, script));
  text_printf(&command, "\n");
  if (!error)
    error = reproducer_directory_finish(arena, directory, names, text_string(&command));
  if (!error)
    text_printf(checker->report, "reproducer: %s\n  %s\n", directory, shown);
  return error;
}
