#include "support/cpu.h"

#include "support/file.h"
#include "support/integer.h"
#include "support/parse.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

enum { MAX_MASK_CPUS = 1 << 20 };

static int affinity_cores(void) {
  for (int cpus = CPU_SETSIZE; cpus <= MAX_MASK_CPUS; cpus *= 2) {
    cpu_set_t *mask = CPU_ALLOC(cpus);
    if (!mask)
      break;
    size_t size = CPU_ALLOC_SIZE(cpus);
    int count = sched_getaffinity(0, size, mask) == 0 ? CPU_COUNT_S(size, mask) : 0;
    bool mask_too_small = !count && errno == EINVAL;
    CPU_FREE(mask);
    if (count)
      return count;
    if (!mask_too_small)
      break;
  }
  return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

// Empty when the file cannot be read.
static const char *read_text(Arena *arena, const char *directory, const char *name) {
  MappedFile file;
  npuc_error_free(file_map(arena_printf(arena, "%s/%s", directory, name), &file));
  const char *text = arena_string(arena, (const char *)file.bytes, file.size);
  file_unmap(&file);
  return text;
}

static int64_t quota_cores(Arena *arena, const char *directory, bool unified) {
  const char *quota_text = read_text(arena, directory, unified ? "cpu.max" : "cpu.cfs_quota_us");
  const char *period_text =
      unified ? strchr(quota_text, ' ') : read_text(arena, directory, "cpu.cfs_period_us");
  if (!period_text)
    return INT_MAX;
  period_text += strspn(period_text, " ");
  int64_t quota, period;
  if (!parse_integer_bytes(quota_text, strcspn(quota_text, " \n"), &quota) || quota <= 0 ||
      !parse_integer_bytes(period_text, strcspn(period_text, "\n"), &period) || period <= 0)
    return INT_MAX;
  return ceil_div(quota, period);
}

static bool controls_cpu(const char *controllers) {
  const char *name;
  size_t length;
  while (parse_list_item(&controllers, &name, &length))
    if (length == strlen("cpu") && memcmp(name, "cpu", length) == 0)
      return true;
  return false;
}

// A line is "ID:CONTROLLERS:PATH", without controllers in version 2.
static int64_t hierarchy_cores(Arena *arena, const char *root, char *line) {
  strsep(&line, ":");
  const char *controllers = strsep(&line, ":");
  if (!line || (*controllers && !controls_cpu(controllers)))
    return INT_MAX;
  // Each ancestor's quota applies too, and a container may see its own group as the root.
  int64_t cores = INT_MAX;
  for (;;) {
    const char *directory = arena_printf(arena, "%s/%s%s", root, controllers, line);
    cores = min_i64(cores, quota_cores(arena, directory, !*controllers));
    char *slash = strrchr(line, '/');
    if (!slash)
      return cores;
    *slash = 0;
  }
}

int cpu_cgroup_cores(const char *root, const char *membership) {
  Arena arena = {0};
  int64_t cores = INT_MAX;
  for (char *rest = arena_string(&arena, membership, strlen(membership)); rest;)
    cores = min_i64(cores, hierarchy_cores(&arena, root, strsep(&rest, "\n")));
  arena_free(&arena);
  return (int)cores;
}

int cpu_usable_cores(void) {
  Arena arena = {0};
  int quota = cpu_cgroup_cores("/sys/fs/cgroup", read_text(&arena, "/proc/self", "cgroup"));
  arena_free(&arena);
  return (int)max_i64(1, min_i64(affinity_cores(), quota));
}
