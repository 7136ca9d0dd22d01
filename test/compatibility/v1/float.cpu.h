// Written by npuc 0.1.0. Compiling the model again replaces this file.
// Model: net. Target: x86-64-v2.
//
// Tensors are dense and row-major. An output must not overlap another tensor.
#ifndef NPUC_NET_MODEL_H
#define NPUC_NET_MODEL_H

#include <npuc/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const NpucLinkedArtifact net_artifact;

// For the rest of npuc/runtime.h. npuc_model_unload frees the model.
static inline NpucError *net_load(NpucModel **model) {
  return npuc_model_load_linked(&net_artifact, model);
}

// Input 'image': float32[1,2,4,4].
#define NET_IMAGE_COUNT 32
#define NET_IMAGE_BYTES 128
#define NET_IMAGE_RANK 4
#define NET_IMAGE_DIM0 1
#define NET_IMAGE_DIM1 2
#define NET_IMAGE_DIM2 4
#define NET_IMAGE_DIM3 4

// Input 'index': int64[3].
#define NET_INDEX_COUNT 3
#define NET_INDEX_BYTES 24
#define NET_INDEX_RANK 1
#define NET_INDEX_DIM0 3

// Input 'bias': float32[5]. NULL stands for the model's own value.
#define NET_BIAS_COUNT 5
#define NET_BIAS_BYTES 20
#define NET_BIAS_RANK 1
#define NET_BIAS_DIM0 5

// Output 'chosen': float32[1,3].
#define NET_CHOSEN_COUNT 3
#define NET_CHOSEN_BYTES 12
#define NET_CHOSEN_RANK 2
#define NET_CHOSEN_DIM0 1
#define NET_CHOSEN_DIM1 3

// Output 'places': int64[1,3]. That is an upper bound: a run writes the true sizes to places_shape,
// which has RANK elements, and the tensor is dense in that shape.
#define NET_PLACES_COUNT 3
#define NET_PLACES_BYTES 24
#define NET_PLACES_RANK 2
#define NET_PLACES_DIM0 1
#define NET_PLACES_DIM1 3

// An instance holds the memory and the threads for one run at a time. `options` may be NULL.
// npuc_instance_destroy frees it.
static inline NpucError *net_create_instance(const NpucInstanceOptions *options,
    NpucInstance **instance) {
  NpucModel *model;
  NpucError *error = net_load(&model);
  *instance = NULL;
  if (!error)
    error = npuc_instance_create(npuc_model_entry(model, 0), options, instance);
  npuc_model_unload(model);
  return error;
}

// Returns NULL, or an error that the caller frees with npuc_error_free.
static inline NpucError *net_run(
    NpucInstance *instance,
    const float *image,
    const int64_t *index,
    const float *bias,
    float *chosen,
    int64_t *places, int64_t *places_shape) {
  const NpucInput npuc_inputs[] = {
      {image, NET_IMAGE_BYTES},
      {index, NET_INDEX_BYTES},
      {bias, NET_BIAS_BYTES},
  };
  const NpucOutput npuc_outputs[] = {
      {chosen, NET_CHOSEN_BYTES},
      {places, NET_PLACES_BYTES},
  };
  NpucError *npuc_failure = npuc_instance_check_linked(instance, &net_artifact, 0);
  if (!npuc_failure)
    npuc_failure = npuc_instance_run(instance, npuc_inputs, 3, npuc_outputs, 2);
  for (int npuc_d = 0; !npuc_failure && places_shape && npuc_d < NET_PLACES_RANK; npuc_d++)
    places_shape[npuc_d] = npuc_instance_output_shape(instance, 1)[npuc_d];
  return npuc_failure;
}

#ifdef __cplusplus
}
#endif

#endif
