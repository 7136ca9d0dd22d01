#include "screen.h"

#include "ir/bytecode.h"
#include "ir/excess.h"
#include "support/file.h"
#include "support/integer.h"
#include "support/json.h"
#include "support/parse.h"
#include "support/program.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH_HEADER "Content-Length: "

enum { SEVERITY_ERROR = 1, REQUEST_FAILED = -32803 }; // the protocol's numbers

// The server has one thread, and reads again only once it has answered. So what is written from
// here comes after its answer to the last message, and never amid one.
typedef struct {
  FILE *editor;
  MlirDialectRegistry registry;
  Arena arena; // of one message
  Text to_server, to_editor;
  size_t served; // bytes of `to_server`
} Screen;

static void frame(Text *text, const char *body, size_t length) {
  text_printf(text, LENGTH_HEADER "%zu\r\n\r\n", length);
  text_append(text, body, length);
}

static void frame_json(Text *text, const json_t *message) {
  size_t length = json_dumpb(message, NULL, 0, 0);
  char *body = ARENA_NEW(text->arena, char, length);
  frame(text, body, json_dumpb(message, body, length, 0));
}

// Consumes the message.
static void tell_editor(Screen *screen, json_t *message) {
  json_object_set_new(message, "jsonrpc", json_string("2.0"));
  frame_json(&screen->to_editor, message);
  json_decref(message);
}

// It may quote bytes that are not UTF-8.
static json_t *problem_string(Arena *arena, const char *problem) {
  Text quoted = {.arena = arena};
  json_append_string(&quoted, problem);
  return json_loads(text_string(&quoted), JSON_DECODE_ANY, NULL);
}

// The server gets no text in place of one that passes a limit.
static void screen_text(Screen *screen, const json_t *document, json_t *holder) {
  const json_t *text = json_object_get(holder, "text");
  if (!json_is_string(text))
    return;
  TextExcess excess = find_text_excess(
      &screen->arena, mlirStringRefCreate(json_string_value(text), json_string_length(text)));
  if (!excess.problem)
    return;
  json_object_set_new(holder, "text", json_string(""));
  json_t *place = json_pack("{si si}", "line", excess.line - 1, "character", excess.column - 1);
  json_t *diagnostic =
      json_pack("{s{sO so} si ss ss}", "range", "start", place, "end", place, "severity",
                SEVERITY_ERROR, "source", "npuc", "message", excess.problem);
  tell_editor(screen, json_pack("{ss s{sO? sO* s[o]}}", "method", "textDocument/publishDiagnostics",
                                "params", "uri", json_object_get(document, "uri"), "version",
                                json_object_get(document, "version"), "diagnostics", diagnostic));
}

// Of "file:/path" or "file:///path".
static const char *path_of(Arena *arena, const char *uri) {
  Text path = {.arena = arena};
  for (const char *at = uri + strcspn(uri, "/"); *at; at++) {
    char c = *at;
    if (c == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
      c = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16);
      at += 2;
    }
    text_append(&path, &c, 1);
  }
  return text_string(&path);
}

static const char *problem_of_source(Screen *screen, MlirStringRef source) {
  if (!source_is_bytecode(source))
    return find_text_excess(&screen->arena, source).problem;
  MlirContext context = mlirContextCreateWithRegistry(screen->registry, false);
  mlirContextSetAllowUnregisteredDialects(context, true);
  const char *problem = bytecode_rehearse(&screen->arena, context, source);
  mlirContextDestroy(context);
  return problem;
}

// Returns whether it has answered a request to read a file.
static bool screen_file(Screen *screen, json_t *id, const char *uri) {
  MappedFile file;
  NpucError *error = file_map(path_of(&screen->arena, uri), &file);
  const char *problem =
      error ? npuc_error_message(error)
            : problem_of_source(screen, mlirStringRefCreate((const char *)file.bytes, file.size));
  if (problem)
    tell_editor(screen, json_pack("{sO? s{si so}}", "id", id, "error", "code", REQUEST_FAILED,
                                  "message", problem_string(&screen->arena, problem)));
  bool has_answered = problem != NULL;
  npuc_error_free(error);
  file_unmap(&file);
  return has_answered;
}

static void screen_message(Screen *screen, json_t *message) {
  const char *method = json_string_value(json_object_get(message, "method"));
  json_t *params = json_object_get(message, "params");
  const char *uri = json_string_value(json_object_get(params, "uri"));
  if (method && uri && strcmp(method, "mlir/convertFromBytecode") == 0 &&
      screen_file(screen, json_object_get(message, "id"), uri))
    return;
  // The server asks for whole documents, so a change holds all of the text.
  json_t *document = json_object_get(params, "textDocument");
  screen_text(screen, document, document);
  screen_text(screen, document, json_array_get(json_object_get(params, "contentChanges"), 0));
  frame_json(&screen->to_server, message);
}

// False at the end of the input. A header without a length gives an empty body.
static bool read_message(FILE *editor, Text *body) {
  char piece[1 << 12];
  int64_t length = 0;
  do {
    if (!fgets(piece, sizeof piece, editor))
      return false;
    piece[strcspn(piece, "\r\n")] = '\0';
    if (strncmp(piece, LENGTH_HEADER, strlen(LENGTH_HEADER)) == 0 &&
        !parse_integer(piece + strlen(LENGTH_HEADER), &length))
      length = 0;
  } while (*piece);
  while (length > 0) {
    size_t size = fread(piece, 1, (size_t)min_i64(length, sizeof piece), editor);
    if (!size)
      return false;
    text_append(body, piece, size);
    length -= (int64_t)size;
  }
  return true;
}

static bool take_message(Screen *screen) {
  // The server notices an editor that has gone.
  if (screen->to_editor.length)
    npuc_error_free(program_print(text_string(&screen->to_editor)));
  arena_free(&screen->arena);
  Text body = {.arena = &screen->arena};
  screen->to_server = screen->to_editor = body;
  screen->served = 0;
  if (!read_message(screen->editor, &body))
    return false;
  json_error_t fault;
  json_t *message = json_loadb(text_string(&body), body.length, JSON_ALLOW_NUL, &fault);
  if (message)
    screen_message(screen, message);
  else
    program_warn(arena_printf(&screen->arena, "a message is ignored: %s", fault.text),
                 "npu-lsp-server");
  json_decref(message);
  return true;
}

static ssize_t serve(void *cookie, char *bytes, size_t room) {
  Screen *screen = cookie;
  while (screen->served == screen->to_server.length)
    if (!take_message(screen))
      return 0;
  size_t left = screen->to_server.length - screen->served, size = left < room ? left : room;
  memcpy(bytes, screen->to_server.bytes + screen->served, size);
  screen->served += size;
  return (ssize_t)size;
}

NpucError *screen_standard_input(MlirDialectRegistry registry) {
  static Screen screen; // as lasting as `stdin`
  screen = (Screen){.editor = stdin, .registry = registry};
  FILE *screened = fopencookie(&screen, "r", (cookie_io_functions_t){.read = serve});
  if (!screened)
    return error_new("cannot read standard input: %s", strerror(errno));
  stdin = screened;
  return NULL;
}
