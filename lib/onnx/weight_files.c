#include "onnx/weight_files.h"

#include "support/file_kind.h"
#include "support/parse.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static SharedFile *share_file(MappedFile *file) {
  SharedFile *shared = malloc(sizeof *shared);
  if (!shared)
    abort();
  *shared = (SharedFile){.file = *file, .users = 1};
  *file = (MappedFile){0};
  return shared;
}

void shared_file_retain(SharedFile *shared) { shared->users++; }

void shared_file_release(void *shared) {
  SharedFile *file = shared;
  if (--file->users > 0)
    return;
  file_unmap(&file->file);
  free(file);
}

WeightFiles weight_files_open(Arena *arena, const char *model_path, MappedFile *model) {
  return (WeightFiles){.arena = arena, .model_path = model_path, .model = share_file(model)};
}

void weight_files_close(WeightFiles *files) {
  shared_file_release(files->model);
  for (int i = 0; i < files->side_files.count; i++)
    shared_file_release(files->side_files.items[i]);
}

// Ends with a slash.
static const char *folder_of(Arena *arena, const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? arena_string(arena, path, (size_t)(slash - path) + 1) : "./";
}

// NULL, with errno set, when there is no such file.
static const char *resolve_path(Arena *arena, const char *path) {
  char *resolved = realpath(path, NULL);
  if (!resolved)
    return NULL;
  const char *copy = arena_string(arena, resolved, strlen(resolved));
  free(resolved);
  return copy;
}

static bool is_inside(Arena *arena, const char *resolved_path, const char *folder) {
  const char *resolved = resolve_path(arena, folder);
  if (!resolved)
    return false;
  size_t length = strcmp(resolved, "/") == 0 ? 0 : strlen(resolved);
  return strncmp(resolved_path, resolved, length) == 0 && resolved_path[length] == '/';
}

static bool climbs_out(const char *location) {
  int depth = 0;
  for (const char *part = location; *part && depth >= 0; part += strspn(part, "/")) {
    size_t length = strcspn(part, "/");
    if (length == 2 && strncmp(part, "..", length) == 0)
      depth--;
    else if (length != 1 || *part != '.')
      depth++;
    part += length;
  }
  return *location == '/' || depth < 0;
}

// A model that is a symbolic link has two folders. Download caches link both the model and its side
// files into one store, and a user's link to a model leaves the side files behind.
static const char *locate_side_file(const WeightFiles *files, const char *location,
                                    const char **path) {
  Arena *arena = files->arena;
  const char *outside = arena_printf(
      arena, "the external data file '%s' is outside the model's folder, so it is not read",
      location);
  if (!files->model_path)
    return arena_printf(arena,
                        "a model in memory has no folder in which to find the external data file "
                        "'%s'; compile it from its file",
                        location);
  if (climbs_out(location))
    return outside;
  const char *folder = folder_of(arena, files->model_path);
  const char *real_model = resolve_path(arena, files->model_path);
  const char *real_folder = real_model ? folder_of(arena, real_model) : folder;
  *path = resolve_path(arena, arena_printf(arena, "%s%s", folder, location));
  int cause = errno;
  if (!*path)
    *path = resolve_path(arena, arena_printf(arena, "%s%s", real_folder, location));
  if (!*path && cause == ENOENT)
    return arena_printf(arena, "the external data file '%s%s' is missing; keep it with the model",
                        folder, location);
  if (!*path)
    return arena_printf(arena, "cannot read the external data file '%s%s': %s", folder, location,
                        strerror(cause));
  return is_inside(arena, *path, folder) || is_inside(arena, *path, real_folder) ? NULL : outside;
}

