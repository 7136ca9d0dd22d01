#include "support/signals.h"

#include "support/temporary.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

// A signal handler can reach nothing else.
static _Atomic(const char *) scratch_directory;
static _Atomic pid_t directory_owner; // and not its children

void signals_hold(SignalHold *hold) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  sigemptyset(&hold->held);
  for (int i = 0; i < COUNT_OF(ending_signals); i++)
    if (!sigismember(&blocked, ending_signals[i]))
      sigaddset(&hold->held, ending_signals[i]);
  pthread_sigmask(SIG_BLOCK, &hold->held, NULL);
}

void signals_release(SignalHold *hold) {
  pthread_sigmask(SIG_UNBLOCK, &hold->held, NULL);
  sigemptyset(&hold->held);
}

void signals_handle(void (*handler)(int)) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, before;
  sigfillset(&action.sa_mask);
  for (int i = 0; i < COUNT_OF(ending_signals); i++)
    if (sigaction(ending_signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
      sigaction(ending_signals[i], &action, NULL);
}

static void end_tidily(int number) {
  int saved = errno;
  pid_t process = getpid();
  // A GPU's driver starts threads that hold nothing back.
  if (syscall(SYS_gettid) == process) {
    const char *directory = scratch_directory;
    if (directory && directory_owner == process)
      temporary_directory_remove(directory);
    signal(number, SIG_DFL);
  }
  syscall(SYS_tgkill, process, process, number);
  errno = saved;
}

void signals_end_tidily(void) { signals_handle(end_tidily); }

NpucError *scratch_directory_create(Arena *arena, const char *stem, const char **path) {
  SignalHold hold;
  signals_hold(&hold);
  NpucError *error = temporary_directory_create(arena, stem, path);
  directory_owner = getpid();
  scratch_directory = *path;
  signals_release(&hold);
  return error;
}

void scratch_directory_remove(const char *path) {
  temporary_directory_remove(path);
  scratch_directory = NULL;
}
