#include "codegen/source/language.h"

#include "support/text.h"

#include <string.h>

#define SHORT_NAMES "bool", "char", "uchar", "short", "ushort", "int", "uint"

static const Language opencl = {
    .name = "OpenCL C",
    .preamble = "// Build it with -cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt.\n"
                "#pragma OPENCL FP_CONTRACT OFF\n",
    .f64_preamble = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
    .types = {SHORT_NAMES, "long", "ulong", "float", "double"},
    .long_suffix = "L",
    .infinity = "INFINITY",
    .function = "__kernel __attribute__((reqd_work_group_size({x}, {y}, {z})))\nvoid {name}",
    .helper = "static",
    .buffer_parameter = "{pointer}{name}, ulong {offset}",
    .buffer_start = "{name} += {offset} / {bytes}",
    .counter_parameter = "long {name}",
    .ids = {"get_group_id(0)", "get_group_id(1)", "get_group_id(2)", "get_local_id(0)",
            "get_local_id(1)", "get_local_id(2)"},
    .qualifiers = {"__global ", "__local ", ""},
    .no_alias = "restrict ",
    .shared_memory = "__local uchar {name}[{bytes}] __attribute__((aligned(16)))",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    .vectors = {.stems = {SHORT_NAMES, "long", "ulong", "float", "double"},
                .most_lanes = 16,
                .make = "({vector})({lanes})",
                .has_arithmetic = true,
                .load = "vload{count}(0, {address})",
                .store = "vstore{count}({value}, 0, {address})",
                .widest_unaligned_element = 8},
    .f32_suffix = "",
    .float_to_bits = {"as_uint(#0)", "as_ulong(#0)"},
    .bits_to_float = {"as_float(#0)", "as_double(#0)"},
    .leading_zeros = {"clz(#0)", "clz(#0)"},
    .count_ones = {"popcount(#0)", "popcount(#0)"},
    .high_product = "mul_hi(#0, #1)",
    .min = "min(#0, #1)",
    .max = "max(#0, #1)",
};

static const Language cuda = {
    .name = "CUDA C",
    .preamble = "// Compile it without --use_fast_math. Shared memory is dynamic.\n",
    .f64_preamble = "",
    .types = {"bool", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned",
              "long long", "unsigned long long", "float", "double"},
    .long_suffix = "LL",
    .function = "extern \"C\" __global__ __launch_bounds__({threads})\nvoid {name}",
    .helper = "static __device__",
    .buffer_parameter = "{pointer}{name}",
    .counter_parameter = "long long {name}",
    .ids = {"blockIdx.x", "blockIdx.y", "blockIdx.z", "threadIdx.x", "threadIdx.y", "threadIdx.z"},
    .qualifiers = {"", "", ""},
    .no_alias = "__restrict__ ",
    .shared_memory = "extern __shared__ __align__(16) unsigned char {name}[]",
    .barrier = "__syncthreads()",
    .shuffle = "__shfl_xor_sync(0xffffffffu, #0, {mask})",
    .vectors = {.stems = {SHORT_NAMES, "longlong", "ulonglong", "float", "double"},
                .most_lanes = 4,
                .make = "make_{vector}({lanes})"},
    .f32_suffix = "f",
    .unfused_product = {"__fmul_rn(#0, #1)", "__dmul_rn(#0, #1)"},
    .float_to_bits = {"__float_as_uint(#0)", "(unsigned long long)__double_as_longlong(#0)"},
    .bits_to_float = {"__uint_as_float(#0)", "__longlong_as_double((long long)@0)"},
    .leading_zeros = {"__clz(#0)", "__clzll(#0)"},
    .count_ones = {"__popc(#0)", "__popcll(#0)"},
    .high_product = "__umul64hi(#0, #1)",
    .min = "min(#0, #1)",
    .max = "max(#0, #1)",
};

