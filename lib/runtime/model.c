#include "runtime/model.h"

#include "runtime/gpu/devices.h"
#include "runtime/instance.h"
#include "support/element_type.h"

#include <stdlib.h>
#include <string.h>

static NpucModel *model_new(void) {
  NpucModel *model = calloc(1, sizeof *model);
  if (model)
    atomic_init(&model->holders, 1);
  return model;
}

// Gives `loaded` to the caller, or frees it after an error.
static NpucError *hand_over(NpucModel *loaded, NpucError *error, NpucModel **model) {
  if (!error && loaded->gpu)
    loaded->devices = gpu_devices_create(loaded);
  if (error)
    npuc_model_unload(loaded);
  else
    *model = loaded;
  return error;
}

NpucError *model_open(const char *path, ObjectOpener *opener, NpucModel **model) {
  *model = NULL;
  if (!path)
    return error_new("the artifact's path is NULL");
  NpucModel *loaded = model_new();
  if (!loaded)
    return error_new("out of memory");
  NpucError *error = opener(&loaded->arena, path, &loaded->object);
  if (!error)
    error = error_wrap(manifest_read(loaded), "%s", path);
  return hand_over(loaded, error, model);
}

NpucError *npuc_model_load_linked(const NpucLinkedArtifact *artifact, NpucModel **model) {
  *model = NULL;
  if (!artifact)
    return error_new("the linked artifact is NULL");
  NpucModel *loaded = model_new();
  if (!loaded)
    return error_new("out of memory");
  loaded->linked = artifact;
  return hand_over(loaded, error_wrap(manifest_read(loaded), "the linked model"), model);
}

NpucError *model_from_manifest(const void *manifest, size_t bytes, NpucModel **model) {
  *model = NULL;
  NpucModel *loaded = model_new();
  if (!loaded)
    return error_new("out of memory");
  loaded->bare_manifest = arena_copy(&loaded->arena, manifest, bytes, 1);
  loaded->bare_manifest_bytes = bytes;
  return hand_over(loaded, manifest_read(loaded), model);
}

NpucError *npuc_model_load(const char *path, NpucModel **model) {
  return model_open(path, shared_object_open, model);
}

void npuc_model_unload(NpucModel *model) {
  if (!model || atomic_fetch_sub(&model->holders, 1) > 1)
    return;
  if (model->delegate)
    model->delegate->release(model->delegate);
  free(atomic_load(&model->pieces));
  gpu_devices_close(model->devices);
  shared_object_close(&model->object);
  arena_free(&model->arena);
  free(model);
}

const char *npuc_model_producer(const NpucModel *model) { return model->producer; }
const char *npuc_model_target(const NpucModel *model) { return model->target; }
size_t npuc_model_entry_count(const NpucModel *model) { return model->entry_count; }

const NpucEntry *npuc_model_entry(const NpucModel *model, size_t index) {
  return index < model->entry_count ? &model->entries[index] : NULL;
}

const NpucEntry *npuc_model_find_entry(const NpucModel *model, const char *name) {
  for (size_t i = 0; i < model->entry_count; i++)
    if (strcmp(model->entries[i].name, name) == 0)
      return &model->entries[i];
  return NULL;
}

const char *npuc_entry_name(const NpucEntry *entry) { return entry->name; }
size_t npuc_entry_input_count(const NpucEntry *entry) { return entry->input_count; }
size_t npuc_entry_output_count(const NpucEntry *entry) { return entry->output_count; }
size_t npuc_entry_step_count(const NpucEntry *entry) { return entry->step_count; }
size_t npuc_entry_layer_count(const NpucEntry *entry) { return entry->layer_count; }

const NpucTensorInfo *npuc_entry_input(const NpucEntry *entry, size_t index) {
  return index < entry->input_count ? &entry->inputs[index].info : NULL;
}

const NpucTensorInfo *npuc_entry_output(const NpucEntry *entry, size_t index) {
  return index < entry->output_count ? &entry->outputs[index].info : NULL;
}

const NpucStepInfo *npuc_entry_step(const NpucEntry *entry, size_t index) {
  return index < entry->step_count ? &entry->steps[index].info : NULL;
}

const NpucLayerInfo *npuc_entry_layer(const NpucEntry *entry, size_t index) {
  return index < entry->layer_count ? &entry->layers[index] : NULL;
}

const char *npuc_element_type_name(NpucElementType type) {
  return element_type_is_valid(type) ? element_type_name(type) : NULL;
}
