#include "check/child.h"

#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_REFUSED = 113 };

static _Noreturn void be_child(ChildTask *job, const void *data, int descriptor) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  NpucError *error = job(data, descriptor);
  if (error)
    descriptor_write(descriptor, npuc_error_message(error), strlen(npuc_error_message(error)));
  _exit(error ? CHILD_REFUSED : EXIT_SUCCESS);
}

NpucError *run_child(ChildTask *job, const void *data, Text *answer, const char **crash) {
  *crash = NULL;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return error_new("cannot create a pipe: %s", strerror(errno));
  pid_t child = fork();
  int code = errno;
  if (child == 0) {
    close(ends[0]);
    be_child(job, data, ends[1]);
  }
  close(ends[1]);
  char piece[1 << 16];
  for (ssize_t size; (size = read(ends[0], piece, sizeof piece)) != 0;)
    if (size > 0)
      text_append(answer, piece, (size_t)size);
    else if (errno != EINTR)
      break;
  close(ends[0]);
  if (child < 0)
    return error_new("cannot start a process: %s", strerror(code));
  int status;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR)
      return error_new("cannot wait for a process: %s", strerror(errno));
  if (WIFSIGNALED(status))
    *crash = arena_printf(answer->arena, "signal %d (%s)", WTERMSIG(status),
                          strsignal(WTERMSIG(status)));
  else if (WEXITSTATUS(status) == CHILD_REFUSED)
    return error_new("%s", text_string(answer));
  else if (WEXITSTATUS(status) != EXIT_SUCCESS)
    *crash = arena_printf(answer->arena, "exit status %d", WEXITSTATUS(status));
  return NULL;
}
