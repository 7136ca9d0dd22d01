#include "rpc/url.h"

#include "rpc/client.h"
#include "support/parse.h"
#include "support/shell.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef VEC(const char *) Words;

static const char server_name[] = "npu-rpc";

static const char *after(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// ssh may paste a host or a user into a ProxyCommand, which a shell reads.
static NpucError *check_name(const char *what, const char *name) {
  for (const char *c = name; *c; c++)
    if ((unsigned char)*c <= ' ' || strchr("\x7f'\"`$;&|<>(){}[]*?!#/", *c))
      return error_new("the %s has a character that no name has", what);
  return NULL;
}

NpucError *address_parse(Arena *arena, const char *text, const char **host, const char **port) {
  *host = *port = NULL;
  bool is_bracketed = *text == '[';
  const char *start = text + is_bracketed;
  size_t length = strcspn(start, is_bracketed ? "]" : ":");
  if (is_bracketed && !start[length])
    return error_new("the host lacks its ']'");
  const char *rest = start + length + is_bracketed;
  int64_t number;
  if (*rest && (*rest != ':' || !parse_integer(rest + 1, &number) || number < 0 || number > 65535))
    return error_new("the port must be a number up to 65535, and an IPv6 host stands in brackets");
  *host = length ? arena_string(arena, start, length) : NULL;
  *port = *rest ? rest + 1 : NULL;
  return *host ? check_name("host", *host) : NULL;
}

static NpucError *parse_tcp(Arena *arena, const char *rest, Endpoint *endpoint) {
  if (strpbrk(rest, "@?#"))
    return error_new("a URL holds no token; set NPUC_RPC_TOKEN or NPUC_RPC_TOKEN_FILE");
  size_t length = strlen(rest);
  rest = arena_string(arena, rest, length - (length && rest[length - 1] == '/'));
  NpucError *error = address_parse(arena, rest, &endpoint->host, &endpoint->port);
  if (!error && (!endpoint->host || !endpoint->port))
    error = error_new("tcp:// needs HOST:PORT");
  return error;
}

static void add_words(Arena *arena, Words *words, const char *const *added, int count) {
  for (int i = 0; i < count; i++)
    VEC_PUSH(arena, words, added[i]);
}
#define ADD_WORDS(arena, words, ...)                                                               \
  add_words(arena, words, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

// For the device's shell.
static const char *remote_command(Arena *arena, const char *path) {
  const char *given = getenv("NPUC_RPC_COMMAND");
  if (!path[0] || !path[1])
    return arena_printf(arena, "%s --stdio", given && *given ? given : server_name);
  const char *in_home = after(path, "/~/");
  return arena_printf(arena, "%s%s --stdio", in_home ? "~/" : "",
                      shell_word(arena, in_home ? in_home : path));
}

static NpucError *parse_ssh(Arena *arena, const char *rest, Words *words) {
  const char *path = rest + strcspn(rest, "/"), *host, *port;
  char *authority = arena_string(arena, rest, (size_t)(path - rest)), *at = strrchr(authority, '@');
  if (at)
    *at = '\0';
  NpucError *error = address_parse(arena, at ? at + 1 : authority, &host, &port);
  if (!error && (!host || (at && !*authority)))
    error = error_new("ssh:// needs [USER@]HOST[:PORT]");
  if (!error && at)
    error = strchr(authority, ':') ? error_new("a URL holds no password; ssh asks for it")
                                   : check_name("user", authority);
  if (error)
    return error;
  const char *ssh = getenv("NPUC_SSH_COMMAND");
  if (ssh && *ssh)
    ADD_WORDS(arena, words, "/bin/sh", "-c", arena_printf(arena, "%s \"$@\"", ssh));
  ADD_WORDS(arena, words, "ssh", "-T");
  if (port)
    ADD_WORDS(arena, words, "-p", port);
  if (at)
    ADD_WORDS(arena, words, "-l", authority);
  ADD_WORDS(arena, words, "--", host, remote_command(arena, path));
  return NULL;
}

static const char *program_near(Arena *arena, const char *file, const char *folder) {
  char resolved[PATH_MAX];
  if (!file || !realpath(file, resolved))
    return NULL;
  const char *path = arena_printf(arena, "%.*s/%s%s", (int)(strrchr(resolved, '/') - resolved),
                                  resolved, folder, server_name);
  return access(path, X_OK) == 0 ? path : NULL;
}

// That of this release: in the bin folder beside this shared library's, or beside this program. The
// library comes first, since the program may be a Python beside which another release is installed.
static const char *local_server(Arena *arena) {
  static const char program[] = "/proc/self/exe";
  Dl_info self = {0};
  dladdr(server_name, &self);
  bool is_library = self.dli_fname && strstr(self.dli_fname, "/libnpuc");
  const char *path = is_library ? program_near(arena, self.dli_fname, "../bin/") : NULL;
  if (!path)
    path = program_near(arena, program, "");
  return path ? path : server_name;
}

NpucError *url_parse(Arena *arena, const char *url, Endpoint *endpoint) {
  *endpoint = (Endpoint){.needs_terminal = url != NULL};
  Words words = {0};
  const char *rest;
  NpucError *error = NULL;
  if (!url)
    ADD_WORDS(arena, &words, local_server(arena), "--stdio", "--cache-size", "0");
  else if ((rest = after(url, "tcp://")))
    return parse_tcp(arena, rest, endpoint);
  else if ((rest = after(url, "ssh://")))
    error = parse_ssh(arena, rest, &words);
  else if ((rest = after(url, "exec:")) && *rest)
    ADD_WORDS(arena, &words, "/bin/sh", "-c", "--", arena_printf(arena, "%s", rest));
  else
    error = error_new("a URL is ssh://[USER@]HOST[:PORT], tcp://HOST:PORT or exec:COMMAND");
  VEC_PUSH(arena, &words, NULL);
  endpoint->arguments = words.items;
  return error;
}

NpucError *rpc_check_url(const char *url) {
  Arena arena = {0};
  Endpoint endpoint;
  NpucError *error = url_parse(&arena, url, &endpoint);
  arena_free(&arena);
  return error;
}

const char *rpc_url_misuse(Arena *arena, const Command *command, const char *url) {
  NpucError *error = url ? rpc_check_url(url) : NULL;
  const char *complaint =
      error ? command_misuse(arena, command, "--remote: %s", npuc_error_message(error)) : NULL;
  npuc_error_free(error);
  return complaint;
}
