// The messages between a client and npu-rpc, which docs/protocol.md describes. Nothing here does
// any input or output, and the decoders accept any bytes.
#pragma once

#include "rpc/client.h"
#include "rpc/digest.h"
#include "support/text.h"

#define RPC_MAGIC "NPUC-RPC" // without the NUL

enum {
  RPC_VERSION = 1,
  RPC_PIECE_BYTES = 1 << 20, // the most in a piece, and in a frame of data
  RPC_MOST_SUBJECTS = 1024,
};

// What each side sends first, the server before the client.
typedef struct {
  char magic[8];
  uint32_t version;
  uint32_t needs_token; // from the server; 0 from the client
  Digest value;         // the server's challenge, or the client's proof
} Greeting;

Greeting greeting_create(bool needs_token, Digest value);
// Refuses another protocol or version. `sender` is "server" or "client".
NPUC_MUST_USE NpucError *greeting_check(const Greeting *greeting, const char *sender);
// Shows that one knows the token, without telling it.
Digest token_proof(const char *token, const Digest *challenge);

typedef enum {
  FRAME_DEVICE = 1,
  FRAME_JOB = 2,
  FRAME_NEED = 3,
  FRAME_PIECE = 4,
  FRAME_ALIVE = 5,
  FRAME_DATA = 6,
  FRAME_FILE = 7,
  FRAME_DONE = 8,
  FRAME_FAILED = 9,
} FrameType;

typedef struct {
  uint32_t type, bytes;
} FrameHeader;

// Refuses an unknown type, and more bytes than the type allows.
NPUC_MUST_USE NpucError *frame_check_header(FrameHeader header);

typedef struct {
  Digest digest;
  size_t bytes;
} Piece;

// An artifact or an input: its pieces, one after the other.
typedef struct {
  Piece *pieces;
  size_t piece_count;
} Blob;

typedef struct {
  bool is_given, is_cold;
  size_t blob;
} RequestInput;

typedef struct {
  size_t artifact; // a blob
  const char *entry;
  RequestInput *inputs;
  size_t input_count;
  bool wants_outputs;
} RequestSubject;

typedef struct {
  JobOptions options; // without the `dump_directory`
  bool dumps_streams;
  Blob *blobs;
  RequestSubject *subjects;
  size_t blob_count, subject_count;
} Request;

typedef struct {
  size_t blob, piece;
} PiecePlace;

// A frame, decoded. Only the fields of its type are set.
typedef struct {
  FrameType type;
  RpcDevice device;   // DEVICE
  Request request;    // JOB
  PiecePlace *needed; // NEED
  size_t needed_count;
  const void *data; // PIECE and DATA: the payload itself
  size_t data_bytes;
  const char *text;   // FILE: a name without a folder. FAILED: the cause.
  RpcOutcome outcome; // FAILED
} Frame;

// Whether a FILE may have this name. The client creates it, so a server must not choose where.
bool is_stream_file_name(const char *name);

// Appends the payload. That of a PIECE or of DATA needs no encoding.
void frame_encode(Text *payload, Frame frame);
// `payload` has `header.bytes`. The frame points into it and into the arena.
NPUC_MUST_USE NpucError *frame_decode(Arena *arena, FrameHeader header, const void *payload,
                                      Frame *frame);

// The data before DONE starts with a result for each subject. Decoding one moves `*next` past it.
void result_encode(Text *text, JobResult result);
NPUC_MUST_USE NpucError *result_decode(Arena *arena, const uint8_t **next, size_t *left,
                                       JobResult *result);
