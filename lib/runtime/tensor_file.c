#include "runtime/tensor_file.h"

#include "runtime/convert.h"
#include "runtime/npz.h"
#include "support/element_type.h"
#include "support/file_kind.h"
#include "support/map.h"
#include "support/text.h"

#include <string.h>

enum { MOST_LISTED = 12 };

void tensor_store_free(TensorStore *store) {
  for (int i = 0; i < store->tensors.count; i++)
    tensor_free(&store->tensors.items[i]);
  arena_free(&store->arena);
  *store = (TensorStore){0};
}

typedef struct {
  TensorStore *store;
  const char *path;
  FileTensors *tensors;
  MappedFile file;
  NpzArrays arrays; // none unless it is an archive
  Map untaken;      // arrays, by name
} Source;

static NpucError *open_source(Source *source) {
  Arena *arena = &source->store->arena;
  NpucError *error = file_map(source->path, &source->file);
  if (error || !npz_is_archive(&source->file))
    return error;
  error = npz_list(arena, &source->file, &source->arrays);
  if (!error && !source->arrays.count)
    error = error_new("the archive holds no NumPy array");
  // Of two with one name, NumPy too takes the later.
  for (int i = 0; i < source->arrays.count; i++)
    map_put_string(arena, &source->untaken, source->arrays.items[i].name, &source->arrays.items[i]);
  return error_wrap(file_explain(error, &source->file, FILE_AS_TENSOR), "%s", source->path);
}

static void keep(Source *source, FileTensor read) {
  tensor_normalise_bools(&read.tensor);
  VEC_PUSH(&source->store->arena, &source->store->tensors, read.tensor);
  VEC_PUSH(&source->store->arena, source->tensors, read);
}

static NpucError *take_file(Source *source, const char *name) {
  const MappedFile *file = &source->file;
  FileTensor read = {.name = name,
                     .origin = arena_printf(&source->store->arena, "'%s'", source->path)};
  NpucError *error = file_starts_with(file, NPY_MAGIC) ? npy_parse(file, &read.tensor)
                                                       : tensor_proto_parse(file, &read.tensor);
  if (!error)
    keep(source, read);
  return error_wrap(file_explain(error, file, FILE_AS_TENSOR), "%s", source->path);
}

static NpucError *take_array(Source *source, const NpzArray *array, const char *name) {
  Arena *arena = &source->store->arena;
  FileTensor read = {.name = name,
                     .origin =
                         arena_printf(arena, "the array '%s' of '%s'", array->name, source->path)};
  map_put_string(arena, &source->untaken, array->name, NULL);
  NpucError *error = npz_read(array, &read.tensor);
  if (!error)
    keep(source, read);
  return error_wrap(error, "%s", read.origin);
}

bool tensor_names_have(TensorNames names, const char *name) {
  for (int i = 0; i < names.count; i++)
    if (strcmp(names.items[i], name) == 0)
      return true;
  return false;
}

const char *tensor_names_text(Arena *arena, TensorNames names) {
  Text text = {.arena = arena};
  for (int i = 0; i < names.count && i < MOST_LISTED; i++)
    text_printf(&text, "%s'%s'", i ? ", " : "", names.items[i]);
  if (names.count > MOST_LISTED)
    text_printf(&text, " and %d more", names.count - MOST_LISTED);
  return names.count ? text_string(&text) : "none";
}

static TensorNames untaken_names(Source *source) {
  TensorNames names = {0};
  for (int i = 0; i < source->arrays.count; i++)
    if (map_get_string(&source->untaken, source->arrays.items[i].name))
      VEC_PUSH(&source->store->arena, &names, source->arrays.items[i].name);
  return names;
}

static NpucError *take_only_array(Source *source, const char *name, const TensorPlaces *places) {
  Arena *arena = &source->store->arena;
  const NpzArray *array = source->arrays.items;
  if (tensor_names_have(places->names, array->name))
    return error_new(
        "'%s' has no array called '%s', and its only one has the name of another %s, '%s'",
        source->path, name, places->noun, array->name);
  // An output may well be fed back as an input.
  if (tensor_names_have(places->others, array->name)) {
    const char *warning =
        arena_printf(arena, "took the only array of '%s' for %s '%s', although it is called '%s'",
                     source->path, places->noun, name, array->name);
    VEC_PUSH(arena, &source->store->warnings, warning);
  }
  return take_array(source, array, name);
}

