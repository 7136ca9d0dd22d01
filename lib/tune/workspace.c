#include "tune/workspace.h"

#include "support/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// It has a session and a name of its own, so that what kills the tuner by either misses it.
static _Noreturn void be_janitor(const char *path, int lifeline) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  setsid();
  prctl(PR_SET_NAME, "npuc-janitor");
  dup2(lifeline, STDIN_FILENO);
  closefrom(STDIN_FILENO + 1);
  while (read(STDIN_FILENO, &(char){0}, 1) > 0)
    continue;
  temporary_directory_remove(path);
  _exit(0);
}

static NpucError *start_janitor(const char *path, Workspace *workspace) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return error_new("cannot create a pipe: %s", strerror(errno));
  pid_t janitor = fork();
  int code = errno;
  if (janitor == 0)
    be_janitor(path, ends[0]);
  close(ends[0]);
  if (janitor < 0) {
    close(ends[1]);
    return error_new("cannot start a process: %s", strerror(code));
  }
  *workspace = (Workspace){path, janitor, ends[1]};
  return NULL;
}

NpucError *workspace_open(Arena *arena, Workspace *workspace) {
  *workspace = (Workspace){0};
  const char *path;
  NpucError *error = temporary_directory_create(arena, "npu-tune", &path);
  if (!error && (error = start_janitor(path, workspace)))
    temporary_directory_remove(path);
  return error;
}

// The janitor would wait for any process that the host program has forked meanwhile.
void workspace_close(Workspace *workspace) {
  if (!workspace->path)
    return;
  temporary_directory_remove(workspace->path);
  kill(workspace->janitor, SIGKILL);
  while (waitpid(workspace->janitor, NULL, 0) < 0 && errno == EINTR)
    continue;
  close(workspace->lifeline);
  *workspace = (Workspace){0};
}
