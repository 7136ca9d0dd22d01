#include "runtime/feed.h"

#include "runtime/tensor_file.h"
#include "support/element_type.h"
#include "support/map.h"
#include "support/text.h"

#include <string.h>
#include <unistd.h>

typedef struct {
  const char *name; // NULL if it goes by position
  const char *path;
  Tensor tensor;
} Given;

NpucError *feed_find_entry(const NpucModel *model, const char *name, const NpucEntry **entry) {
  *entry = npuc_model_find_entry(model, name);
  if (*entry)
    return NULL;
  Arena arena = {0};
  Text names = {.arena = &arena};
  for (size_t i = 0; i < npuc_model_entry_count(model); i++)
    text_printf(&names, "%s'%s'", i ? ", " : "", npuc_entry_name(npuc_model_entry(model, i)));
  NpucError *error =
      error_new("there is no entry point '%s'; the artifact has %s", name, text_string(&names));
  arena_free(&arena);
  return error;
}

static const char *input_names(Arena *arena, const NpucEntry *entry) {
  Text names = {.arena = arena};
  for (size_t i = 0; i < npuc_entry_input_count(entry); i++)
    text_printf(&names, "%s'%s'", i ? ", " : "", npuc_entry_input(entry, i)->name);
  return names.length ? text_string(&names) : "none";
}

// The number of inputs if there is none of that name.
static size_t find_input(const NpucEntry *entry, const char *name) {
  size_t index = 0;
  while (npuc_entry_input(entry, index) && strcmp(npuc_entry_input(entry, index)->name, name) != 0)
    index++;
  return index;
}

static bool is_input_name(const NpucModel *model, const char *name) {
  for (size_t i = 0; i < npuc_model_entry_count(model); i++) {
    const NpucEntry *entry = npuc_model_entry(model, i);
    if (find_input(entry, name) < npuc_entry_input_count(entry))
      return true;
  }
  return false;
}

// Names and paths may both contain '='. Of all readings, the best has a known name and a file that
// exists; a tie goes to the longer name.
static Given split_argument(Arena *arena, const NpucModel *model, const char *argument) {
  enum { UNKNOWN_NAME = 1, KNOWN_NAME, WHOLE_FILE, KNOWN_NAME_AND_FILE };
  Given best = {.path = argument};
  int best_rank = access(argument, F_OK) == 0 ? WHOLE_FILE : 0;
  for (const char *equals = strchr(argument, '='); equals; equals = strchr(equals + 1, '=')) {
    Given split = {.name = arena_string(arena, argument, (size_t)(equals - argument)),
                   .path = equals + 1};
    bool exists = access(split.path, F_OK) == 0;
    int rank = exists ? UNKNOWN_NAME : 0;
    if (is_input_name(model, split.name))
      rank = exists ? KNOWN_NAME_AND_FILE : KNOWN_NAME;
    if (rank && rank >= best_rank) {
      best = split;
      best_rank = rank;
    }
  }
  return best;
}

static NpucError *check_fit(Arena *arena, const NpucTensorInfo *info, const Given *given) {
  const Tensor *tensor = &given->tensor;
  bool same_shape = tensor->rank == info->rank &&
                    memcmp(tensor->shape, info->shape, info->rank * sizeof *info->shape) == 0;
  if (same_shape && tensor->type == info->type)
    return NULL;
  const char *convert =
      arena_printf(arena, "convert the array with astype('%s')", element_type_name(info->type));
  const char *reshape = "give an array of that shape, or compile the model for this one with "
                        "--dim or --input-shape";
  const char *remedy = same_shape ? convert : reshape;
  if (!same_shape && tensor->type != info->type)
    remedy = arena_printf(arena, "%s, and %s", convert, reshape);
  return error_new("input '%s' has the wrong %s: expected %s, but '%s' holds %s; %s", info->name,
                   same_shape ? "type" : "shape",
                   typed_shape_text(arena, info->type, info->shape, info->rank), given->path,
                   typed_shape_text(arena, tensor->type, tensor->shape, tensor->rank), remedy);
}

static NpucError *bind_input(Feed *feed, size_t index, const Given *given) {
  const NpucTensorInfo *info = npuc_entry_input(feed->entry, index);
  if (feed->inputs[index].data)
    return error_new("input '%s' is given more than once", info->name);
  feed->inputs[index] = (NpucInput){given->tensor.data, given->tensor.bytes};
  return check_fit(&feed->arena, info, given);
}

static bool is_missing(const Feed *feed, size_t index) {
  return !feed->inputs[index].data && !npuc_entry_input(feed->entry, index)->has_default;
}

