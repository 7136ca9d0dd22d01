#include "schedule/intrinsics/dot_products.h"

#include "bridge/processors.h"

#include <stdio.h>

enum { SUM_BYTES = 4, LONGEST_FEATURE = 32 };

// For each pair of types, the widest comes first.
static const DotProduct dot_products[] = {
    {"x86_avx512_vnni", "avx512vnni", NPUC_UINT8, NPUC_INT8, 16, 4, 1},
    {"x86_avx_vnni", "avxvnni", NPUC_UINT8, NPUC_INT8, 8, 4, 1},
    {"aarch64_sdot", "dotprod", NPUC_INT8, NPUC_INT8, 4, 4, 1},
    {"x86_avx512_madd", "avx512bw", NPUC_INT16, NPUC_INT16, 16, 2, 1},
    {"x86_avx2_madd", "avx2", NPUC_INT16, NPUC_INT16, 8, 2, 1},
    {"x86_sse2_madd", "sse2", NPUC_INT16, NPUC_INT16, 4, 2, 1},
    {"aarch64_smlal", "neon", NPUC_INT16, NPUC_INT16, 4, 2, 2},
    {"x86_avx512_madd_bytes", "avx512bw", NPUC_INT16, NPUC_INT8, 16, 2, 1},
    {"x86_avx2_madd_bytes", "avx2", NPUC_INT16, NPUC_INT8, 8, 2, 1},
    {"x86_sse2_madd_bytes", "sse2", NPUC_INT16, NPUC_INT8, 4, 2, 1},
    {"aarch64_smlal_bytes", "neon", NPUC_INT16, NPUC_INT8, 4, 2, 2},
    {"x86_avx512_bf16", "avx512bf16", NPUC_BFLOAT16, NPUC_BFLOAT16, 16, 2, 1},
};

static bool has_feature(const Target *target, const char *feature) {
  char wanted[LONGEST_FEATURE];
  snprintf(wanted, sizeof wanted, "+%s", feature);
  const char *triple = target->llvm.triple;
  return bridge_knows_feature(triple, feature) &&
         bridge_knows_processor(triple, target->llvm.cpu) &&
         bridge_processor_has(triple, target->llvm.cpu, target->llvm.features, wanted);
}

const DotProduct *dot_product_for(const Target *target, NpucElementType left,
                                  NpucElementType right) {
  for (int i = 0; i < COUNT_OF(dot_products); i++) {
    const DotProduct *dot = &dot_products[i];
    if (dot->left == left && dot->right == right &&
        dot->lanes * SUM_BYTES <= target->vector.bytes && has_feature(target, dot->feature))
      return dot;
  }
  return NULL;
}
