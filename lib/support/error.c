#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct NpucError {
  const char *message;
};

static const NpucError out_of_memory = {"out of memory"};

static NpucError *error_from(const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(NULL, 0, format, again);
  va_end(again);
  NpucError *error = length < 0 ? NULL : malloc(sizeof *error + (size_t)length + 1);
  if (!error)
    return (NpucError *)&out_of_memory;
  char *message = (char *)(error + 1);
  vsnprintf(message, (size_t)length + 1, format, arguments);
  error->message = message;
  return error;
}

NpucError *error_new(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  NpucError *error = error_from(format, arguments);
  va_end(arguments);
  return error;
}

NpucError *error_wrap(NpucError *cause, const char *format, ...) {
  if (!cause)
    return NULL;
  va_list arguments;
  va_start(arguments, format);
  NpucError *context = error_from(format, arguments);
  va_end(arguments);
  NpucError *error = error_new("%s: %s", context->message, cause->message);
  npuc_error_free(context);
  npuc_error_free(cause);
  return error;
}

const char *npuc_error_message(const NpucError *error) { return error->message; }

void npuc_error_free(NpucError *error) {
  if (error != &out_of_memory)
    free(error);
}
