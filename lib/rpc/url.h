// Where a server is: an address, or a command that starts one.
#pragma once

#include "support/command_line.h"

typedef struct {
  const char *host, *port;      // for TCP; otherwise NULL
  const char *const *arguments; // otherwise a program and its arguments, and then NULL
  bool needs_terminal;          // ssh may ask for a password
} Endpoint;

// `url` is as for rpc_connect.
NPUC_MUST_USE NpucError *url_parse(Arena *arena, const char *url, Endpoint *endpoint);

// NULL, or the usage error for a --remote that is not well formed. `url` may be NULL.
const char *rpc_url_misuse(Arena *arena, const Command *command, const char *url);

// "HOST", "HOST:PORT" or ":PORT", with an IPv6 host in brackets. An absent part is NULL.
NPUC_MUST_USE NpucError *address_parse(Arena *arena, const char *text, const char **host,
                                       const char **port);
