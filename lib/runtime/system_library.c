#include "runtime/system_library.h"

#include <dlfcn.h>
#include <string.h>

NpucError *system_library_load(const SystemLibrary *library, void *table) {
  void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
  NpucError *absent =
      handle ? NULL
             : error_new("cannot load %s: %s; %s", library->title, dlerror(), library->advice);
  for (int i = 0; i < library->function_count; i++) {
    const char *name = library->functions[i].name;
    void *function = library->may_be_preloaded ? dlsym(RTLD_DEFAULT, name) : NULL;
    if (!function && handle)
      function = dlsym(handle, name);
    if (!function)
      return absent ? absent
                    : error_new("%s is too old: %s has no %s; install one for %s or later",
                                library->title, library->file, name, library->oldest_version);
    memcpy((char *)table + library->functions[i].offset, (const void *)&function, sizeof function);
  }
  npuc_error_free(absent);
  return NULL;
}
