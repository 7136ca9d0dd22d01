#include "driver/output.h"

#include "ir/stored.h"
#include "support/spared_files.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_is_standard(const char *path) { return strcmp(path, "-") == 0; }

bool output_is_stream(const char *path) {
  struct stat status;
  return output_is_standard(path) || path_names_descriptor(path) ||
         (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

NpucError *output_open(const char *path, Output *output) {
  *output = (Output){0};
  if (output_is_standard(path))
    return NULL;
  NpucError *error = file_spare(path);
  return error ? error : output_file_open(path, &output->file);
}

static void write_through(Output *output, const char *bytes, size_t size) {
  if (output->error)
    return;
  if (output->file) {
    output->error = output_file_write(output->file, bytes, size);
    return;
  }
  int code = descriptor_write(STDOUT_FILENO, bytes, size);
  if (code)
    output->error = error_new("cannot write to standard output: %s", strerror(code));
}

static void flush(Output *output) {
  write_through(output, output->buffer, output->buffered);
  output->buffered = 0;
}

void output_append(MlirStringRef piece, void *data) {
  Output *output = data;
  output->appended += piece.length;
  if (piece.length > OUTPUT_BUFFER_BYTES - output->buffered)
    flush(output);
  if (piece.length > OUTPUT_BUFFER_BYTES) {
    write_through(output, piece.data, piece.length);
  } else if (piece.length) {
    memcpy(output->buffer + output->buffered, piece.data, piece.length);
    output->buffered += piece.length;
  }
}

NpucError *outputs_close(Output *outputs, int count, NpucError *error) {
  Arena arena = {0};
  VEC(OutputFile *) files = {0};
  for (Output *output = outputs; output < outputs + count; output++) {
    if (error) {
      npuc_error_free(output->error);
    } else {
      flush(output);
      error = output->error;
    }
    if (output->file)
      VEC_PUSH(&arena, &files, output->file);
  }
  if (error)
    output_files_discard(files.items, files.count);
  else
    error = output_files_commit(files.items, files.count);
  arena_free(&arena);
  return error;
}

NpucError *output_close(Output *output, NpucError *error) {
  return outputs_close(output, 1, error);
}

NpucError *module_write(MlirOperation module, const char *path) {
  Output output;
  NpucError *error = output_open(path, &output);
  if (error)
    return error;
  module_mark_format(module);
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, true, false);
  mlirOpPrintingFlagsAssumeVerified(flags);
  mlirOperationPrintWithFlags(module, flags, output_append, &output);
  mlirOpPrintingFlagsDestroy(flags);
  return output_close(&output, NULL);
}
