// npu-reference: writes the reference pages from the tables that the compiler itself reads.
#include "tools/npu-reference/pages.h"

#include "passes/registry.h"
#include "support/file.h"
#include "support/program.h"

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

static NpucError *act(Invocation *call) {
  return write_pages(call->arena, call->line.positionals.items[0]);
}

int main(int argc, char **argv) {
  static const ProgramDef program = {.command = &command, .act = act};
  return program_main(&program, argc, argv);
}
