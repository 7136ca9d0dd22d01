#include "runtime/feed.h"

#include "runtime/convert.h"
#include "runtime/model.h"
#include "support/element_type.h"
#include "support/map.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  const char *name; // NULL if it goes by position
  const char *path;
} Argument;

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

static const char *names_text(Arena *arena, TensorNames names) {
  Text text = {.arena = arena};
  for (int i = 0; i < names.count; i++)
    text_printf(&text, "%s'%s'", i ? ", " : "", names.items[i]);
  return text.length ? text_string(&text) : "none";
}

// The number of inputs if there is none of that name.
static size_t find_input(const NpucEntry *entry, const char *name) {
  size_t index = 0;
  while (npuc_entry_input(entry, index) && strcmp(npuc_entry_input(entry, index)->name, name) != 0)
    index++;
  return index;
}

// Names and paths may both contain '='. Of all readings, the best has a known name and a file that
// exists; a tie goes to the longer name.
static Argument split_argument(Arena *arena, TensorNames names, const char *argument) {
  enum { UNKNOWN_NAME = 1, KNOWN_NAME, WHOLE_FILE, KNOWN_NAME_AND_FILE };
  Argument best = {.path = argument};
  int best_rank = access(argument, F_OK) == 0 ? WHOLE_FILE : 0;
  for (const char *equals = strchr(argument, '='); equals; equals = strchr(equals + 1, '=')) {
    Argument split = {.name = arena_string(arena, argument, (size_t)(equals - argument)),
                      .path = equals + 1};
    bool exists = access(split.path, F_OK) == 0;
    int rank = exists ? UNKNOWN_NAME : 0;
    if (tensor_names_have(names, split.name))
      rank = exists ? KNOWN_NAME_AND_FILE : KNOWN_NAME;
    if (rank && rank >= best_rank) {
      best = split;
      best_rank = rank;
    }
  }
  return best;
}

// Of the inputs of one entry point or of several, or of their outputs.
static TensorPlaces places_of(Arena *arena, const NpucEntry *entries, size_t count,
                              bool are_outputs) {
  TensorNames inputs = {0}, outputs = {0};
  for (const NpucEntry *entry = entries; entry < entries + count; entry++) {
    for (size_t i = 0; i < entry->input_count; i++)
      VEC_PUSH(arena, &inputs, entry->inputs[i].info.name);
    for (size_t i = 0; i < entry->output_count; i++)
      VEC_PUSH(arena, &outputs, entry->outputs[i].info.name);
  }
  return are_outputs ? (TensorPlaces){"output", outputs, inputs}
                     : (TensorPlaces){"input", inputs, outputs};
}

static const char *input_names(Arena *arena, const NpucEntry *entry) {
  return names_text(arena, places_of(arena, entry, 1, false).names);
}

static NpucError *read_arguments(Feed *feed, const char *const *arguments, int count,
                                 const TensorPlaces *places, FileTensors *given) {
  NpucError *error = NULL;
  for (int i = 0; !error && i < count; i++) {
    Argument argument = split_argument(&feed->arena, places->names, arguments[i]);
    error = argument.name
                ? tensor_file_read_named(&feed->store, argument.path, argument.name, places, given)
                : tensor_file_read(&feed->store, argument.path, places, given);
  }
  return error;
}

// Along a bounded dimension, any size may be expected.
static bool has_shape_of(const Tensor *tensor, const NpucTensorInfo *info) {
  bool fits = tensor->rank == info->rank;
  for (size_t d = 0; fits && d < info->rank; d++)
    fits = tensor->shape[d] == info->shape[d] || ((info->bounded_dimensions >> d) & 1);
  return fits;
}

static const char *type_remedy(Arena *arena, const NpucTensorInfo *info, NpucElementType held) {
  const char *name = element_type_name(info->type);
  if (info->scale != 0 && element_type_is_float(held))
    return arena_printf(
        arena, "quantise the array: round(x / %.9g) + %" PRId64 ", clipped, with astype('%s')",
        info->scale, info->zero_point, name);
  if (info->type == NPUC_BFLOAT16)
    return "convert the array with astype('float32')";
  return arena_printf(arena, "%sconvert the array with astype('%s')",
                      held == NPUC_UINT8 && element_type_is_float(info->type)
                          ? "scale pixels as the training did, and "
                          : "",
                      name);
}

