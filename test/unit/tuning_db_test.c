#include "tuning_db/tuning_db.h"

#include "support/text.h"
#include "testing.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define SAMPLE SOURCE_DIR "/tuning/version_1.jsonl"
#define START "{\"format\":\"npuc-tuning\",\"version\":"
#define KEYS                                                                                       \
  "1,\"kernel\":\"k\",\"target\":\"t\",\"threads\":1,\"status\":\"trial\",\"unit\":\"ns\""
#define RECORD(cost) START KEYS ",\"script\":\"\",\"cost\":" cost "}"
#define MARK "\xEF\xBB\xBF"

static const char *read_text(Arena *arena, const char *path) {
  MappedFile file;
  assert_succeeds(file_map(path, &file));
  const char *text = arena_string(arena, (const char *)file.bytes, file.size);
  file_unmap(&file);
  return text;
}

static TuningDb read_db(Arena *arena, const char *path) {
  TuningDb db;
  assert_succeeds(tuning_db_read(arena, path, &db));
  return db;
}

static TuningDb db_of(Arena *arena, const char *text) {
  write_text("db", text);
  return read_db(arena, "db");
}

static const char *costs_of(Arena *arena, TuningRecords records) {
  Text text = {.arena = arena};
  for (int i = 0; i < records.count; i++)
    text_printf(&text, "%s%g", i ? " " : "", records.items[i].cost);
  return text_string(&text);
}

static TuningRecord trial(double cost) {
  return (TuningRecord){.kernel = "k", .target = "t", .threads = 1, .cost = cost, .script = ""};
}

TEST(version_1_is_read_and_written_as_ever) {
  Arena arena = {0};
  TuningDb db = read_db(&arena, SAMPLE);
  assert_int_equal(db.warnings.count, 0);
  assert_string_equal(costs_of(&arena, db.records), "2000 0 1250.5 5e+09");
  assert_string_equal(db.records.items[1].failure, "timed out");
  assert_int_equal(db.records.items[3].unit, TUNING_CYCLES);
  assert_int_equal(db.records.items[3].status, TUNING_REJECTED);
  TuningRecords winners =
      tuning_db_winners(&arena, &db, "5d1c0e7a9b3f2468", "x86-64-v3-0f1e2d3c4b5a6978", 2);
  assert_int_equal(winners.count, 1);
  assert_int_equal(winners.items[0].line, 3);
  assert_string_equal(winners.items[0].decisions.items[0].name, "rows");
  assert_int_equal(winners.items[0].decisions.items[0].value, 6);
  assert_contains(winners.items[0].script, "stage \"C\"\n");
  assert_succeeds(tuning_db_append("copy", db.records.items, db.records.count));
  assert_string_equal(read_text(&arena, "copy"), read_text(&arena, SAMPLE));
  arena_free(&arena);
}

TEST(editors_and_cat_do_no_harm) {
  static const char *const texts[] = {
      MARK RECORD("1") "\r\n\r\n  \t\r\n" RECORD("2") "\r\n", RECORD("1") "\r" RECORD("2"),
      RECORD("1") MARK RECORD("2"),
      RECORD("1") "\n{\n  \"cost\": 2.0, \"failure\": null, \"script\": \"\",\n  \"x\": "
                  "123456789012345678901234567890,\n  \"version\": " KEYS
                  ",\n  \"format\": \"npuc-tuning\"\n}\n"};
  Arena arena = {0};
  for (int i = 0; i < COUNT_OF(texts); i++) {
    TuningDb db = db_of(&arena, texts[i]);
    assert_string_equal(costs_of(&arena, db.records), "1 2");
    assert_int_equal(db.warnings.count, 0);
  }
  assert_int_equal(db_of(&arena, "").records.count, 0);
  assert_int_equal(db_of(&arena, MARK "\n").records.count, 0);
  arena_free(&arena);
}

