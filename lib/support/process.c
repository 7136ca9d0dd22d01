#include "support/process.h"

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

enum { REFUSED_STATUS = 113 };

pid_t fork_dependent(void) {
  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // It may have ended already.
    if (getppid() != parent)
      _exit(EXIT_FAILURE);
  }
  return child;
}

static _Noreturn void be_child(ChildTask *task, const void *data, int descriptor) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  NpucError *error = task(data, descriptor);
  if (error)
    descriptor_write(descriptor, npuc_error_message(error), strlen(npuc_error_message(error)));
  _exit(error ? REFUSED_STATUS : EXIT_SUCCESS);
}

NpucError *process_start(ChildTask *task, const void *data, Process *process) {
  *process = (Process){-1, -1};
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return error_new("cannot create a pipe: %s", strerror(errno));
  pid_t child = fork_dependent();
  int code = errno;
  if (child == 0) {
    close(ends[0]);
    be_child(task, data, ends[1]);
  }
  close(ends[1]);
  if (child < 0) {
    close(ends[0]);
    return error_new("cannot start a process: %s", strerror(code));
  }
  *process = (Process){child, ends[0]};
  return NULL;
}

NpucError *process_wait(pid_t id, int *status) {
  while (waitpid(id, status, 0) < 0)
    if (errno != EINTR)
      return error_new("cannot wait for a process: %s%s", strerror(errno),
                       errno == ECHILD ? "; SIGCHLD must not be ignored" : "");
  return NULL;
}

bool process_has_refused(int status) {
  return WIFEXITED(status) && WEXITSTATUS(status) == REFUSED_STATUS;
}