// Such as "0, 3, 1, 2"; NULL when no order of the tensor's axes gives the input's shape. Axes of
// one size keep their order.
static const char *transposed_axes(Arena *arena, const Tensor *tensor, const NpucTensorInfo *info) {
  if (tensor->rank != info->rank)
    return NULL;
  Text axes = {.arena = arena};
  bool *is_taken = ARENA_NEW(arena, bool, info->rank);
  for (size_t d = 0; d < info->rank; d++) {
    size_t from = 0;
    while (from < info->rank && (is_taken[from] || tensor->shape[from] != info->shape[d]))
      from++;
    if (from == info->rank)
      return NULL;
    is_taken[from] = true;
    text_printf(&axes, "%s%zu", d ? ", " : "", from);
  }
  return text_string(&axes);
}

static const char *shape_remedy(Arena *arena, const Tensor *tensor, const NpucTensorInfo *info) {
  const char *axes = transposed_axes(arena, tensor, info);
  return axes
             ? arena_printf(arena,
                            "put the array's axes in the model's order, such as with transpose(%s)",
                            axes)
             : "give an array of the shape that the model was compiled for";
}

static NpucError *refuse_input(Arena *arena, const NpucTensorInfo *info, const FileTensor *given) {
  const Tensor *tensor = &given->tensor;
  bool same_shape = has_shape_of(tensor, info);
  const char *convert = type_remedy(arena, info, tensor->type);
  const char *reshape = shape_remedy(arena, tensor, info);
  const char *remedy = same_shape ? convert : reshape;
  if (!same_shape && tensor->type != info->type && !type_converts(tensor->type, info->type))
    remedy = arena_printf(arena, "%s, and %s", convert, reshape);
  return error_new("input '%s' has the wrong %s: expected %s, but %s holds %s; %s", info->name,
                   same_shape ? "type" : "shape",
                   typed_shape_text(arena, info->type, info->shape, info->rank), given->origin,
                   typed_shape_text(arena, tensor->type, tensor->shape, tensor->rank), remedy);
}

static NpucError *bind_input(Feed *feed, size_t index, FileTensor given, bool converts) {
  const NpucTensorInfo *info = npuc_entry_input(feed->entry, index);
  if (feed->inputs[index].data)
    return error_new("input '%s' is given more than once", info->name);
  bool same_shape = has_shape_of(&given.tensor, info);
  const char *place = arena_printf(&feed->arena, "input '%s'", info->name);
  NpucError *error =
      converts && same_shape ? tensor_store_convert(&feed->store, place, info->type, &given) : NULL;
  feed->inputs[index] = (NpucInput){given.tensor.data, given.tensor.bytes};
  return error || (same_shape && given.tensor.type == info->type)
             ? error
             : refuse_input(&feed->arena, info, &given);
}

static bool is_missing(const Feed *feed, size_t index) {
  return !feed->inputs[index].data && !npuc_entry_input(feed->entry, index)->has_default;
}

// Named inputs first; the others then fill, in order, the places that are left.
static NpucError *bind_entry(Feed *feed, const NpucEntry *entry, FileTensors tensors,
                             bool converts) {
  const FileTensor *given = tensors.items;
  int count = tensors.count;
  size_t input_count = npuc_entry_input_count(entry);
  feed->entry = entry;
  feed->inputs = ARENA_NEW(&feed->arena, NpucInput, input_count);
  NpucError *error = NULL;
  for (int i = 0; !error && i < count; i++) {
    if (!given[i].name)
      continue;
    size_t index = find_input(entry, given[i].name);
    error = index < input_count ? bind_input(feed, index, given[i], converts)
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
                ? bind_input(feed, next, given[i], converts)
                : error_new("too many inputs: none is left for %s; the model has %s, and one "
                            "with a default is given only by name",
                            given[i].origin, input_names(&feed->arena, entry));
  }
  return error;
}

// An entry point that takes the tensors as they are comes before one that needs them converted.
static NpucError *bind_first_fit(Feed *feed, const NpucModel *model, FileTensors given) {
  if (model->entry_count == 1)
    return bind_entry(feed, model->entries, given, true);
  Text causes = {.arena = &feed->arena};
  int warning_count = feed->store.warnings.count;
  for (size_t i = 0; i < 2 * model->entry_count; i++) {
    bool converts = i >= model->entry_count;
    NpucError *error = bind_entry(feed, &model->entries[i % model->entry_count], given, converts);
    if (!error)
      return NULL;
    // What was converted for an entry point that is not taken is of no interest.
    feed->store.warnings.count = warning_count;
    if (converts)
      text_printf(&causes, "\n  %s: %s", feed->entry->name, npuc_error_message(error));
    npuc_error_free(error);
  }
  return error_new("the inputs fit no entry point:%s", text_string(&causes));
}

