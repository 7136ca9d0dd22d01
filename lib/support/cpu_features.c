#include "support/cpu.h"

#include "support/parse.h"
#include "support/text.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

// CPUID can take tens of microseconds in a virtual machine, so each word is read once a query.
typedef enum {
  LEAF_1_ECX,
  LEAF_1_EDX,
  LEAF_7_EBX,
  LEAF_7_ECX,
  LEAF_7_EDX,
  LEAF_7_1_EAX,
  LEAF_7_1_EDX,
  EXTENDED_1_ECX,
  AVX10_VERSIONS, // bit n stands for AVX10.n
  SAVED_STATE,    // XCR0: the registers that the operating system preserves
  WORD_COUNT,
} Word;

enum { STATE_YMM = 0x06, STATE_ZMM = 0xE6, STATE_APX = 1 << 19 };
enum { OSXSAVE_BIT = 27, AVX10_BIT = 19, APX_BIT = 21 };

typedef struct {
  const char *name;
  Word word;
  int bit;
  unsigned state;
} Feature;

static const Feature known_features[] = {
    {"cx8", LEAF_1_EDX, 8, 0},
    {"cmov", LEAF_1_EDX, 15, 0},
    {"mmx", LEAF_1_EDX, 23, 0},
    {"fxsr", LEAF_1_EDX, 24, 0},
    {"sse", LEAF_1_EDX, 25, 0},
    {"sse2", LEAF_1_EDX, 26, 0},
    {"sse3", LEAF_1_ECX, 0, 0},
    {"ssse3", LEAF_1_ECX, 9, 0},
    {"fma", LEAF_1_ECX, 12, STATE_YMM},
    {"cx16", LEAF_1_ECX, 13, 0},
    {"sse4.1", LEAF_1_ECX, 19, 0},
    {"sse4.2", LEAF_1_ECX, 20, 0},
    {"movbe", LEAF_1_ECX, 22, 0},
    {"popcnt", LEAF_1_ECX, 23, 0},
    {"xsave", LEAF_1_ECX, OSXSAVE_BIT, 0},
    {"avx", LEAF_1_ECX, 28, STATE_YMM},
    {"f16c", LEAF_1_ECX, 29, STATE_YMM},
    {"bmi", LEAF_7_EBX, 3, 0},
    {"avx2", LEAF_7_EBX, 5, STATE_YMM},
    {"bmi2", LEAF_7_EBX, 8, 0},
    {"avx512f", LEAF_7_EBX, 16, STATE_ZMM},
    {"avx512dq", LEAF_7_EBX, 17, STATE_ZMM},
    {"avx512ifma", LEAF_7_EBX, 21, STATE_ZMM},
    {"avx512cd", LEAF_7_EBX, 28, STATE_ZMM},
    {"avx512bw", LEAF_7_EBX, 30, STATE_ZMM},
    {"avx512vl", LEAF_7_EBX, 31, STATE_ZMM},
    {"avx512vbmi", LEAF_7_ECX, 1, STATE_ZMM},
    {"avx512vbmi2", LEAF_7_ECX, 6, STATE_ZMM},
    {"gfni", LEAF_7_ECX, 8, 0},
    {"avx512vnni", LEAF_7_ECX, 11, STATE_ZMM},
    {"avx512bitalg", LEAF_7_ECX, 12, STATE_ZMM},
    {"avx512vpopcntdq", LEAF_7_ECX, 14, STATE_ZMM},
    {"avx512fp16", LEAF_7_EDX, 23, STATE_ZMM},
    {"avxvnni", LEAF_7_1_EAX, 4, STATE_YMM},
    {"avx512bf16", LEAF_7_1_EAX, 5, STATE_ZMM},
    {"avxifma", LEAF_7_1_EAX, 23, STATE_YMM},
    {"avxvnniint8", LEAF_7_1_EDX, 4, STATE_YMM},
    {"avxneconvert", LEAF_7_1_EDX, 5, STATE_YMM},
    {"avxvnniint16", LEAF_7_1_EDX, 10, STATE_YMM},
    {"ccmp", LEAF_7_1_EDX, APX_BIT, STATE_APX},
    {"cf", LEAF_7_1_EDX, APX_BIT, STATE_APX},
    {"egpr", LEAF_7_1_EDX, APX_BIT, STATE_APX},
    {"ndd", LEAF_7_1_EDX, APX_BIT, STATE_APX},
    {"nf", LEAF_7_1_EDX, APX_BIT, STATE_APX},
    {"ppx", LEAF_7_1_EDX, APX_BIT, STATE_APX},
    {"push2pop2", LEAF_7_1_EDX, APX_BIT, STATE_APX},
    {"zu", LEAF_7_1_EDX, APX_BIT, STATE_APX},
    {"avx10.1", AVX10_VERSIONS, 1, STATE_ZMM},
    {"avx10.2", AVX10_VERSIONS, 2, STATE_ZMM},
    {"sahf", EXTENDED_1_ECX, 0, 0},
    {"lzcnt", EXTENDED_1_ECX, 5, 0},
    {"sse4a", EXTENDED_1_ECX, 6, 0},
    {"prfchw", EXTENDED_1_ECX, 8, 0},
    {"xop", EXTENDED_1_ECX, 11, STATE_YMM},
    {"fma4", EXTENDED_1_ECX, 16, STATE_YMM},
    {"tbm", EXTENDED_1_ECX, 21, 0},
};

