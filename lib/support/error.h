// Making the errors of npuc/error.h.
#pragma once

#include "npuc/error.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Never NULL: without memory it returns a shared "out of memory" error.
NPUC_MUST_USE NpucError *error_new(const char *format, ...) PRINTF_LIKE(1)
    __attribute__((returns_nonnull));

// Consumes `cause` and returns "<context>: <cause>". A NULL cause stays NULL.
NPUC_MUST_USE NpucError *error_wrap(NpucError *cause, const char *format, ...) PRINTF_LIKE(2);
