#include "tune/children.h"

#include "support/file.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REFUSED_STATUS = 113, POLL_MILLISECONDS = 50, LONGEST_MESSAGE = 400 };

typedef struct {
  Child *child; // NULL while the slot is free
  pid_t process;
  double start;
  Text message;
} Slot;

static _Noreturn void be_child(const Child *child, pid_t parent, int descriptor) {
  // In a group of its own, Ctrl-C does not reach it, and its linker can be killed with it.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent)
    _exit(EXIT_FAILURE);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  dup2(descriptor, STDERR_FILENO);
  NpucError *error = child->work(child->data);
  if (error)
    descriptor_write(descriptor, npuc_error_message(error), strlen(npuc_error_message(error)));
  _exit(error ? REFUSED_STATUS : EXIT_SUCCESS);
}

static NpucError *start(Slot *slot, struct pollfd *pipe_end, Child *child) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return error_new("cannot create a pipe: %s", strerror(errno));
  pid_t parent = getpid(), process = fork();
  int code = errno;
  if (process == 0)
    be_child(child, parent, ends[1]);
  close(ends[1]);
  if (process < 0) {
    close(ends[0]);
    return error_new("cannot start a process: %s", strerror(code));
  }
  setpgid(process, process);
  slot->child = child;
  slot->process = process;
  *pipe_end = (struct pollfd){.fd = ends[0], .events = POLLIN};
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
  while (waitpid(slot->process, &status, 0) < 0)
    if (errno != EINTR)
      return error_new("cannot wait for a process: %s%s", strerror(errno),
                       errno == ECHILD ? "; SIGCHLD must not be ignored" : "");
  const char *message = text_string(&slot->message);
  const char *line = arena_string(arena, message, strcspn(message, "\n"));
  Child *child = slot->child;
  child->end = WIFEXITED(status) && !WEXITSTATUS(status) ? CHILD_DONE : CHILD_FAILED;
  if (WIFEXITED(status) && WEXITSTATUS(status) == REFUSED_STATUS)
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
