// Errors. A function that can fail returns NULL on success, or an error that the caller frees.
#ifndef NPUC_ERROR_H
#define NPUC_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define NPUC_MUST_USE __attribute__((warn_unused_result))
#else
#define NPUC_MUST_USE
#endif

typedef struct NpucError NpucError;

// The cause, in one or more lines without a final newline. It lives as long as the error.
const char *npuc_error_message(const NpucError *error);

// Accepts NULL.
void npuc_error_free(NpucError *error);

#ifdef __cplusplus
}
#endif

#endif