// Leaves a word 0 when the CPU lacks its leaf.
static void read_words(unsigned words[WORD_COUNT]) {
#ifdef __x86_64__
  unsigned last_subleaf = 0, eax, ebx, ecx, edx;
  __get_cpuid(1, &eax, &ebx, &words[LEAF_1_ECX], &words[LEAF_1_EDX]);
  __get_cpuid_count(7, 0, &last_subleaf, &words[LEAF_7_EBX], &words[LEAF_7_ECX],
                    &words[LEAF_7_EDX]);
  if (last_subleaf >= 1)
    __get_cpuid_count(7, 1, &words[LEAF_7_1_EAX], &ebx, &ecx, &words[LEAF_7_1_EDX]);
  if (((words[LEAF_7_1_EDX] >> AVX10_BIT) & 1) &&
      __get_cpuid_count(0x24, 0, &eax, &ebx, &ecx, &edx))
    for (unsigned version = 1; version <= (ebx & 0xFF) && version < 32; version++)
      words[AVX10_VERSIONS] |= 1U << version;
  __get_cpuid(0x80000001, &eax, &ebx, &words[EXTENDED_1_ECX], &edx);
  if ((words[LEAF_1_ECX] >> OSXSAVE_BIT) & 1)
    __asm__ volatile("xgetbv" : "=a"(words[SAVED_STATE]), "=d"(edx) : "c"(0));
#else
  (void)words;
#endif
}

static const Feature *find_feature(const char *name, size_t length) {
  for (int i = 0; i < COUNT_OF(known_features); i++) {
    const Feature *feature = &known_features[i];
    if (strlen(feature->name) == length && memcmp(feature->name, name, length) == 0)
      return feature;
  }
  return NULL;
}

bool cpu_feature_is_known(const char *name, size_t length) { return find_feature(name, length); }

const char *cpu_known_feature(int position) {
  return position < COUNT_OF(known_features) ? known_features[position].name : NULL;
}

const char *cpu_missing_features(Arena *arena, const char *features) {
  unsigned words[WORD_COUNT] = {0};
  read_words(words);
  Text missing = {.arena = arena};
  const char *name;
  size_t length;
  while (parse_list_item(&features, &name, &length)) {
    const Feature *feature = find_feature(name, length);
    if (!feature || !((words[feature->word] >> feature->bit) & 1) ||
        (words[SAVED_STATE] & feature->state) != feature->state)
      text_printf(&missing, "%s%.*s", missing.length ? ", " : "", (int)length, name);
  }
  return missing.bytes;
}
