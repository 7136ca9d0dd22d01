// What a server tells its clients of its machine.
#include "rpc/server/server.h"

#include "support/cpu.h"
#include "support/file.h"

#include <string.h>

#if defined(__x86_64__)
static const char architecture[] = "x86_64";
#elif defined(__aarch64__)
static const char architecture[] = "aarch64";
#else
static const char architecture[] = "riscv64";
#endif

static const char *processor_name(Arena *arena) {
  static const char *const keys[] = {"\nmodel name", "\nModel", "\nuarch"};
  MappedFile file;
  npuc_error_free(file_map("/proc/cpuinfo", &file));
  const char *text = arena_string(arena, (const char *)file.bytes, file.size);
  file_unmap(&file);
  for (int i = 0; i < COUNT_OF(keys); i++) {
    const char *line = strstr(text, keys[i]);
    if (!line)
      continue;
    line += strlen(keys[i]);
    line += strspn(line, "\t: ");
    return arena_string(arena, line, strcspn(line, "\n"));
  }
  return "";
}

RpcDevice rpc_describe_device(Arena *arena) {
  Text features = {.arena = arena};
  for (int i = 0; cpu_known_feature(i); i++)
    if (!cpu_missing_features(arena, cpu_known_feature(i)))
      text_printf(&features, "%s%s", features.length ? "," : "", cpu_known_feature(i));
  bool emulated = cpu_emulator() != NULL;
  // An emulator shows its host's processor.
  return (RpcDevice){.release = NPUC_VERSION,
                     .architecture = architecture,
                     .processor = emulated ? "" : processor_name(arena),
                     .features = text_string(&features),
                     .cores = (size_t)cpu_usable_cores(),
                     .is_emulated = emulated};
}
