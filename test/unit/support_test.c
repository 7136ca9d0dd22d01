#include "testing.h"

#include "support/cpu.h"
#include "support/element_type.h"
#include "support/half.h"
#include "support/json.h"
#include "support/parse.h"
#include "support/sized_options.h"

#include <limits.h>
#include <math.h>
#include <sched.h>

TEST(integers_are_parsed_strictly) {
  int64_t value = 0;
  assert_true(parse_integer("-9223372036854775808", &value) && value == INT64_MIN);
  assert_true(parse_integer("9223372036854775807", &value) && value == INT64_MAX);
  assert_true(parse_integer("010", &value) && value == 10);
  const char *refused[] = {"", "-", "+1", " 1", "1 ", "1x", "0x1", "1.0", "9223372036854775808"};
  for (int i = 0; i < COUNT_OF(refused); i++)
    assert_false(parse_integer(refused[i], &value));
}

TEST(any_bytes_give_a_valid_json_string) {
  const char *cases[][2] = {
      {"a\"\\\n\r", "\"a\\\"\\\\\\n\\u000d\""},
      {"\xC3\xA9\xF0\x9F\x99\x82", "\"\xC3\xA9\xF0\x9F\x99\x82\""},
      {"\xC3", "\"\\ufffd\""},                                  // cut short
      {"\xC0\x80", "\"\\ufffd\\ufffd\""},                       // overlong
      {"\xED\xA0\x80", "\"\\ufffd\\ufffd\\ufffd\""},            // a surrogate
      {"\xF4\x90\x80\x80", "\"\\ufffd\\ufffd\\ufffd\\ufffd\""}, // beyond Unicode
  };
  Arena arena = {0};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Text text = {.arena = &arena};
    json_append_string(&text, cases[i][0]);
    assert_string_equal(text_string(&text), cases[i][1]);
  }
  arena_free(&arena);
}

TEST(json_numbers_are_short_and_exact) {
  Arena arena = {0};
  Text text = {.arena = &arena};
  const double numbers[] = {0.1, 0.1 + 0.2, INFINITY, NAN};
  for (int i = 0; i < COUNT_OF(numbers); i++) {
    json_append_number(&text, numbers[i]);
    text_printf(&text, " ");
  }
  assert_string_equal(text_string(&text), "0.1 0.30000000000000004 null null ");
  arena_free(&arena);
}

TEST(element_types_have_gaps) {
  assert_false(element_type_is_valid(-1) || element_type_is_valid(0) || element_type_is_valid(8) ||
               element_type_is_valid(17));
  assert_int_equal(element_type_bytes(NPUC_BFLOAT16), 2);
  assert_string_equal(element_type_name(NPUC_UINT64), "uint64");
}

TEST(features_agree_with_the_c_compiler) {
  Arena arena = {0};
  assert_null(cpu_missing_features(&arena, ""));
  assert_string_equal(cpu_missing_features(&arena, "one,,two"), "one, two");
#ifdef __x86_64__
#define CHECK(name)                                                                                \
  assert_int_equal(!cpu_missing_features(&arena, name), !!__builtin_cpu_supports(name))
  CHECK("sse4.2");
  CHECK("fma");
  CHECK("fma4");
  CHECK("avx2");
  CHECK("bmi2");
  CHECK("avx512f");
  CHECK("avx512vl");
  CHECK("avx512vnni");
#endif
  arena_free(&arena);
}

