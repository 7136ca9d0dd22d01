#include "tune/answers.h"

#include "runtime/compare.h"

#include <string.h>

const char *answer_create(Arena *arena, const NpucEntry *entry, Answer *answer) {
  size_t count = npuc_entry_output_count(entry);
  *answer = (Answer){ARENA_NEW(arena, Tensor, count), ARENA_NEW(arena, NpucOutput, count), count};
  for (size_t i = 0; i < count; i++) {
    const NpucTensorInfo *info = npuc_entry_output(entry, i);
    NpucError *error = tensor_create(info->type, info->shape, info->rank, &answer->tensors[i]);
    if (error) {
      const char *message = arena_printf(arena, "%s", npuc_error_message(error));
      npuc_error_free(error);
      return message;
    }
    answer->buffers[i] = (NpucOutput){answer->tensors[i].data, answer->tensors[i].bytes};
  }
  return NULL;
}

void answer_free(Answer *answer) {
  for (size_t i = 0; i < answer->count; i++)
    tensor_free(&answer->tensors[i]);
  *answer = (Answer){0};
}

void answer_take_shapes(Answer *answer, const JobResult *result) {
  for (size_t i = 0; i < answer->count; i++) {
    Tensor *tensor = &answer->tensors[i];
    size_t bytes;
    if (!shape_bytes(tensor->type, result->shapes[i].dims, tensor->rank, &bytes) ||
        bytes > tensor->bytes)
      continue;
    memcpy(tensor->shape, result->shapes[i].dims, tensor->rank * sizeof *tensor->shape);
    tensor->bytes = bytes;
  }
}

static bool is_identical(const Tensor *a, const Tensor *b) {
  return a->bytes == b->bytes && memcmp(a->data, b->data, a->bytes) == 0;
}

bool answers_are_identical(const Answer *actual, const Answer *expected) {
  for (size_t i = 0; i < expected->count; i++)
    if (!is_identical(&actual->tensors[i], &expected->tensors[i]))
      return false;
  return true;
}

const char *answer_difference(Arena *arena, const Answer *actual, const Answer *expected,
                              double tolerance) {
  for (size_t i = 0; i < expected->count; i++) {
    const Tensor *ours = &actual->tensors[i], *theirs = &expected->tensors[i];
    if (is_identical(ours, theirs))
      continue;
    TensorDifference difference = compare_tensors(ours, theirs, (Tolerance){.relative = tolerance});
    if (difference.wrong)
      return arena_printf(arena, "a wrong answer in output %zu: %s", i,
                          difference_text(arena, difference, ours, theirs));
  }
  return NULL;
}
