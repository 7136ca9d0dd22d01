// As much of the Metal shading language as npuc's source uses, so that clang can check it as C++.
// Functions take exactly the types that Metal's do, and there is no double.
#pragma once

// C++ has no address spaces.
#define kernel
#define device
#define constant const
#define threadgroup
#define thread
#define INFINITY __builtin_inff()
#pragma GCC poison double

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

namespace metal {

template <typename T, int lanes> struct vec;

template <typename T> struct vec<T, 2> {
  T x, y;
  vec();
  explicit vec(T all);
  vec(T x, T y);
};

template <typename T> struct vec<T, 3> {
  T x, y, z;
};

template <typename T> struct vec<T, 4> {
  T x, y, z, w;
  vec();
  explicit vec(T all);
  vec(T x, T y, T z, T w);
};

template <typename T, int lanes> struct packed_vec {
  packed_vec(vec<T, lanes>);
  operator vec<T, lanes>() const;
};

#define VECTORS(prefix, kind, T)                                                                   \
  typedef kind<T, 2> prefix##T##2;                                                                 \
  typedef kind<T, 4> prefix##T##4;
#define BOTH_VECTORS(T) VECTORS(, vec, T) VECTORS(packed_, packed_vec, T)
#define INTEGER_FUNCTIONS(T)                                                                       \
  T min(T, T);                                                                                     \
  T max(T, T);                                                                                     \
  T clz(T);                                                                                        \
  T popcount(T);                                                                                   \
  T mulhi(T, T);
#define NARROW_INTEGER(T) BOTH_VECTORS(T) INTEGER_FUNCTIONS(T) T simd_shuffle_xor(T, ushort);
#define WIDE_INTEGER(T) VECTORS(, vec, T) INTEGER_FUNCTIONS(T)
#define FLOAT_FUNCTIONS(T)                                                                         \
  T acos(T), acosh(T), asin(T), asinh(T), atan(T), atanh(T), ceil(T), cos(T), cosh(T), fabs(T),    \
      floor(T), log10(T), rint(T), sin(T), sinh(T), sqrt(T), tan(T), trunc(T), atan2(T, T),        \
      copysign(T, T), fmod(T, T), pow(T, T), fma(T, T, T);
#define FLOAT_VECTOR(T)                                                                            \
  FLOAT_FUNCTIONS(T)                                                                               \
  T operator+(T, T), operator-(T, T), operator*(T, T), operator/(T, T), operator-(T);

// clang-format off
NARROW_INTEGER(char) NARROW_INTEGER(uchar) NARROW_INTEGER(short) NARROW_INTEGER(ushort)
NARROW_INTEGER(int) NARROW_INTEGER(uint) WIDE_INTEGER(long) WIDE_INTEGER(ulong)
BOTH_VECTORS(float) FLOAT_FUNCTIONS(float) FLOAT_VECTOR(float2) FLOAT_VECTOR(float4)
typedef vec<uint, 3> uint3;
// clang-format on

bool signbit(float);
float simd_shuffle_xor(float, ushort);

template <typename To, typename From> To as_type(From x) { return __builtin_bit_cast(To, x); }

enum class mem_flags { mem_none, mem_device, mem_threadgroup };
mem_flags operator|(mem_flags, mem_flags);
void threadgroup_barrier(mem_flags);

} // namespace metal
