#include "npuc/version.h"

const char *npuc_version(void) { return NPUC_VERSION; }