static const Language metal = {
    .name = "Metal",
    .preamble = "// Compile it with -fno-fast-math.\n"
                "#include <metal_stdlib>\n"
                "using namespace metal;\n"
                "#pragma METAL fp contract(off)\n",
    .types = {SHORT_NAMES, "long", "ulong", "float", NULL},
    .long_suffix = "L",
    .infinity = "INFINITY",
    .function = "[[max_total_threads_per_threadgroup({threads})]]\nkernel void {name}",
    .helper = "static",
    .buffer_parameter = "{pointer}{name} [[buffer({position})]]",
    .counter_parameter = "constant long &{name} [[buffer({position})]]",
    .last_parameters = "uint3 npuc_block [[threadgroup_position_in_grid]],\n"
                       "    uint3 npuc_thread [[thread_position_in_threadgroup]]",
    .most_parameters = 31,
    .ids = {"npuc_block.x", "npuc_block.y", "npuc_block.z", "npuc_thread.x", "npuc_thread.y",
            "npuc_thread.z"},
    .qualifiers = {"device ", "threadgroup ", "thread "},
    .no_alias = "",
    .shared_memory = "threadgroup uint4 {name}[({bytes} + 15) / 16]",
    .barrier = "threadgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup)",
    .shuffle = "simd_shuffle_xor(#0, ushort({mask}))",
    .vectors = {.stems = {SHORT_NAMES, "long", "ulong", "float", NULL},
                .most_lanes = 4,
                .make = "{vector}({lanes})",
                .has_arithmetic = true,
                .load = "{vector}(*({qualifier}const packed_{vector} *){address})",
                .store = "*({qualifier}packed_{vector} *){address} = {value}",
                .widest_unaligned_element = 4},
    .f32_suffix = "",
    .float_to_bits = {"as_type<uint>(#0)", NULL},
    .bits_to_float = {"as_type<float>(#0)", NULL},
    .leading_zeros = {"clz(#0)", "clz(#0)"},
    .count_ones = {"popcount(#0)", "popcount(#0)"},
    .high_product = "mulhi(#0, #1)",
    .min = "min(#0, #1)",
    .max = "max(#0, #1)",
};

const Language c99_language = {
    .name = "C99",
    .types = {"bool", "int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t",
              "uint64_t", "float", "double"},
    .long_suffix = "LL",
    .has_excess_precision = true,
    .helper = "static",
    .vectors = {.most_lanes = 1},
    .math_prefix = "npuc_",
    .f32_suffix = "f",
    .multiply_add = "@0 * @1 + @2",
    .float_to_bits = {"npuc_to_bitsf(#0)", "npuc_to_bits(#0)"},
    .bits_to_float = {"npuc_from_bitsf(#0)", "npuc_from_bits(#0)"},
    .leading_zeros = {"npuc_leading_zeros32(#0)", "npuc_leading_zeros64(#0)"},
    .count_ones = {"npuc_count_ones32(#0)", "npuc_count_ones64(#0)"},
    .high_product = "npuc_high_product(#0, #1)",
    .min = "(@0 < @1 ? @0 : @1)",
    .max = "(@0 > @1 ? @0 : @1)",
};

const Language *language_of(GpuLanguage language) {
  static const Language *const languages[] = {
      [GPU_OPENCL] = &opencl, [GPU_CUDA] = &cuda, [GPU_METAL] = &metal};
  return languages[language];
}

int c_bytes(CType type) {
  static const int bytes[C_TYPE_COUNT] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
  return bytes[type];
}

// What fills the hole that begins at `at`, or NULL.
static const char *filling(const char *at, va_list pairs) {
  for (const char *key; (key = va_arg(pairs, const char *));) {
    const char *value = va_arg(pairs, const char *);
    if (strncmp(at + 1, key, strlen(key)) == 0 && at[strlen(key) + 1] == '}')
      return value;
  }
  return NULL;
}

const char *fill_template(Arena *arena, const char *text, ...) {
  Text result = {.arena = arena};
  for (const char *at = text; *at; at++) {
    va_list pairs;
    va_start(pairs, text);
    const char *value = *at == '{' ? filling(at, pairs) : NULL;
    va_end(pairs);
    text_append(&result, value ? value : at, value ? strlen(value) : 1);
    at += value ? strcspn(at, "}") : 0;
  }
  return text_string(&result);
}
