// The secret that a client needs over TCP. It never stands in a command line or a URL.
#pragma once

#include "rpc/digest.h"
#include "support/arena.h"

enum { SHORTEST_TOKEN = 16 };

// From the file at `path` or, if that is NULL, from $NPUC_RPC_TOKEN or the file that
// $NPUC_RPC_TOKEN_FILE names. `*token` is NULL if there is none. Space around it does not count.
NPUC_MUST_USE NpucError *token_find(Arena *arena, const char *path, const char **token);
// The file that token_find would read, or NULL.
const char *token_path(const char *path);

// If `path` is given, it becomes a new file with the token, which only the user can read.
NPUC_MUST_USE NpucError *token_create(Arena *arena, const char *path, const char **token);

NPUC_MUST_USE NpucError *random_digest(Digest *digest);
