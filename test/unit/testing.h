// What the unit tests share.
#pragma once

#include "support/arena.h"
#include "support/file.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

// cmocka does not declare that a failure never returns.
#define REQUIRE(condition, ...)                                                                    \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fail_msg(__VA_ARGS__);                                                                       \
      abort();                                                                                     \
    }                                                                                              \
  } while (0)

static inline void assert_succeeds(NpucError *error) {
  REQUIRE(!error, "unexpected error: %s", npuc_error_message(error));
}

static inline void assert_contains(const char *text, const char *part) {
  REQUIRE(text && strstr(text, part), "expected \"%s\" in \"%s\"", part, text ? text : "NULL");
}

static inline void assert_fails(NpucError *error, const char *part) {
  REQUIRE(error, "expected an error with \"%s\"", part);
  assert_contains(npuc_error_message(error), part);
  npuc_error_free(error);
}

static inline void write_text(const char *path, const char *text) {
  assert_succeeds(file_write(path, text, strlen(text)));
}

static inline int enter_new_directory(void **state) {
  *state = strdup(P_tmpdir "/npuc-test-XXXXXX");
  return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

static inline int remove_directory(void **state) {
  int result = chdir("/") | nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(*state);
  return result;
}

#define TEST(name) static void name(__attribute__((unused)) void **state)

// A test that works in an empty directory of its own.
#define IN_DIRECTORY(name)                                                                         \
  cmocka_unit_test_setup_teardown(name, enter_new_directory, remove_directory)