// Named inputs first; the others then fill, in order, the places that are left.
static NpucError *bind_entry(Feed *feed, const NpucEntry *entry, const Given *given, int count) {
  size_t input_count = npuc_entry_input_count(entry);
  feed->entry = entry;
  feed->inputs = ARENA_NEW(&feed->arena, NpucInput, input_count);
  NpucError *error = NULL;
  for (int i = 0; !error && i < count; i++) {
    if (!given[i].name)
      continue;
    size_t index = find_input(entry, given[i].name);
    error = index < input_count ? bind_input(feed, index, &given[i])
                                : error_new("there is no input '%s'; the model has %s",
                                            given[i].name, input_names(&feed->arena, entry));
  }
  size_t next = 0;
  for (int i = 0; !error && i < count; i++) {
    if (given[i].name)
      continue;
    while (next < input_count && !is_missing(feed, next))
      next++;
    error = next < input_count
                ? bind_input(feed, next, &given[i])
                : error_new("too many inputs: none is left for '%s'; the model has %s, and one "
                            "with a default is given only by name",
                            given[i].path, input_names(&feed->arena, entry));
  }
  return error;
}

static NpucError *bind_first_fit(Feed *feed, const NpucModel *model, const Given *given,
                                 int count) {
  if (npuc_model_entry_count(model) == 1)
    return bind_entry(feed, npuc_model_entry(model, 0), given, count);
  Text causes = {.arena = &feed->arena};
  for (size_t i = 0; i < npuc_model_entry_count(model); i++) {
    NpucError *error = bind_entry(feed, npuc_model_entry(model, i), given, count);
    if (!error)
      return NULL;
    text_printf(&causes, "\n  %s: %s", npuc_entry_name(feed->entry), npuc_error_message(error));
    npuc_error_free(error);
  }
  return error_new("the inputs fit no entry point:%s", text_string(&causes));
}

static NpucError *create_owned(Feed *feed, const NpucTensorInfo *info, Tensor *tensor) {
  NpucError *error = tensor_create(info->type, info->shape, info->rank, tensor);
  VEC_PUSH(&feed->arena, &feed->owned, *tensor);
  return error_wrap(error, "'%s'", info->name);
}

static NpucError *supply_missing(Feed *feed, bool random) {
  Text missing = {.arena = &feed->arena};
  for (size_t i = 0; i < npuc_entry_input_count(feed->entry); i++) {
    const NpucTensorInfo *info = npuc_entry_input(feed->entry, i);
    if (!is_missing(feed, i))
      continue;
    if (!random) {
      text_printf(&missing, "%s'%s' (%s)", missing.length ? ", " : "", info->name,
                  typed_shape_text(&feed->arena, info->type, info->shape, info->rank));
      continue;
    }
    Tensor tensor;
    NpucError *error = create_owned(feed, info, &tensor);
    if (error)
      return error;
    tensor_fill_random(&tensor, hash_bytes(info->name, strlen(info->name)));
    feed->inputs[i] = (NpucInput){tensor.data, tensor.bytes};
  }
  if (!missing.length)
    return NULL;
  return error_new("missing input %s; use --input [NAME=]FILE or --random-inputs",
                   text_string(&missing));
}

static NpucError *create_outputs(Feed *feed) {
  size_t count = npuc_entry_output_count(feed->entry);
  feed->outputs = ARENA_NEW(&feed->arena, NpucOutput, count);
  feed->output_tensors = ARENA_NEW(&feed->arena, Tensor, count);
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < count; i++) {
    Tensor *tensor = &feed->output_tensors[i];
    error = create_owned(feed, npuc_entry_output(feed->entry, i), tensor);
    feed->outputs[i] = (NpucOutput){tensor->data, tensor->bytes};
  }
  return error;
}

NpucError *feed_create(const NpucModel *model, const FeedRequest *request, Feed *feed) {
  *feed = (Feed){0};
  const NpucEntry *entry = NULL;
  NpucError *error =
      request->entry_name ? feed_find_entry(model, request->entry_name, &entry) : NULL;
  int count = request->argument_count;
  Given *given = ARENA_NEW(&feed->arena, Given, count);
  for (int i = 0; !error && i < count; i++) {
    given[i] = split_argument(&feed->arena, model, request->arguments[i]);
    error = tensor_file_read(given[i].path, &given[i].tensor);
    VEC_PUSH(&feed->arena, &feed->owned, given[i].tensor);
  }
  if (!error)
    error =
        entry ? bind_entry(feed, entry, given, count) : bind_first_fit(feed, model, given, count);
  if (!error)
    error = supply_missing(feed, request->random);
  return error ? error : create_outputs(feed);
}

void feed_take_shapes(const Feed *feed, const JobResult *result) {
  for (size_t i = 0; i < npuc_entry_output_count(feed->entry); i++) {
    Tensor *tensor = &feed->output_tensors[i];
    memcpy(tensor->shape, result->shapes[i].dims, tensor->rank * sizeof *tensor->shape);
    shape_bytes(tensor->type, tensor->shape, tensor->rank, &tensor->bytes);
  }
}

void feed_free(Feed *feed) {
  for (int i = 0; i < feed->owned.count; i++)
    tensor_free(&feed->owned.items[i]);
  arena_free(&feed->arena);
  *feed = (Feed){0};
}
