#include "rpc/token.h"

#include "support/encoding.h"
#include "support/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define SPACE " \t\r\n"

static const char *setting(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

static const char *trimmed(Arena *arena, const char *text) {
  if (strncmp(text, UTF8_BYTE_ORDER_MARK, strlen(UTF8_BYTE_ORDER_MARK)) == 0)
    text += strlen(UTF8_BYTE_ORDER_MARK);
  text += strspn(text, SPACE);
  size_t length = strlen(text);
  while (length && strchr(SPACE, text[length - 1]))
    length--;
  return arena_string(arena, text, length);
}

const char *token_path(const char *path) {
  return path || setting("NPUC_RPC_TOKEN") ? path : setting("NPUC_RPC_TOKEN_FILE");
}

NpucError *token_find(Arena *arena, const char *path, const char **token) {
  *token = NULL;
  path = token_path(path);
  if (!path) {
    const char *given = setting("NPUC_RPC_TOKEN");
    *token = given ? trimmed(arena, given) : NULL;
    return NULL;
  }
  MappedFile file;
  NpucError *error = file_map(path, &file);
  if (!error && memchr(file.bytes, 0, file.size))
    error = error_new("'%s' is not text in UTF-8 or ASCII", path);
  if (!error)
    *token = trimmed(arena, arena_string(arena, (const char *)file.bytes, file.size));
  file_unmap(&file);
  return error_wrap(error, "the token");
}

NpucError *random_digest(Digest *digest) {
  return getentropy(digest->bytes, DIGEST_BYTES) == 0
             ? NULL
             : error_new("the system gives no random numbers: %s", strerror(errno));
}

static NpucError *write_new_secret(const char *path, const char *line) {
  int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0)
    return error_new("cannot create '%s': %s", path, strerror(errno));
  int code = descriptor_write(descriptor, line, strlen(line));
  close(descriptor);
  if (code)
    unlink(path);
  return code ? error_new("cannot write '%s': %s", path, strerror(code)) : NULL;
}

NpucError *token_create(Arena *arena, const char *path, const char **token) {
  Digest secret;
  NpucError *error = random_digest(&secret);
  if (error)
    return error;
  char *hex = arena_alloc(arena, (2 * DIGEST_BYTES) + 1, 1);
  digest_to_hex(&secret, hex);
  *token = hex;
  if (!path)
    return NULL;
  SignalHold hold;
  signals_hold(&hold);
  error = write_new_secret(path, arena_printf(arena, "%s\n", hex));
  signals_release(&hold);
  return error;
}
