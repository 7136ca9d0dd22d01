// npu-rpc: runs the models that a host sends it.
#include "rpc/channel.h"
#include "rpc/server/server.h"
#include "rpc/token.h"
#include "support/printable.h"
#include "support/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  OPTION_STDIO,
  OPTION_LISTEN,
  OPTION_TOKEN_FILE,
  OPTION_CACHE_DIR,
  OPTION_CACHE_SIZE,
  OPTION_SILENCE,
  OPTION_EMULATED,
};

enum { DEFAULT_CACHE_MIB = 1024 };

static const CommandOption options[] = {
    [OPTION_STDIO] = {.name = "stdio",
                      .help = "serve one client on standard input and output, as ssh:// and exec: "
                              "expect"},
    [OPTION_LISTEN] = {.name = "listen",
                       .value_name = "[HOST:]PORT",
                       .help = "serve clients that know the token over TCP; without a host, on "
                               "loopback alone; port 0 takes a free one"},
    [OPTION_TOKEN_FILE] = {.name = "token-file",
                           .value_name = "FILE",
                           .help = "holds the token, and is created if it is missing (default: "
                                   "$NPUC_RPC_TOKEN, $NPUC_RPC_TOKEN_FILE, or a new token that is "
                                   "printed)"},
    [OPTION_CACHE_DIR] = {.name = "cache-dir",
                          .value_name = "DIR",
                          .help = "where to keep what has been uploaded (default: "
                                  "~/.cache/npuc/rpc)"},
    [OPTION_CACHE_SIZE] = {.name = "cache-size",
                           .value_name = "MIB",
                           .maximum = INT32_MAX,
                           .help = "the most to keep there; 0 keeps nothing (default: 1024)"},
    [OPTION_SILENCE] = {.name = "silence",
                        .value_name = "SECONDS",
                        .minimum = 1,
                        .maximum = RPC_MOST_SILENCE_SECONDS,
                        .help =
                            "drop a client that stalls for so long in a transfer (default: 60)"},
    [OPTION_EMULATED] = {.name = "emulated",
                         .help = "tell clients that this machine's times are not performance; "
                                 "QEMU's user mode is noticed without it"},
};

static const Command command = {
    .name = "npu-rpc",
    .usage = "--stdio | --listen [HOST:]PORT [options]",
    .summary =
        "Runs models for npu-run, npu-check, npu-tune and Python on another machine. It runs "
        "any code that a client sends, so prefer ssh://, which starts it by itself.",
    .options = options,
    .option_count = COUNT_OF(options),
    .examples = "npu-run model.so --random-inputs --remote 'exec:npu-rpc --stdio'\n"
                "npu-rpc --listen 9090 --token-file ~/.npu-rpc-token\n",
};

static void log_line(const char *message) {
  Arena arena = {0};
  fprintf(stderr, "%s: %s\n", command.name, printable_lines(&arena, message));
  arena_free(&arena);
}

// A board whose home cannot be written works too, unless a folder was asked for.
static NpucError *open_cache(Arena *arena, const CommandLine *line, PieceCache *cache) {
  uint64_t bytes = (uint64_t)command_line_integer(line, OPTION_CACHE_SIZE, DEFAULT_CACHE_MIB) << 20;
  if (!bytes)
    return NULL;
  const char *path = command_line_string(line, OPTION_CACHE_DIR, piece_cache_default_path(arena));
  NpucError *error = path ? piece_cache_open(path, bytes, cache) : error_new("there is no home");
  if (!error || command_line_has(line, OPTION_CACHE_DIR))
    return error;
  log_line(arena_printf(arena, "warning: uploads are not kept without a --cache-dir: %s",
                        npuc_error_message(error)));
  npuc_error_free(error);
  return NULL;
}