TEST(the_tightest_cgroup_quota_counts) {
  assert_succeeds(directory_create("outer/inner"));
  write_text("outer/inner/cpu.max", "max 100000\n");
  assert_int_equal(cpu_cgroup_cores(".", "0::/outer/inner\n"), INT_MAX);
  write_text("outer/cpu.max", "250000 100000\n");
  assert_int_equal(cpu_cgroup_cores(".", "0::/outer/inner\n"), 3);

  assert_succeeds(directory_create("cpu,cpuacct"));
  const char *version_1 = "5:cpuset:/a\n4:cpu,cpuacct:/not/visible\n";
  write_text("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write_text("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  assert_int_equal(cpu_cgroup_cores(".", version_1), INT_MAX);
  write_text("cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  assert_int_equal(cpu_cgroup_cores(".", version_1), 2);
}

TEST(the_affinity_mask_limits_the_cores) {
  cpu_set_t all, one;
  assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_int_equal(cpu_usable_cores(), 1);
  assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

TEST(options_of_earlier_and_later_releases_are_read) {
  typedef struct {
    size_t struct_size, first, second;
  } Options;
  struct {
    Options known;
    size_t later;
  } given = {{offsetof(Options, second), 1, 2}, 3};
  Options read;
  assert_succeeds(sized_options_read(&given, &read, sizeof read, "Options"));
  assert_true(read.first == 1 && read.second == 0);
  given.known.struct_size = sizeof given;
  assert_fails(sized_options_read(&given, &read, sizeof read, "Options"), "newer release");
  given.later = 0;
  assert_succeeds(sized_options_read(&given, &read, sizeof read, "Options"));
  assert_true(read.first == 1 && read.second == 2);
  const size_t slips[] = {0, sizeof(void *), sizeof read - 1, SIZE_MAX - 7};
  for (int i = 0; i < COUNT_OF(slips); i++) {
    given.known.struct_size = slips[i];
    assert_fails(sized_options_read(&given, &read, sizeof read, "Options"), "sizeof(Options)");
  }
}

TEST(halves_have_the_bits_of_their_standards) {
  assert_int_equal(half_encode(1, false), 0x3C00);
  assert_int_equal(half_encode(-65504, false), 0xFBFF);
  assert_int_equal(half_encode(65520, false), 0x7C00);
  assert_int_equal(half_encode(0x1p-24, false), 0x0001);
  assert_int_equal(half_encode(-1e-300, false), 0x8000);
  assert_int_equal(half_encode(NAN, false), 0x7E00);
  assert_int_equal(half_encode(1, true), 0x3F80);
  assert_int_equal(half_encode(0x1p-133, true), 0x0001);
  assert_int_equal(half_encode(-INFINITY, true), 0xFF80);
  assert_true(isnan(half_decode(0x7C01, false)) && isnan(half_decode(0xFFC0, true)));
  assert_true(half_decode(0xFC00, false) == -INFINITY);
}

TEST(every_half_is_encoded_as_itself_and_ties_go_to_even) {
  for (int is_brain = 0; is_brain < 2; is_brain++)
    for (uint16_t bits = 1; bits < half_encode(INFINITY, is_brain); bits++) {
      double value = half_decode(bits, is_brain);
      double tie = (half_decode(bits - 1, is_brain) + value) / 2;
      assert_int_equal(half_encode(value, is_brain), bits);
      assert_int_equal(half_encode(-value, is_brain), bits | 0x8000);
      assert_int_equal(half_encode(tie, is_brain), bits & ~1);
      assert_int_equal(half_encode(nextafter(tie, INFINITY), is_brain), bits);
      assert_int_equal(half_encode(nextafter(tie, 0), is_brain), bits - 1);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(integers_are_parsed_strictly),
      cmocka_unit_test(any_bytes_give_a_valid_json_string),
      cmocka_unit_test(json_numbers_are_short_and_exact),
      cmocka_unit_test(element_types_have_gaps),
      cmocka_unit_test(options_of_earlier_and_later_releases_are_read),
      cmocka_unit_test(features_agree_with_the_c_compiler),
      IN_DIRECTORY(the_tightest_cgroup_quota_counts),
      cmocka_unit_test(the_affinity_mask_limits_the_cores),
      cmocka_unit_test(halves_have_the_bits_of_their_standards),
      cmocka_unit_test(every_half_is_encoded_as_itself_and_ties_go_to_even),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
