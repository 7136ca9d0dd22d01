// Loading a plugin into the process, once, and adding it to the plugins of a compile.
#include "plugin/registry.h"

#include "passes/registry.h"
#include "runtime/user_library.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// Shared libraries and MLIR's table of passes belong to the process, so this list must too.
static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
static NpucRegistry *process_plugins;

void plugins_lock(void) { pthread_mutex_lock(&process_lock); }

void plugins_unlock(void) { pthread_mutex_unlock(&process_lock); }

// A plugin finds our functions in the global scope. A program that has opened libnpuc.so itself, as
// Python does, has kept them out of it so far.
static void offer_symbols(void) {
  Dl_info self;
  void *handle = dladdr(&process_plugins, &self)
                     ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL)
                     : NULL;
  if (handle)
    dlclose(handle);
}

static NpucError *run_entry(NpucRegistry *registry) {
  const NpucPlugin *(*entry)(void) =
      (const NpucPlugin *(*)(void))dlsym(registry->library, "npuc_plugin_entry");
  if (!entry)
    return error_new("it does not export the function npuc_plugin_entry; see npuc/plugin.h");
  const NpucPlugin *plugin = entry();
  if (!plugin)
    return error_new("its npuc_plugin_entry returned NULL");
  if (plugin->version < 1 || plugin->version > NPUC_PLUGIN_VERSION)
    return error_new("it was built for version %" PRIu32 " of npuc/plugin.h, and this compiler has "
                     "version %d; build it against this compiler's headers",
                     plugin->version, NPUC_PLUGIN_VERSION);
  if (!plugin->register_all)
    return error_new("it has no 'register_all' function");
  NpucError *error = plugin->register_all(registry);
  return !error && registry->problem ? error_new("%s", registry->problem) : error;
}

static NpucError *load(const char *path, const NpucRegistry **loaded) {
  void *library = NULL;
  offer_symbols();
  NpucError *error = user_library_open(path, 0, &library);
  if (error)
    return error;
  for (*loaded = process_plugins; *loaded; *loaded = (*loaded)->next)
    if ((*loaded)->library == library) {
      dlclose(library);
      return NULL;
    }
  Arena own = {0};
  NpucRegistry *registry = ARENA_NEW(&own, NpucRegistry, 1);
  *registry = (NpucRegistry){.arena = own, .library = library, .next = process_plugins};
  error = run_entry(registry);
  if (error) {
    own = registry->arena;
    arena_free(&own);
    dlclose(library);
    return error;
  }
  for (int i = 0; i < registry->passes.count; i++)
    pass_register(&registry->passes.items[i]->def, registry_add_dialects);
  *loaded = process_plugins = registry;
  return NULL;
}

static NpucError *place_passes(Arena *arena, Plugins *plugins, const NpucRegistry *plugin) {
  for (int i = 0; i < plugin->passes.count; i++) {
    Placement placement = {plugin->passes.items[i]->def.name,
                           plugin->passes.items[i]->source.after};
    if (!placement.after)
      continue;
    if (!pipeline_has_pass(plugins->placements, placement.after))
      return error_new("pass '%s' is to run after '%s', which is not in the pipeline; "
                       "docs/reference/passes.md lists the passes that are",
                       placement.pass, placement.after);
    VEC_PUSH(arena, &plugins->placements, placement);
  }
  return NULL;
}

static NpucError *join(Arena *arena, Plugins *plugins, const NpucRegistry *plugin) {
  for (int i = 0; i < plugins->loaded.count; i++)
    if (plugins->loaded.items[i] == plugin)
      return NULL;
  NpucError *error = plugins_add_rows(arena, plugins, plugin);
  if (!error)
    error = place_passes(arena, plugins, plugin);
  if (!error)
    VEC_PUSH(arena, &plugins->loaded, plugin);
  return error;
}

NpucError *plugins_add(Arena *arena, Plugins *plugins, const char *path) {
  registry_add_passes();
  const NpucRegistry *plugin = NULL;
  plugins_lock();
  NpucError *error = load(path, &plugin);
  plugins_unlock();
  if (!error)
    error = join(arena, plugins, plugin);
  return error_wrap(error, "cannot load the plugin '%s'", path);
}
