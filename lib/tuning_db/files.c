// Reading, appending and merging. Writers hold an exclusive lock on the file, and readers a shared
// one, so that none sees half of another's record.
#include "support/file.h"
#include "support/map.h"
#include "tuning_db/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// A file system without locks still has O_APPEND, and a reader skips what that lets through.
static void lock(int descriptor, int operation) {
  while (flock(descriptor, operation) != 0 && errno == EINTR)
    continue;
}

// A child that was forked meanwhile shares the lock, so closing alone might not release it.
static int unlock_and_close(int descriptor) {
  lock(descriptor, LOCK_UN);
  return close(descriptor) == 0 ? 0 : errno;
}

static NpucError *cannot_write(const char *path, const char *cause) {
  return error_new("cannot write '%s': %s", path, cause);
}

static NpucError *open_for_writing(const char *path, int *descriptor) {
  for (;;) {
    struct stat held, named;
    if (stat(path, &named) == 0 && !S_ISREG(named.st_mode))
      return cannot_write(path, "a tuning database must be a regular file");
    *descriptor = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (*descriptor < 0)
      return cannot_write(path, strerror(errno));
    lock(*descriptor, LOCK_EX);
    // A merge may have replaced the file while we waited.
    if (fstat(*descriptor, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
        held.st_ino == named.st_ino)
      return NULL;
    unlock_and_close(*descriptor);
  }
}

static NpucError *scan_path(const TuningScan *scan, const char *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return error_new("cannot read '%s': %s", path, strerror(errno));
  lock(descriptor, LOCK_SH);
  NpucError *error = tuning_scan(scan, descriptor, path);
  unlock_and_close(descriptor);
  return error;
}

typedef struct {
  Arena *arena;
  TuningRecords *records;
  double newest_version;
} Collector;

static void collect_record(void *data, const ScannedRecord *scanned) {
  Collector *collector = data;
  double version = json_number_value(json_object_get(scanned->json, "version"));
  collector->newest_version = fmax(collector->newest_version, version);
  if (scanned->record)
    VEC_PUSH(collector->arena, collector->records, *scanned->record);
}

NpucError *tuning_db_read(Arena *arena, const char *path, TuningDb *db) {
  *db = (TuningDb){0};
  Collector collector = {arena, &db->records, 0};
  NpucError *error =
      scan_path(&(TuningScan){arena, &db->warnings, "skipped", collect_record, &collector}, path);
  if (!error && !db->records.count && collector.newest_version > TUNING_DB_VERSION)
    error = error_new("'%s': the database has format version %g, and this release reads up to "
                      "version %d; use a newer npuc",
                      path, collector.newest_version, TUNING_DB_VERSION);
  if (error)
    *db = (TuningDb){0};
  return error;
}

NpucError *tuning_db_open(Arena *arena, const char *path, TuningDb *db) {
  *db = (TuningDb){0};
  int descriptor = -1;
  NpucError *error = open_for_writing(path, &descriptor);
  if (error)
    return error;
  unlock_and_close(descriptor);
  return tuning_db_read(arena, path, db);
}

static bool ends_within_line(int descriptor) {
  off_t size = lseek(descriptor, 0, SEEK_END);
  char last;
  return size > 0 && pread(descriptor, &last, 1, size - 1) == 1 && last != '\n';
}

static double unix_time_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  int64_t microseconds = ((int64_t)now.tv_sec * 1000000) + (now.tv_nsec / 1000);
  return (double)microseconds / 1e6;
}

NpucError *tuning_db_append(const char *path, const TuningRecord *records, int count) {
  int descriptor = -1;
  NpucError *error = open_for_writing(path, &descriptor);
  if (error)
    return error;
  Arena arena = {0};
  Text text = {.arena = &arena};
  if (ends_within_line(descriptor))
    text_printf(&text, "\n");
  for (int i = 0; i < count; i++) {
    TuningRecord record = records[i];
    if (!record.unix_time)
      record.unix_time = unix_time_now();
    tuning_record_write(&text, &record);
  }
  off_t end = lseek(descriptor, 0, SEEK_END);
  int code = descriptor_write(descriptor, text.bytes, text.length);
  // A full disk leaves no torn record. The lock keeps others from having appended since.
  if (code && end >= 0 && ftruncate(descriptor, end) != 0)
    code = errno;
  int closing = unlock_and_close(descriptor);
  arena_free(&arena);
  return code || closing ? cannot_write(path, strerror(code ? code : closing)) : NULL;
}

typedef struct {
  Text lines;
  Map seen; // by their text with sorted keys
  TuningMerge *merge;
} Merger;

static int append_json(const char *bytes, size_t length, void *text) {
  text_append(text, bytes, length);
  return 0;
}

// So that 2 and 2.0 are the same.
static void make_numbers_real(json_t *record) {
  for (void *item = json_object_iter(record); item; item = json_object_iter_next(record, item))
    if (json_is_integer(json_object_iter_value(item)) &&
        fabs(json_number_value(json_object_iter_value(item))) < 0x1p53)
      json_object_iter_set_new(record, item,
                               json_real(json_number_value(json_object_iter_value(item))));
}

static void merge_record(void *data, const ScannedRecord *scanned) {
  Merger *merger = data;
  Arena scratch = {0};
  Text identity = {.arena = &scratch};
  make_numbers_real(scanned->json);
  if (json_dump_callback(scanned->json, append_json, &identity, JSON_COMPACT | JSON_SORT_KEYS) != 0)
    text_append(&identity, scanned->text, scanned->length);
  if (map_get_bytes(&merger->seen, identity.bytes, identity.length)) {
    merger->merge->duplicates++;
  } else {
    map_put_bytes(merger->lines.arena, &merger->seen, identity.bytes, identity.length, merger);
    size_t start = merger->lines.length;
    text_append(&merger->lines, scanned->text, scanned->length);
    // A record that was indented over several lines becomes one again.
    for (char *at = merger->lines.bytes + start; (at = strpbrk(at, "\r\n"));)
      *at = ' ';
    text_append(&merger->lines, "\n", 1);
    merger->merge->records++;
  }
  arena_free(&scratch);
}

// The lock lasts until the new file stands, so that no append goes to the old one and is lost.
static NpucError *merge_into(const TuningScan *scan, const Merger *merger, const char *output) {
  struct stat status;
  bool is_new = lstat(output, &status) != 0;
  int descriptor = -1;
  NpucError *error = open_for_writing(output, &descriptor);
  if (error)
    return error;
  error = tuning_scan(scan, descriptor, output);
  if (!error)
    error = file_write(output, text_string(&merger->lines), merger->lines.length);
  if (error && is_new && lseek(descriptor, 0, SEEK_END) == 0)
    unlink(output);
  unlock_and_close(descriptor);
  return error;
}

NpucError *tuning_db_merge(Arena *arena, const char *const *inputs, int input_count,
                           const char *output, TuningMerge *merge) {
  *merge = (TuningMerge){0};
  Merger merger = {.lines = {.arena = arena}, .merge = merge};
  TuningScan scan = {arena, &merge->warnings, "copied", merge_record, &merger};
  NpucError *error = NULL;
  for (int i = 0; !error && i < input_count; i++)
    if (!file_is_same(inputs[i], output))
      error = scan_path(&scan, inputs[i]);
  return error ? error : merge_into(&scan, &merger, output);
}