TEST(a_record_torn_anywhere_costs_only_itself) {
  Arena arena = {0};
  const char *whole = read_text(&arena, SAMPLE);
  for (int length = 1; whole[length] != '\n'; length++) {
    TuningDb db = db_of(&arena, arena_printf(&arena, RECORD("1") "\n%.*s", length, whole));
    assert_int_equal(db.warnings.count, 1);
    assert_contains(db.warnings.items[0], "db:2: skipped a torn record");
    TuningRecord next = trial(2);
    assert_succeeds(tuning_db_append("db", &next, 1));
    db = read_db(&arena, "db");
    assert_string_equal(costs_of(&arena, db.records), "1 2");
    assert_int_equal(db.records.items[1].line, 3);
    db = db_of(&arena, arena_printf(&arena, "%.*s" RECORD("3") "\n", length, whole));
    assert_string_equal(costs_of(&arena, db.records), "3");
    assert_int_equal(db_of(&arena, arena_printf(&arena, "%.*s", length, whole)).warnings.count, 1);
  }
  arena_free(&arena);
}

TEST(an_append_that_fails_is_undone) {
  static const char before[] = RECORD("1") "\n";
  Arena arena = {0};
  write_text("db", before);
  TuningRecord records[] = {trial(2), trial(3)};
  records[1].script = arena_printf(&arena, "%9000d", 0);
  struct rlimit usual;
  assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
  signal(SIGXFSZ, SIG_IGN);
  // There is room for the first and a part of the second.
  assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2000, usual.rlim_max}), 0);
  NpucError *error = tuning_db_append("db", records, COUNT_OF(records));
  assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
  assert_fails(error, "cannot write 'db'");
  assert_string_equal(read_text(&arena, "db"), before);
  assert_succeeds(tuning_db_append("db", records, COUNT_OF(records)));
  assert_string_equal(costs_of(&arena, read_db(&arena, "db").records), "1 2 3");
  arena_free(&arena);
}

TEST(unusable_records_are_named) {
  Arena arena = {0};
  TuningDb db = db_of(&arena, START "2}\n" RECORD("-1") "\n" START KEYS "}\n" RECORD("4"));
  assert_string_equal(costs_of(&arena, db.records), "4");
  assert_int_equal(db.warnings.count, 3);
  assert_contains(db.warnings.items[0], "db:1: skipped a record that has version 2");
  assert_contains(db.warnings.items[1], "db:2: skipped a record that needs a number");
  assert_contains(db.warnings.items[2], "a string as its 'script'");
  arena_free(&arena);
}

TEST(other_files_are_refused_and_left_alone) {
  static const char *const texts[] = {"\x08\x07\x12\x07pytorch", "{\n  \"version\": 1\n}\n",
                                      "{\"version\":1,\"kernel\":\"k\"}\n", "\xFF\xFE{",
                                      "# Notes\nSuch as:\n" RECORD("1") "\n"};
  Arena arena = {0};
  TuningDb db;
  TuningMerge merge;
  for (int i = 0; i < COUNT_OF(texts); i++) {
    write_text("other", texts[i]);
    assert_fails(tuning_db_open(&arena, "other", &db), "a tuning database");
    assert_fails(tuning_db_merge(&arena, (const char *[]){SAMPLE}, 1, "other", &merge), "'other'");
    assert_fails(tuning_db_merge(&arena, (const char *[]){"other"}, 1, "new", &merge), "'other'");
    assert_string_equal(read_text(&arena, "other"), texts[i]);
  }
  assert_fails(tuning_db_merge(&arena, (const char *[]){"absent"}, 1, "new", &merge), "'absent'");
  assert_int_not_equal(access("new", F_OK), 0);
  assert_fails(tuning_db_read(&arena, ".", &db), "directory");
  assert_fails(tuning_db_open(&arena, ".", &db), "regular file");
  arena_free(&arena);
}

