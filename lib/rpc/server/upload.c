// Puts a job's blobs together: from the last job's, from the cache, and from the client.
#include "rpc/server/session.h"

#include "support/file.h"
#include "support/map.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Where a missing piece belongs. Equal pieces are asked for once.
typedef struct Gap {
  int descriptor;
  size_t offset;
  struct Gap *next;
} Gap;

typedef struct {
  Session *session;
  Arena *arena;
  VEC(PiecePlace) needed;
  Map gaps; // by piece
  Failure *failure;
} Upload;

static void refuse(Upload *upload, const char *what, const char *why) {
  if (!upload->failure->cause)
    *upload->failure = (Failure){RPC_REFUSED, arena_printf(upload->arena, "%s: %s", what, why)};
}

static void fill_gap(Upload *upload, Gap gap, const void *bytes, size_t size) {
  int code = lseek(gap.descriptor, (off_t)gap.offset, SEEK_SET) < 0
                 ? errno
                 : descriptor_write(gap.descriptor, bytes, size);
  if (code)
    refuse(upload, "the device cannot hold the job", strerror(code));
}

static void drop(Assembled *blobs, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (blobs[i].descriptor >= 0)
      close(blobs[i].descriptor);
  free(blobs);
}

void session_drop_blobs(Session *session) {
  drop(session->blobs, session->blob_count);
  session->blobs = NULL;
  session->blob_count = 0;
}

// The others go before any new one takes memory.
static bool keep_same_blobs(Session *session, Arena *arena, const Request *request) {
  Assembled *blobs = calloc(request->blob_count, sizeof *blobs);
  if (!blobs)
    return false;
  Map earlier = {0};
  for (size_t i = 0; i < session->blob_count; i++)
    map_put_bytes(arena, &earlier, &session->blobs[i].identity, DIGEST_BYTES, &session->blobs[i]);
  for (size_t i = 0; i < request->blob_count; i++) {
    const Blob *blob = &request->blobs[i];
    Digest identity = digest_of(blob->pieces, blob->piece_count * sizeof *blob->pieces);
    Assembled *same = map_get_bytes(&earlier, &identity, DIGEST_BYTES);
    blobs[i] = same ? *same : (Assembled){identity, -1, 0};
    if (same)
      same->descriptor = -1;
  }
  session_drop_blobs(session);
  session->blobs = blobs;
  session->blob_count = request->blob_count;
  return true;
}

static void place_piece(Upload *upload, const Piece *piece, PiecePlace place, Gap gap) {
  Session *session = upload->session;
  gap.next = map_get_bytes(&upload->gaps, piece, sizeof *piece);
  if (!gap.next && piece_cache_read(&session->server->cache, piece, session->buffer)) {
    fill_gap(upload, gap, session->buffer, piece->bytes);
    return;
  }
  if (!gap.next)
    VEC_PUSH(upload->arena, &upload->needed, place);
  map_put_bytes(upload->arena, &upload->gaps, piece, sizeof *piece,
                arena_copy(upload->arena, &gap, 1, sizeof gap));
}

static NpucError *start_blob(Upload *upload, const Blob *blob, size_t number) {
  Assembled *made = &upload->session->blobs[number];
  made->bytes = 0;
  made->descriptor = memfd_create("npuc-blob", MFD_CLOEXEC);
  if (made->descriptor < 0)
    refuse(upload, "the device cannot hold the job", strerror(errno));
  NpucError *error = NULL;
  for (size_t i = 0; !error && !upload->failure->cause && i < blob->piece_count; i++) {
    place_piece(upload, &blob->pieces[i], (PiecePlace){number, i},
                (Gap){made->descriptor, made->bytes, NULL});
    made->bytes += blob->pieces[i].bytes;
    error = session_keep_alive(upload->session);
  }
  return error;
}

static void take_piece(Upload *upload, const Piece *piece, const Frame *frame) {
  Digest digest = digest_of(frame->data, frame->data_bytes);
  if (frame->data_bytes != piece->bytes || !digests_equal(&digest, &piece->digest)) {
    refuse(upload, "a piece is not what its digest says", "did a file change while it was sent?");
    return;
  }
  for (const Gap *gap = map_get_bytes(&upload->gaps, piece, sizeof *piece); gap; gap = gap->next)
    fill_gap(upload, *gap, frame->data, piece->bytes);
  piece_cache_store(&upload->session->server->cache, piece, frame->data);
}

// After a refusal it reads on, so that both sides stay in step.
static NpucError *fetch_needed(Upload *upload, const Request *request) {
  Channel *channel = &upload->session->channel;
  NpucError *error = channel_send(channel, (Frame){FRAME_NEED, .needed = upload->needed.items,
                                                   .needed_count = (size_t)upload->needed.count});
  for (int i = 0; !error && i < upload->needed.count; i++) {
    PiecePlace place = upload->needed.items[i];
    Arena arena = {0};
    Frame frame;
    error = channel_receive(channel, &arena, &frame);
    if (!error && frame.type != FRAME_PIECE)
      error = error_new("a frame of type %d came in place of a piece", (int)frame.type);
    if (!error && !upload->failure->cause)
      take_piece(upload, &request->blobs[place.blob].pieces[place.piece], &frame);
    arena_free(&arena);
    if (!error)
      error = session_keep_alive(upload->session);
  }
  return error;
}

NpucError *session_gather(Session *session, Arena *arena, const Request *request,
                          Failure *failure) {
  Upload upload = {.session = session, .arena = arena, .failure = failure};
  if (!keep_same_blobs(session, arena, request))
    return error_new("out of memory");
  NpucError *error = NULL;
  for (size_t i = 0; !error && !failure->cause && i < request->blob_count; i++)
    if (session->blobs[i].descriptor < 0)
      error = start_blob(&upload, &request->blobs[i], i);
  if (!error && !failure->cause)
    error = fetch_needed(&upload, request);
  if (failure->cause)
    session_drop_blobs(session);
  return error;
}