// The connection moves to descriptors of its own, so that a driver that prints cannot disturb it.
static NpucError *serve_standard_streams(RpcServer *server) {
  if (isatty(STDOUT_FILENO))
    return error_new("--stdio talks to a program, not to a terminal; see --help");
  int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
  int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  if (input < 0 || output < 0 || nothing < 0)
    return error_new("cannot use standard input and output: %s", strerror(errno));
  dup2(nothing, STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  if (nothing > STDERR_FILENO)
    close(nothing);
  // A socket needs no flag, and a filter before the server may be reading from the same one.
  struct stat status;
  if (fstat(output, &status) != 0 || !S_ISSOCK(status.st_mode))
    fcntl(output, F_SETFL, fcntl(output, F_GETFL) | O_NONBLOCK);
  return rpc_serve(server, input, output);
}

// `is_known` is false for a new token that nobody knows unless it is printed.
static NpucError *choose_token(Arena *arena, const CommandLine *line, const char **token,
                               bool *is_known) {
  const char *path = token_path(command_line_string(line, OPTION_TOKEN_FILE, NULL));
  struct stat status;
  *is_known = true;
  if (path && stat(path, &status) != 0)
    return token_create(arena, path, token);
  if (path && S_ISREG(status.st_mode) && (status.st_mode & 077))
    log_line(arena_printf(arena, "warning: other users have access to '%s'; chmod 600 it", path));
  NpucError *error = token_find(arena, path, token);
  if (error)
    return error;
  *is_known = *token != NULL;
  if (!*token)
    return token_create(arena, NULL, token);
  return strlen(*token) >= SHORTEST_TOKEN
             ? NULL
             : error_new("a token must have at least %d characters; give none to get a random one",
                         SHORTEST_TOKEN);
}

static NpucError *serve_network(Arena *arena, const CommandLine *line, RpcServer *server) {
  bool is_known;
  RpcListener listener;
  NpucError *error = choose_token(arena, line, &server->token, &is_known);
  if (!error)
    error = rpc_listen(arena, command_line_string(line, OPTION_LISTEN, NULL), &listener);
  if (error)
    return error;
  if (!listener.is_loopback)
    log_line("warning: other machines can reach this address. Whoever knows the token or can alter "
             "the traffic, which is not encrypted, can run any code as this user; prefer ssh://");
  error = program_print(arena_printf(arena, "listening on %s\n", listener.url));
  if (!error && !is_known)
    error = program_print(arena_printf(arena, "NPUC_RPC_TOKEN=%s\n", server->token));
  if (!error)
    error = rpc_accept_clients(server, &listener);
  close(listener.socket);
  return error;
}

// Each input of a job takes a descriptor.
static void allow_many_files(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static NpucError *serve(Arena *arena, const CommandLine *line) {
  allow_many_files();
  RpcServer server = {.device = rpc_describe_device(arena),
                      .silence_seconds = (int)command_line_integer(line, OPTION_SILENCE,
                                                                   RPC_DEFAULT_SILENCE_SECONDS),
                      .log = log_line};
  server.device.is_emulated |= command_line_has(line, OPTION_EMULATED);
  NpucError *error = open_cache(arena, line, &server.cache);
  if (!error)
    error = command_line_has(line, OPTION_STDIO) ? serve_standard_streams(&server)
                                                 : serve_network(arena, line, &server);
  piece_cache_close(&server.cache);
  return error;
}

// NULL, or the complaint.
static const char *check_mode(Arena *arena, const CommandLine *line) {
  if (command_line_has(line, OPTION_STDIO) == command_line_has(line, OPTION_LISTEN))
    return command_misuse(arena, &command, "give either --stdio or --listen");
  if (command_line_has(line, OPTION_STDIO) && command_line_has(line, OPTION_TOKEN_FILE))
    return command_misuse(arena, &command, "--token-file is for --listen; --stdio takes no token");
  return NULL;
}

static NpucError *act(Invocation *call) {
  call->complaint = check_mode(call->arena, &call->line);
  return call->complaint ? NULL : serve(call->arena, &call->line);
}

int main(int argc, char **argv) {
  static const ProgramDef program = {.command = &command, .act = act};
  return program_main(&program, argc, argv);
}