TEST(merging_keeps_all_but_duplicates_and_torn_lines) {
  Arena arena = {0};
  write_text("a", MARK RECORD("1,\"note\":[0.10,{}]") "\r\n" START "9,\"new\":true}\n" START);
  write_text("b", RECORD("2") "\n" START KEYS ", \"cost\":3,\n\"script\":\"\"}");
  write_text("out", RECORD("3") "\n" RECORD("4") "\n" RECORD("2.0"));
  TuningMerge merge;
  assert_succeeds(tuning_db_merge(&arena, (const char *[]){"a", "b", "out"}, 3, "out", &merge));
  assert_string_equal(read_text(&arena, "out"),
                      RECORD("1,\"note\":[0.10,{}]") "\n" START "9,\"new\":true}\n" RECORD(
                          "2") "\n" START KEYS ", \"cost\":3, \"script\":\"\"}\n" RECORD("4") "\n");
  assert_int_equal(merge.records, 5);
  assert_int_equal(merge.duplicates, 2);
  assert_int_equal(merge.warnings.count, 2);
  arena_free(&arena);
}

TEST(no_append_is_lost_among_writers_and_merges) {
  enum { WRITERS = 3, EACH = 40 };
  Arena arena = {0};
  for (int writer = 0; writer < WRITERS; writer++) {
    if (fork() != 0)
      continue;
    for (int i = 1; i <= EACH; i++) {
      TuningRecord record = trial((writer * EACH) + i);
      record.script = arena_printf(&arena, "%9000d", i);
      TuningMerge merge;
      if (tuning_db_append("db", &record, 1) ||
          (i % 8 == writer && tuning_db_merge(&arena, NULL, 0, "db", &merge)))
        _exit(1);
    }
    _exit(0);
  }
  for (int status; wait(&status) > 0;)
    assert_int_equal(status, 0);
  TuningDb db = read_db(&arena, "db");
  assert_int_equal(db.warnings.count, 0);
  assert_int_equal(tuning_db_task(&arena, &db, "k", "t", 1).count, WRITERS * EACH);
  assert_int_equal(tuning_db_task(&arena, &db, "k", "t", 2).count, 0);
  arena_free(&arena);
}

TEST(the_latest_verdict_on_a_script_counts_in_any_order) {
  static const struct {
    const char *script;
    TuningStatus status;
    int threads, cost, time;
  } rows[] = {{"a", TUNING_WINNER, 2, 10, 1},   {"a", TUNING_REJECTED, 2, 99, 2},
              {"b", TUNING_REJECTED, 2, 98, 1}, {"b", TUNING_WINNER, 2, 70, 2},
              {"c", TUNING_WINNER, 2, 20, 1},   {"c", TUNING_WINNER, 2, 60, 3},
              {"d", TUNING_TRIAL, 2, 5, 4},     {"a", TUNING_WINNER, 8, 80, 1}};
  Arena arena = {0};
  for (int backwards = 0; backwards < 2; backwards++) {
    TuningDb db = {0};
    for (int i = 0; i < COUNT_OF(rows); i++) {
      int at = backwards ? COUNT_OF(rows) - 1 - i : i;
      TuningRecord record = trial(rows[at].cost);
      record.script = rows[at].script;
      record.status = rows[at].status;
      record.threads = rows[at].threads;
      record.unix_time = rows[at].time;
      record.default_cost = 100;
      VEC_PUSH(&arena, &db.records, record);
    }
    assert_string_equal(costs_of(&arena, tuning_db_winners(&arena, &db, "k", "t", 3)), "60 70 80");
    assert_string_equal(costs_of(&arena, tuning_db_winners(&arena, &db, "k", "t", 0)), "80 60 70");
    assert_int_equal(tuning_db_winners(&arena, &db, "k", "other", 2).count, 0);
  }
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_DIRECTORY(version_1_is_read_and_written_as_ever),
      IN_DIRECTORY(editors_and_cat_do_no_harm),
      IN_DIRECTORY(a_record_torn_anywhere_costs_only_itself),
      IN_DIRECTORY(an_append_that_fails_is_undone),
      IN_DIRECTORY(unusable_records_are_named),
      IN_DIRECTORY(other_files_are_refused_and_left_alone),
      IN_DIRECTORY(merging_keeps_all_but_duplicates_and_torn_lines),
      IN_DIRECTORY(no_append_is_lost_among_writers_and_merges),
      cmocka_unit_test(the_latest_verdict_on_a_script_counts_in_any_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
