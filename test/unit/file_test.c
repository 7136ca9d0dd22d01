#include "testing.h"

#include "support/signals.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void assert_holds(const char *path, const char *text) {
  MappedFile file;
  assert_succeeds(file_map(path, &file));
  assert_int_equal(file.size, strlen(text));
  assert_memory_equal(file.bytes, text, file.size);
  file_unmap(&file);
}

static int files_here(void) {
  DIR *directory = opendir(".");
  REQUIRE(directory, "cannot list the directory");
  int count = 0;
  while (readdir(directory))
    count++;
  closedir(directory);
  return count - 2;
}

TEST(unreadable_files_are_explained) {
  MappedFile file;
  write_text("empty", "");
  assert_fails(file_map("absent", &file), "'absent': No such file");
  assert_fails(file_map(".", &file), "is a directory");
  assert_fails(file_map("empty", &file), "is empty");
}

TEST(a_pipe_is_written_and_read) {
  int ends[2];
  char path[32];
  assert_int_equal(pipe(ends), 0);
  snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
  write_text(path, "through");
  close(ends[1]);
  MappedFile file;
  assert_succeeds(file_map_descriptor(ends[0], "pipe", &file));
  assert_true(file.size == strlen("through") && file_starts_with(&file, "through"));
  file_unmap(&file);
  close(ends[0]);
}

TEST(a_descriptor_is_appended_to) {
  write_text("log", "first ");
  int descriptor = open("log", O_WRONLY | O_APPEND);
  REQUIRE(descriptor >= 0, "cannot open the log");
  char path[32];
  snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
  write_text(path, "second");
  close(descriptor);
  assert_holds("log", "first second");
}

TEST(a_discarded_output_changes_nothing) {
  write_text("out", "old");
  OutputFile *output;
  assert_succeeds(output_file_open("out", &output));
  assert_succeeds(output_file_write(output, "new", 3));
  output_file_discard(output);
  assert_holds("out", "old");
  assert_int_equal(files_here(), 1);
}

TEST(another_program_may_replace_the_temporary) {
  write_text("out", "old");
  chmod("out", 0600);
  OutputFile *output;
  assert_succeeds(output_file_open("out", &output));
  write_text("linked", "new");
  assert_int_equal(rename("linked", output_file_temporary_path(output)), 0);
  assert_holds("out", "old");
  assert_succeeds(output_file_commit(output));
  assert_holds("out", "new");
  struct stat status;
  assert_true(stat("out", &status) == 0 && (status.st_mode & 0777) == 0600);
  assert_int_equal(files_here(), 1);
}

TEST(links_are_followed) {
  assert_succeeds(directory_create("a/b/"));
  assert_int_equal(symlink("b/real", "a/link"), 0);
  write_text("a/link", "created");
  assert_holds("a/b/real", "created");
  write_text("a/link", "replaced");
  assert_holds("a/b/real", "replaced");
  assert_int_equal(symlink("loop", "loop"), 0);
  assert_fails(file_write("loop", "x", 1), "symbolic links");
}

TEST(impossible_destinations_are_explained) {
  assert_fails(file_write(".", "x", 1), "Is a directory");
  assert_fails(file_write("absent/out", "x", 1), "'absent/out': No such file");
  write_text("file", "x");
  assert_fails(directory_create("file/below"), "Not a directory");
}

TEST(running_out_of_room_keeps_the_old_file) {
  write_text("out", "old");
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
  NpucError *error = file_write("out", "too long", 8);
  setrlimit(RLIMIT_FSIZE, &before);
  assert_fails(error, "cannot write 'out'");
  assert_holds("out", "old");
  assert_int_equal(files_here(), 1);
}

static void open_both(OutputFile *outputs[2], const char *second_text) {
  assert_succeeds(output_file_open("first", &outputs[0]));
  assert_succeeds(output_file_open("second", &outputs[1]));
  assert_succeeds(output_file_write(outputs[0], "new", 3));
  npuc_error_free(output_file_write(outputs[1], second_text, strlen(second_text)));
}

TEST(outputs_that_belong_together_fail_together) {
  write_text("first", "old");
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
  OutputFile *outputs[2];
  open_both(outputs, "too long");
  setrlimit(RLIMIT_FSIZE, &before);
  assert_fails(output_files_commit(outputs, 2), "cannot write 'second'");
  assert_holds("first", "old");
  assert_int_equal(files_here(), 1);
}

static void *interrupt_this_thread(void *unused) {
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, NULL);
  raise(SIGINT);
  return unused;
}

TEST(a_signal_in_any_thread_waits_for_the_outputs) {
  pid_t child = fork();
  if (child == 0) {
    signal(SIGINT, SIG_DFL);
    signals_end_tidily();
    OutputFile *outputs[2];
    open_both(outputs, "new");
    pthread_t other;
    pthread_create(&other, NULL, interrupt_this_thread, NULL);
    pthread_join(other, NULL);
    npuc_error_free(output_files_commit(outputs, 2));
    _exit(EXIT_SUCCESS);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
  assert_holds("second", "new");
  assert_int_equal(files_here(), 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_DIRECTORY(unreadable_files_are_explained),
      IN_DIRECTORY(a_pipe_is_written_and_read),
      IN_DIRECTORY(a_descriptor_is_appended_to),
      IN_DIRECTORY(a_discarded_output_changes_nothing),
      IN_DIRECTORY(another_program_may_replace_the_temporary),
      IN_DIRECTORY(links_are_followed),
      IN_DIRECTORY(impossible_destinations_are_explained),
      IN_DIRECTORY(running_out_of_room_keeps_the_old_file),
      IN_DIRECTORY(outputs_that_belong_together_fail_together),
      IN_DIRECTORY(a_signal_in_any_thread_waits_for_the_outputs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
