// An OpenCL driver that runs nothing. The runtime finds it in the test's own program.
//
// Its first platform has a CPU, its second is broken, and its third has a GPU.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FAKE_LAUNCH_NS = 1000, FAKE_MOST_LAUNCHES = 16 };

typedef struct {
  // What it is to do.
  int failing_call; // counted from 1; 0 for none
  int32_t failure;
  bool has_no_gpu, rounds_correctly, rejects_source;
  size_t threads, kernel_threads;
  uint64_t shared_bytes, memory_bytes, largest_buffer_bytes;

  // What it has seen. Releases, which cannot fail, are no calls.
  int calls, objects, builds, writes, arguments_set, launches;
  const char *failed; // the function's name
  bool is_busy;       // something was enqueued since the last clFinish
  size_t uploaded_bytes;
  char options[128];
  int64_t last_arguments[FAKE_MOST_LAUNCHES]; // the latest one set before each launch
} FakeOpenCl;

extern FakeOpenCl fake;

void fake_opencl_reset(void);
