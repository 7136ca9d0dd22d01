#include "tune/children.h"

#include "support/process.h"
#include "support/text.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50, LONGEST_MESSAGE = 400 };

typedef struct {
  Child *child; // NULL while the slot is free
  pid_t process;
  double start;
  Text message;
} Slot;

static NpucError *work_apart(const void *data, int descriptor) {
  const Child *child = data;
  // In a group of its own, Ctrl-C does not reach it, and its linker can be killed with it.
  setpgid(0, 0);
  dup2(descriptor, STDERR_FILENO);
  return child->work(child->data);
}

static NpucError *start(Slot *slot, struct pollfd *pipe_end, Child *child) {
  Process process;
  NpucError *error = process_start(work_apart, child, &process);
  if (error)
    return error;
  setpgid(process.id, process.id);
  slot->child = child;
  slot->process = process.id;
  *pipe_end = (struct pollfd){.fd = process.descriptor, .events = POLLIN};
  return NULL;
}

// False at the end of the pipe.
static bool read_message(Slot *slot, int descriptor) {
  char piece[LONGEST_MESSAGE];
  ssize_t size = read(descriptor, piece, sizeof piece);
  if (size > 0 && slot->message.length < LONGEST_MESSAGE)
    text_append(&slot->message, piece, (size_t)size);
  return size > 0 || (size < 0 && errno == EINTR);
}

static NpucError *reap(Arena *arena, Slot *slot) {
  int status = 0;
  NpucError *error = process_wait(slot->process, &status);
  if (error)
    return error;
  const char *message = text_string(&slot->message);
  const char *line = arena_string(arena, message, strcspn(message, "\n"));
  Child *child = slot->child;
  child->end = WIFEXITED(status) && !WEXITSTATUS(status) ? CHILD_DONE : CHILD_FAILED;
  if (process_has_refused(status))
    child->failure = line;
  else if (child->end == CHILD_FAILED)
    child->failure = arena_printf(arena, "the compiler crashed (%s)%s%s",
                                  WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited",
                                  *line ? ": " : "", line);
  return NULL;
}

// Frees the slot if its child has ended or must end.
static NpucError *attend(Arena *arena, const Budget *budget, Slot *slot, struct pollfd *pipe_end,
                         bool abandons) {
  Child *child = slot->child;
  child->seconds = budget_now(budget) - slot->start;
  bool has_ended = pipe_end->revents && !read_message(slot, pipe_end->fd);
  if (!has_ended && !abandons && child->seconds <= child->limit_seconds)
    return NULL;
  if (!has_ended)
    kill(-slot->process, SIGKILL);
  NpucError *error = reap(arena, slot);
  if (!has_ended && child->end != CHILD_DONE) {
    child->end = abandons ? CHILD_ABANDONED : CHILD_FAILED;
    child->failure = arena_printf(arena, "compiling took over %.1f s", child->limit_seconds);
  }
  close(pipe_end->fd);
  pipe_end->fd = -1;
  slot->child = NULL;
  return error;
}

NpucError *children_run(Arena *arena, const Budget *budget, Child *children, int count, int width) {
  Slot *slots = ARENA_NEW(arena, Slot, width);
  struct pollfd *pipes = ARENA_NEW(arena, struct pollfd, width);
  for (int i = 0; i < width; i++)
    pipes[i].fd = -1;
  NpucError *error = NULL;
  for (int next = 0;;) {
    bool abandons = error || budget_is_cut_off(budget), is_running = false;
    for (int i = 0; i < width; i++) {
      NpucError *fault =
          slots[i].child ? attend(arena, budget, &slots[i], &pipes[i], abandons) : NULL;
      if (!fault && !error && !abandons && !slots[i].child && next < count) {
        slots[i] = (Slot){.start = budget_now(budget), .message = {.arena = arena}};
        fault = start(&slots[i], &pipes[i], &children[next++]);
      }
      if (error)
        npuc_error_free(fault);
      else
        error = fault;
      is_running |= slots[i].child != NULL;
      pipes[i].revents = 0;
    }
    if (!is_running)
      return error;
    poll(pipes, (nfds_t)width, POLL_MILLISECONDS);
  }
}
