#include "check/child.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

NpucError *run_child(ChildTask *job, const void *data, Text *answer, const char **crash) {
  *crash = NULL;
  Process child;
  NpucError *error = process_start(job, data, &child);
  if (error)
    return error;
  char piece[1 << 16];
  for (ssize_t size; (size = read(child.descriptor, piece, sizeof piece)) != 0;)
    if (size > 0)
      text_append(answer, piece, (size_t)size);
    else if (errno != EINTR)
      break;
  close(child.descriptor);
  int status;
  error = process_wait(child.id, &status);
  if (error)
    return error;
  if (WIFSIGNALED(status))
    *crash = arena_printf(answer->arena, "signal %d (%s)", WTERMSIG(status),
                          strsignal(WTERMSIG(status)));
  else if (process_has_refused(status))
    return error_new("%s", text_string(answer));
  else if (WEXITSTATUS(status) != EXIT_SUCCESS)
    *crash = arena_printf(answer->arena, "exit status %d", WEXITSTATUS(status));
  return NULL;
}