static const char *open_side_file(WeightFiles *files, const char *location, SharedFile **shared) {
  *shared = map_get_string(&files->side_files_by_location, location);
  if (*shared)
    return NULL;
  const char *path = NULL;
  const char *problem = locate_side_file(files, location, &path);
  if (problem)
    return problem;
  struct stat status;
  if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
    return arena_printf(files->arena, "the external data file '%s' is not a regular file",
                        location);
  MappedFile file;
  NpucError *error = error_wrap(file_map(path, &file), "external data");
  if (!error)
    error = error_wrap(file_refuse_misfit(&file, FILE_AS_WEIGHTS), "the external data file '%s'",
                       location);
  if (error) {
    problem = arena_printf(files->arena, "%s", npuc_error_message(error));
    file_unmap(&file);
    npuc_error_free(error);
    return problem;
  }
  *shared = share_file(&file);
  VEC_PUSH(files->arena, &files->side_files, *shared);
  map_put_string(files->arena, &files->side_files_by_location, location, *shared);
  return NULL;
}

static const char *external_entry(const TensorProto *tensor, const char *key) {
  const char *value = NULL;
  for (size_t i = 0; i < tensor->n_external_data; i++)
    if (strcmp(proto_string(tensor->external_data[i]->key), key) == 0)
      value = tensor->external_data[i]->value;
  return value;
}

const char *weight_files_find_external(WeightFiles *files, const TensorProto *tensor, size_t size,
                                       SharedFile **file, size_t *offset) {
  Arena *arena = files->arena;
  const char *location = external_entry(tensor, "location");
  const char *offset_text = external_entry(tensor, "offset");
  const char *length_text = external_entry(tensor, "length");
  int64_t start = 0, length;
  if (!location || !*location)
    return "the external data has no location";
  if (offset_text && (!parse_integer(offset_text, &start) || start < 0))
    return arena_printf(arena, "the external data has the invalid offset '%s'", offset_text);
  if (length_text && (!parse_integer(length_text, &length) || length != (int64_t)size))
    return arena_printf(arena, "the external data has the length '%s', but takes %zu bytes",
                        length_text, size);
  const char *problem = open_side_file(files, location, file);
  if (problem)
    return problem;
  const MappedFile *side = &(*file)->file;
  *offset = (size_t)start;
  if (*offset > side->size || size > side->size - *offset)
    return arena_printf(arena,
                        "the external data file '%s' is truncated: it has only %zu bytes, and the "
                        "model reads beyond them",
                        location, side->size);
  return NULL;
}

typedef struct {
  const WeightFiles *files;
  Map seen;
  PathList paths;
} Listing;

static void list_tensor(Listing *listing, const TensorProto *tensor) {
  const char *location = external_entry(tensor, "location"), *path = NULL;
  if (!location || locate_side_file(listing->files, location, &path) ||
      map_get_string(&listing->seen, path))
    return;
  map_put_string(listing->files->arena, &listing->seen, path, listing);
  VEC_PUSH(listing->files->arena, &listing->paths, path);
}

// By the format's own tables, so that no place where a tensor may stand is missed.
static void list_message(Listing *listing, const ProtobufCMessage *message) {
  if (message->descriptor == &onnx__tensor_proto__descriptor)
    list_tensor(listing, (const TensorProto *)message);
  for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
    const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
    // Only types and sizes are alternatives.
    if (field->type != PROTOBUF_C_TYPE_MESSAGE || field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
      continue;
    const char *base = (const char *)message;
    ProtobufCMessage *const *parts = (ProtobufCMessage *const *)(base + field->offset);
    size_t count = *parts != NULL;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
      parts = *(ProtobufCMessage *const *const *)(base + field->offset);
      count = *(const size_t *)(base + field->quantifier_offset);
    }
    for (size_t k = 0; k < count; k++)
      list_message(listing, parts[k]);
  }
}

PathList weight_files_list(const WeightFiles *files, const ModelProto *model) {
  Listing listing = {.files = files};
  list_message(&listing, &model->base);
  return listing.paths;
}

bool weight_files_include(const WeightFiles *files, const ModelProto *model, const char *path) {
  PathList paths = weight_files_list(files, model);
  for (int i = 0; i < paths.count; i++)
    if (file_is_same(paths.items[i], path))
      return true;
  return false;
}
