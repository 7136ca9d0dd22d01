// A run allocates nothing, in any thread, directly or through the C library.
#include "testing.h"

#include "npuc/runtime.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>

static atomic_long allocations;

// The linker and the C library choose these names.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*,misc-use-internal-linkage)
void *__real_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset);

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  allocations++;
  return __real_mmap(address, size, protection, flags, file, offset);
}

#ifdef SANITIZER_OWNS_HEAP
// The sanitizer's allocator calls this for every block.
void __sanitizer_malloc_hook(const volatile void *block, size_t size) {
  (void)block, (void)size;
  allocations++;
}
#else
// These replace glibc's functions in the whole process.
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static void *counted(void *block) {
  allocations++;
  return block;
}

void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void *realloc(void *block, size_t size) { return counted(__libc_realloc(block, size)); }
void *memalign(size_t alignment, size_t size) { return counted(__libc_memalign(alignment, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }

int posix_memalign(void **block, size_t alignment, size_t size) {
  *block = memalign(alignment, size);
  return *block ? 0 : ENOMEM;
}
#endif
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*,misc-use-internal-linkage)

static void assert_runs_allocate_nothing(const NpucModel *model, size_t threads, bool profiling) {
  NpucInstance *instance;
  NpucInstanceOptions options = {.struct_size = sizeof options, .threads = threads};
  allocations = 0;
  assert_succeeds(
      npuc_instance_create(npuc_model_find_entry(model, "affine"), &options, &instance));
  assert_true(allocations > 0); // so the counter works
  npuc_instance_set_profiling(instance, profiling);
  float x[6] = {1, 2, 3, 4, 5, 6}, y[6] = {0}, sum[6];
  NpucInput inputs[] = {{0}, {x, sizeof x}};
  NpucOutput outputs[] = {{y, sizeof y}, {sum, sizeof sum}};
  allocations = 0;
  for (int i = 0; i < 20; i++)
    assert_succeeds(npuc_instance_run(instance, inputs, 2, outputs, 2));
  assert_int_equal(allocations, 0);
  assert_true(y[5] == 72);
  npuc_instance_destroy(instance);
}

TEST(a_run_allocates_nothing) {
  NpucModel *model;
  assert_succeeds(npuc_model_load(ARTIFACT_DIR "/sample.so", &model));
  for (size_t threads = 1; threads <= 3; threads++) {
    assert_runs_allocate_nothing(model, threads, false);
    assert_runs_allocate_nothing(model, threads, true);
  }
  npuc_model_unload(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_run_allocates_nothing)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
