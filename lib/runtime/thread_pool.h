// The threads of one instance. One thread at a time may call these functions.
#pragma once

#include "runtime/artifact_format.h"
#include "support/error.h"

#include <stdbool.h>
#include <stddef.h>

// Keeps workers awake between runs that follow each other.
enum { THREAD_POOL_GRACE_NANOSECONDS = 500000 };

typedef struct ThreadPool ThreadPool;

// The calling thread is the first of `threads`.
NPUC_MUST_USE NpucError *thread_pool_create(size_t threads, ThreadPool **pool);

// From the next loop on, thread i gets `scratch + i * stride`. At first that is NULL.
void thread_pool_set_scratch(ThreadPool *pool, char *scratch, size_t stride);

// Accepts NULL.
void thread_pool_destroy(ThreadPool *pool);

// Idle workers spin while the pool is active, and soon sleep when it is not.
void thread_pool_set_active(ThreadPool *pool, bool active);

// What kernels call. The pool must be active.
const ArtifactHost *thread_pool_host(const ThreadPool *pool);
