// The release. See docs/compatibility.md.
#ifndef NPUC_VERSION_H
#define NPUC_VERSION_H

#ifdef __cplusplus
extern "C" {
#endif

// Of these headers.
#define NPUC_VERSION_MAJOR 0
#define NPUC_VERSION_MINOR 1
#define NPUC_VERSION_PATCH 0

// Of the library that the program runs with, as "MAJOR.MINOR.PATCH". Both libraries have it.
const char *npuc_version(void);

#ifdef __cplusplus
}
#endif

#endif
