// Pieces on disk, each in a file named by its digest. Any number of servers may share the folder.
#pragma once

#include "rpc/protocol.h"

// Holds nothing when zeroed.
typedef struct {
  int directory;
  uint64_t most_bytes;
  uint64_t room_bytes; // what may be stored before the folder is measured again
} PieceCache;

// $XDG_CACHE_HOME/npuc/rpc or ~/.cache/npuc/rpc; NULL if there is no home.
const char *piece_cache_default_path(Arena *arena);

// Creates the folder. Refuses one that is another user's, or that others may enter.
NPUC_MUST_USE NpucError *piece_cache_open(const char *path, uint64_t most_bytes, PieceCache *cache);
void piece_cache_close(PieceCache *cache);

// False unless it has the piece, undamaged.
bool piece_cache_read(const PieceCache *cache, const Piece *piece, void *bytes);
// Makes room by removing the pieces that were used longest ago. A failure costs only a later
// upload.
void piece_cache_store(PieceCache *cache, const Piece *piece, const void *bytes);
