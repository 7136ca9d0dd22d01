#include "support/cpu.h"

#include "support/parse.h"
#include "support/text.h"

#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#include <unistd.h>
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
  ARM_HWCAP,
  ARM_HWCAP2,
  RISCV_LETTERS,     // bit 0 stands for A
  RISCV_EXTENSIONS,  // from riscv_hwprobe, which Linux has had since 6.4
  RISCV_VECTOR_BITS, // bit n stands for registers of 2^n bits or more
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

// No two architectures share a name.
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
    {"fp-armv8", ARM_HWCAP, 0, 0},
    {"neon", ARM_HWCAP, 1, 0},
    {"crc", ARM_HWCAP, 7, 0},
    {"lse", ARM_HWCAP, 8, 0},
    {"fullfp16", ARM_HWCAP, 10, 0},
    {"rdm", ARM_HWCAP, 12, 0},
    {"jsconv", ARM_HWCAP, 13, 0},
    {"complxnum", ARM_HWCAP, 14, 0},
    {"rcpc", ARM_HWCAP, 15, 0},
    {"sha3", ARM_HWCAP, 17, 0},
    {"dotprod", ARM_HWCAP, 20, 0},
    {"sve", ARM_HWCAP, 22, 0},
    {"fp16fml", ARM_HWCAP, 23, 0},
    {"flagm", ARM_HWCAP, 27, 0},
    {"sve2", ARM_HWCAP2, 1, 0},
    {"sve-bitperm", ARM_HWCAP2, 4, 0},
    {"fptoint", ARM_HWCAP2, 8, 0},
    {"i8mm", ARM_HWCAP2, 13, 0},
    {"bf16", ARM_HWCAP2, 14, 0},
    {"sme", ARM_HWCAP2, 23, 0},
    {"m", RISCV_LETTERS, 'm' - 'a', 0},
    {"a", RISCV_LETTERS, 0, 0},
    {"f", RISCV_LETTERS, 'f' - 'a', 0},
    {"d", RISCV_LETTERS, 'd' - 'a', 0},
    {"c", RISCV_LETTERS, 'c' - 'a', 0},
    {"v", RISCV_LETTERS, 'v' - 'a', 0},
    {"zba", RISCV_EXTENSIONS, 3, 0},
    {"zbb", RISCV_EXTENSIONS, 4, 0},
    {"zbs", RISCV_EXTENSIONS, 5, 0},
    {"zbc", RISCV_EXTENSIONS, 7, 0},
    {"zbkb", RISCV_EXTENSIONS, 8, 0},
    {"zvbb", RISCV_EXTENSIONS, 17, 0},
    {"zvkb", RISCV_EXTENSIONS, 19, 0},
    {"zfh", RISCV_EXTENSIONS, 27, 0},
    {"zfhmin", RISCV_EXTENSIONS, 28, 0},
    {"zvfh", RISCV_EXTENSIONS, 30, 0},
    {"zvfhmin", RISCV_EXTENSIONS, 31, 0},
    {"zfa", RISCV_EXTENSIONS, 32, 0},
    {"zicond", RISCV_EXTENSIONS, 35, 0},
    {"zcb", RISCV_EXTENSIONS, 44, 0},
    {"zvl256b", RISCV_VECTOR_BITS, 8, 0},
    {"zvl512b", RISCV_VECTOR_BITS, 9, 0},
    {"zvl1024b", RISCV_VECTOR_BITS, 10, 0},
    {"zvl2048b", RISCV_VECTOR_BITS, 11, 0},
};

// Leaves a word 0 when the CPU lacks its leaf, or is of another architecture.
#ifdef __x86_64__
static void read_words(uint64_t words[WORD_COUNT]) {
  unsigned read[WORD_COUNT] = {0}, last_subleaf = 0, eax, ebx, ecx, edx;
  __get_cpuid(1, &eax, &ebx, &read[LEAF_1_ECX], &read[LEAF_1_EDX]);
  __get_cpuid_count(7, 0, &last_subleaf, &read[LEAF_7_EBX], &read[LEAF_7_ECX], &read[LEAF_7_EDX]);
  if (last_subleaf >= 1)
    __get_cpuid_count(7, 1, &read[LEAF_7_1_EAX], &ebx, &ecx, &read[LEAF_7_1_EDX]);
  if (((read[LEAF_7_1_EDX] >> AVX10_BIT) & 1) && __get_cpuid_count(0x24, 0, &eax, &ebx, &ecx, &edx))
    for (unsigned version = 1; version <= (ebx & 0xFF) && version < 32; version++)
      read[AVX10_VERSIONS] |= 1U << version;
  __get_cpuid(0x80000001, &eax, &ebx, &read[EXTENDED_1_ECX], &edx);
  if ((read[LEAF_1_ECX] >> OSXSAVE_BIT) & 1)
    __asm__ volatile("xgetbv" : "=a"(read[SAVED_STATE]), "=d"(edx) : "c"(0));
  for (int i = 0; i < WORD_COUNT; i++)
    words[i] = read[i];
}
#elif defined(__aarch64__)
static void read_words(uint64_t words[WORD_COUNT]) {
  words[ARM_HWCAP] = getauxval(AT_HWCAP);
  words[ARM_HWCAP2] = getauxval(AT_HWCAP2);
}
#else
static void read_words(uint64_t words[WORD_COUNT]) {
  // The C library's headers may be older than the call.
  enum { SYSTEM_CALL_HWPROBE = 258, KEY_EXTENSIONS = 4 };
  struct {
    int64_t key;
    uint64_t value;
  } probe = {KEY_EXTENSIONS, 0};
  if (syscall(SYSTEM_CALL_HWPROBE, &probe, 1L, 0L, NULL, 0L) == 0)
    words[RISCV_EXTENSIONS] = probe.value;
  words[RISCV_LETTERS] = getauxval(AT_HWCAP);
  if ((words[RISCV_LETTERS] >> ('v' - 'a')) & 1) {
    uint64_t bytes;
    __asm__ volatile("csrr %0, vlenb" : "=r"(bytes));
    words[RISCV_VECTOR_BITS] = (bytes * 8 * 2) - 1;
  }
}
#endif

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
  uint64_t words[WORD_COUNT] = {0};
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
