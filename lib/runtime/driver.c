#include "runtime/driver.h"

#include "runtime/user_library.h"
#include "support/arena.h"

#include <dlfcn.h>
#include <inttypes.h>

NpucError *driver_check(const NpucDriver *driver) {
  if (driver->version != NPUC_DRIVER_VERSION)
    return error_new("the driver has version %" PRIu32 ", and this runtime takes version %d; build "
                     "it against this release's npuc/driver.h",
                     driver->version, NPUC_DRIVER_VERSION);
  const struct {
    const char *name;
    bool is_set;
  } members[] = {
      {"name", driver->name != NULL},         {"open", driver->open != NULL},
      {"close", driver->close != NULL},       {"allocate", driver->allocate != NULL},
      {"release", driver->release != NULL},   {"copy_in", driver->copy_in != NULL},
      {"copy_out", driver->copy_out != NULL}, {"submit", driver->submit != NULL},
      {"wait", driver->wait != NULL},         {"counters", driver->counters != NULL},
  };
  for (int i = 0; i < COUNT_OF(members); i++)
    if (!members[i].is_set)
      return error_new("the driver's table lacks '%s'", members[i].name);
  return NULL;
}

static NpucError *read_table(void *library, const NpucDriver **driver) {
  const NpucDriver *(*entry)(void) =
      (const NpucDriver *(*)(void))dlsym(library, "npuc_driver_entry");
  if (!entry)
    return error_new("it does not export the function npuc_driver_entry; see npuc/driver.h");
  const NpucDriver *table = entry();
  NpucError *error = table ? driver_check(table) : error_new("its npuc_driver_entry returned NULL");
  *driver = error ? NULL : table;
  return error;
}

NpucError *npuc_driver_load(const char *path, const NpucDriver **driver) {
  *driver = NULL;
  if (!path)
    return error_new("the driver's path is NULL");
  void *library;
  NpucError *error = user_library_open(path, RTLD_NODELETE, &library);
  if (!error) {
    error = read_table(library, driver);
    dlclose(library);
  }
  return error_wrap(error, "cannot load the driver '%s'", path);
}
