#include "rpc/pieces.h"

#include "runtime/model.h"

#include <stdlib.h>
#include <string.h>

// A smaller weight shares a piece with its neighbours.
enum { LARGE_WEIGHT_BYTES = 16 << 10 };

typedef VEC(size_t) Cuts;
typedef VEC(Piece) Pieces;

typedef struct {
  size_t count;
  Piece items[];
} KeptPieces;

static void add_pieces(Arena *arena, Pieces *pieces, const uint8_t *bytes, size_t size) {
  for (size_t at = 0; at < size; at += RPC_PIECE_BYTES) {
    size_t length = size - at < RPC_PIECE_BYTES ? size - at : RPC_PIECE_BYTES;
    VEC_PUSH(arena, pieces, (Piece){digest_of(bytes + at, length), length});
  }
}

Blob pieces_of_bytes(Arena *arena, const void *bytes, size_t size) {
  Pieces pieces = {0};
  add_pieces(arena, &pieces, bytes, size);
  return (Blob){pieces.items, (size_t)pieces.count};
}

static void cut_around(Arena *arena, Cuts *cuts, const NpucModel *model, const void *start,
                       size_t bytes) {
  if (!start || bytes < LARGE_WEIGHT_BYTES)
    return;
  size_t offset = (size_t)((const uint8_t *)start - model->object.file.bytes);
  VEC_PUSH(arena, cuts, offset);
  VEC_PUSH(arena, cuts, offset + bytes);
}

static void cut_entry(Arena *arena, Cuts *cuts, const NpucEntry *entry) {
  const NpucModel *model = entry->model;
  for (size_t i = 0; i < entry->input_count; i++)
    cut_around(arena, cuts, model, entry->inputs[i].default_value, entry->inputs[i].info.bytes);
  for (size_t i = 0; i < entry->step_count; i++) {
    const Step *step = &entry->steps[i];
    cut_around(arena, cuts, model, step->stream_file, step->stream_file_bytes);
    for (size_t j = 0; j < step->argument_count; j++)
      if (step->arguments[j].space == ARTIFACT_WEIGHTS)
        cut_around(arena, cuts, model, model->weights + step->arguments[j].offset,
                   step->arguments[j].bytes);
  }
}

static int compare_cuts(const void *left, const void *right) {
  size_t a = *(const size_t *)left, b = *(const size_t *)right;
  return (a > b) - (a < b);
}

static KeptPieces *cut_model(const NpucModel *model) {
  Arena arena = {0};
  const MappedFile *file = &model->object.file;
  Cuts cuts = {0};
  VEC_PUSH(&arena, &cuts, 0);
  VEC_PUSH(&arena, &cuts, file->size);
  cut_around(&arena, &cuts, model, model->weights, model->weight_bytes);
  for (size_t i = 0; i < model->entry_count; i++)
    cut_entry(&arena, &cuts, &model->entries[i]);
  qsort(cuts.items, (size_t)cuts.count, sizeof *cuts.items, compare_cuts);
  Pieces pieces = {0};
  for (int i = 1; i < cuts.count; i++)
    add_pieces(&arena, &pieces, file->bytes + cuts.items[i - 1], cuts.items[i] - cuts.items[i - 1]);
  KeptPieces *kept = malloc(sizeof *kept + ((size_t)pieces.count * sizeof(Piece)));
  if (kept)
    kept->count = (size_t)pieces.count;
  for (int i = 0; kept && i < pieces.count; i++)
    kept->items[i] = pieces.items[i];
  arena_free(&arena);
  return kept;
}

NpucError *pieces_of_model(NpucModel *model, Blob *blob) {
  if (model_is_loaded(model))
    return error_new("a remote job needs a model from model_inspect");
  if (!atomic_load(&model->pieces)) {
    void *none = NULL, *made = cut_model(model);
    if (!atomic_compare_exchange_strong(&model->pieces, &none, made))
      free(made);
  }
  KeptPieces *kept = atomic_load(&model->pieces);
  if (!kept)
    return error_new("out of memory");
  *blob = (Blob){kept->items, kept->count};
  return NULL;
}