static NpucError *take_named_array(Source *source, const char *name, const TensorPlaces *places) {
  const NpzArray *array = map_get_string(&source->untaken, name);
  if (array)
    return take_array(source, array, name);
  if (source->arrays.count == 1)
    return take_only_array(source, name, places);
  return error_new("'%s' has no array called '%s'; it has %s", source->path, name,
                   tensor_names_text(&source->store->arena, untaken_names(source)));
}

NpucError *tensor_file_read_named(TensorStore *store, const char *path, const char *name,
                                  const TensorPlaces *places, FileTensors *tensors) {
  Source source = {.store = store, .path = path, .tensors = tensors};
  NpucError *error = open_source(&source);
  if (!error)
    error =
        source.arrays.count ? take_named_array(&source, name, places) : take_file(&source, name);
  file_unmap(&source.file);
  return error;
}

static NpucError *take_matching_arrays(Source *source, TensorNames names) {
  const NpzArray *array;
  NpucError *error = NULL;
  for (int i = 0; !error && i < names.count; i++)
    if ((array = map_get_string(&source->untaken, names.items[i])))
      error = take_array(source, array, names.items[i]);
  // One more than has a place, so that the caller refuses them, and no more than that is unpacked.
  for (int i = 0; !error && i <= names.count; i++) {
    array = map_get_string(&source->untaken, arena_printf(&source->store->arena, "arr_%d", i));
    if (!array)
      break;
    error = take_array(source, array, NULL);
  }
  return error;
}

static NpucError *take_arrays(Source *source, const TensorPlaces *places) {
  Arena *arena = &source->store->arena;
  TensorNames all = untaken_names(source);
  int before = source->tensors->count;
  NpucError *error = take_matching_arrays(source, places->names);
  if (error)
    return error;
  for (int i = 0; i < places->others.count; i++)
    map_put_string(arena, &source->untaken, places->others.items[i], NULL);
  TensorNames left = untaken_names(source);
  if (source->tensors->count == before)
    return all.count == 1 && left.count == 1
               ? take_array(source, source->arrays.items, NULL)
               : error_new(
                     "no array of '%s' has the name of an %s: it has %s, and the model has %s",
                     source->path, places->noun, tensor_names_text(arena, all),
                     tensor_names_text(arena, places->names));
  const char *warning = arena_printf(arena, "left out of '%s', since no %s is called so: %s",
                                     source->path, places->noun, tensor_names_text(arena, left));
  if (left.count)
    VEC_PUSH(arena, &source->store->warnings, warning);
  return NULL;
}

NpucError *tensor_file_read(TensorStore *store, const char *path, const TensorPlaces *places,
                            FileTensors *tensors) {
  Source source = {.store = store, .path = path, .tensors = tensors};
  NpucError *error = open_source(&source);
  if (!error)
    error = source.arrays.count ? take_arrays(&source, places) : take_file(&source, NULL);
  file_unmap(&source.file);
  return error;
}

NpucError *tensor_store_convert(TensorStore *store, const char *place, NpucElementType type,
                                FileTensor *tensor) {
  NpucElementType held = tensor->tensor.type;
  if (held == type || !type_converts(held, type))
    return NULL;
  Tensor converted;
  NpucError *error = tensor_convert(&tensor->tensor, type, &converted);
  VEC_PUSH(&store->arena, &store->tensors, converted);
  if (error)
    return error_wrap(error, "%s cannot take %s", place, tensor->origin);
  tensor->tensor = converted;
  const char *warning =
      arena_printf(&store->arena, "converted %s from %s to %s for %s", tensor->origin,
                   element_type_name(held), element_type_name(type), place);
  VEC_PUSH(&store->arena, &store->warnings, warning);
  return NULL;
}
