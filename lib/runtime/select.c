// Choosing among the entry points of a model by the shapes of the inputs.
#include "runtime/model.h"

#include "support/text.h"

#include <string.h>

static bool entry_takes(const NpucEntry *entry, const NpucShape *shapes, size_t count) {
  bool fits = count == entry->input_count;
  for (size_t i = 0; fits && i < count; i++) {
    const NpucTensorInfo *info = &entry->inputs[i].info;
    fits = shapes[i].rank == NPUC_ANY_SHAPE ||
           (shapes[i].rank == info->rank &&
            (!info->rank ||
             memcmp(shapes[i].dims, info->shape, info->rank * sizeof *info->shape) == 0));
  }
  return fits;
}

static void append_shape(Text *text, NpucShape shape) {
  text_printf(text, "[%s", shape.rank == NPUC_ANY_SHAPE ? "any" : "");
  for (size_t d = 0; shape.rank != NPUC_ANY_SHAPE && d < shape.rank; d++)
    text_printf(text, "%s%" PRId64, d ? "," : "", shape.dims[d]);
  text_printf(text, "]");
}

static NpucError *list_entries(const NpucModel *model, const NpucShape *shapes, size_t count) {
  Arena arena = {0};
  Text text = {.arena = &arena};
  text_printf(&text, "no entry point takes %s", count ? "inputs of the shapes " : "no inputs");
  for (size_t i = 0; i < count; i++) {
    text_printf(&text, "%s", i ? ", " : "");
    append_shape(&text, shapes[i]);
  }
  text_printf(&text, ". The model was compiled for:");
  for (size_t k = 0; k < model->entry_count; k++) {
    const NpucEntry *entry = &model->entries[k];
    text_printf(&text, "\n  %s:", entry->name);
    for (size_t i = 0; i < entry->input_count; i++) {
      const NpucTensorInfo *info = &entry->inputs[i].info;
      text_printf(&text, "%s '%s' ", i ? "," : "", info->name);
      append_shape(&text, (NpucShape){info->rank, info->shape});
    }
  }
  NpucError *error = error_new("%s", text_string(&text));
  arena_free(&arena);
  return error;
}

NpucError *npuc_model_select_entry(const NpucModel *model, const NpucShape *shapes, size_t count,
                                   const NpucEntry **entry) {
  *entry = NULL;
  for (size_t i = 0; i < count; i++)
    if (!shapes || (shapes[i].rank && shapes[i].rank != NPUC_ANY_SHAPE && !shapes[i].dims))
      return error_new("the shape of input %zu is NULL", i);
  for (size_t i = 0; !*entry && i < model->entry_count; i++)
    if (entry_takes(&model->entries[i], shapes, count))
      *entry = &model->entries[i];
  return *entry ? NULL : list_entries(model, shapes, count);
}