static NpucError *create_owned(Feed *feed, const NpucTensorInfo *info, Tensor *tensor) {
  NpucError *error = tensor_create(info->type, info->shape, info->rank, tensor);
  VEC_PUSH(&feed->store.arena, &feed->store.tensors, *tensor);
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
    if (tensor.bytes)
      VEC_PUSH(&feed->arena, &feed->seeded, info->name);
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
  TensorPlaces places = places_of(&feed->arena, entry ? entry : model->entries,
                                  entry ? 1 : model->entry_count, false);
  FileTensors given = {0};
  if (!error)
    error = read_arguments(feed, request->arguments, request->argument_count, &places, &given);
  if (!error)
    error = entry ? bind_entry(feed, entry, given, true) : bind_first_fit(feed, model, given);
  if (!error)
    error = supply_missing(feed, request->random);
  return error ? error : create_outputs(feed);
}

static NpucError *bind_expected(Feed *feed, FileTensor given, Tensor *expected) {
  const NpucEntry *entry = feed->entry;
  size_t index = 0;
  while (index < entry->output_count &&
         (expected[index].data ||
          (given.name && strcmp(given.name, entry->outputs[index].info.name) != 0)))
    index++;
  if (index == entry->output_count)
    return error_new("%s is for an output that is given more than once", given.origin);
  const NpucTensorInfo *info = &entry->outputs[index].info;
  const char *place = arena_printf(&feed->arena, "output '%s'", info->name);
  bool same_shape = has_shape_of(&given.tensor, info);
  NpucError *error =
      same_shape ? tensor_store_convert(&feed->store, place, info->type, &given) : NULL;
  const Tensor *tensor = &given.tensor;
  expected[index] = *tensor;
  if (error || (same_shape && tensor->type == info->type))
    return error;
  return error_new("%s is %s, but %s holds %s", place,
                   typed_shape_text(&feed->arena, info->type, info->shape, info->rank),
                   given.origin,
                   typed_shape_text(&feed->arena, tensor->type, tensor->shape, tensor->rank));
}

NpucError *feed_read_expected(Feed *feed, const char *const *arguments, int count,
                              Tensor *expected) {
  TensorPlaces places = places_of(&feed->arena, feed->entry, 1, true);
  FileTensors given = {0};
  NpucError *error = read_arguments(feed, arguments, count, &places, &given);
  for (int i = 0; !error && i < given.count; i++)
    if (given.items[i].name && !tensor_names_have(places.names, given.items[i].name))
      error = error_new("there is no output '%s'; the model has %s", given.items[i].name,
                        names_text(&feed->arena, places.names));
  bool all_have_names = true;
  for (int i = 0; i < given.count; i++)
    all_have_names &= given.items[i].name != NULL;
  if (!error && !all_have_names && given.count != places.names.count)
    error = error_new(
        "--expect needs a tensor for each output: the model has %d, and %d are given%s",
        places.names.count, given.count,
        given.count < places.names.count ? "; to compare only some, give each as NAME=FILE" : "");
  memset(expected, 0, feed->entry->output_count * sizeof *expected);
  for (int i = 0; !error && i < given.count; i++)
    error = given.items[i].name ? bind_expected(feed, given.items[i], expected) : NULL;
  for (int i = 0; !error && i < given.count; i++)
    error = given.items[i].name ? NULL : bind_expected(feed, given.items[i], expected);
  return error;
}

void feed_take_shapes(const Feed *feed, const JobResult *result) {
  for (size_t i = 0; i < npuc_entry_output_count(feed->entry); i++) {
    Tensor *tensor = &feed->output_tensors[i];
    memcpy(tensor->shape, result->shapes[i].dims, tensor->rank * sizeof *tensor->shape);
    shape_bytes(tensor->type, tensor->shape, tensor->rank, &tensor->bytes);
  }
}

void feed_free(Feed *feed) {
  tensor_store_free(&feed->store);
  arena_free(&feed->arena);
  *feed = (Feed){0};
}
