// npu-reference: writes the reference pages from the tables that the compiler itself reads.
#include "tools/npu-reference/pages.h"

#include "passes/registry.h"
#include "support/command_line.h"
#include "support/file.h"

#include <stdio.h>

static const Command command = {
    .name = "npu-reference",
    .usage = "FOLDER",
    .summary = "Writes the reference of dialects, passes and ONNX operators as Markdown.",
    .positional_name = "FOLDER",
    .minimum_positionals = 1,
    .maximum_positionals = 1,
    .examples = "npu-reference docs/reference\n",
};

static NpucError *save(Text *page, const char *folder, const char *name) {
  NpucError *error =
      file_write(arena_printf(page->arena, "%s/%s.md", folder, name), page->bytes, page->length);
  *page = (Text){.arena = page->arena};
  return error;
}

static NpucError *write_pages(Arena *arena, const char *folder) {
  Text page = {.arena = arena};
  NpucError *error = directory_create(folder);
  for (const DialectDef *const *dialect = npuc_dialects; !error && *dialect; dialect++) {
    write_dialect_page(&page, *dialect);
    error = save(&page, folder, (*dialect)->name);
  }
  if (error)
    return error;
  write_passes_page(&page);
  error = save(&page, folder, "passes");
  if (error)
    return error;
  write_onnx_page(&page);
  return save(&page, folder, "onnx");
}

int main(int argc, char **argv) {
  Arena arena = {0};
  CommandLine line = command_line_parse(&arena, &command, argc, argv);
  int status = line.outcome == COMMAND_MISUSE ? EXIT_USAGE : 0;
  if (line.outcome != COMMAND_RUN) {
    fputs(line.text, status ? stderr : stdout);
  } else {
    NpucError *error = write_pages(&arena, line.positionals.items[0]);
    if (error) {
      fprintf(stderr, "npu-reference: %s\n", npuc_error_message(error));
      status = EXIT_REFUSED;
    }
    npuc_error_free(error);
  }
  arena_free(&arena);
  return status;
}
