// Arithmetic that is right for zeros, denormals, infinities and NaN in every lane. Eigen's packet
// functions are not: its maximum drops NaN, and in 3.4 its square root of infinity is NaN.
#pragma once

#include "poolfold/simd/pack.hpp"

// Applies the x86 instruction `name` to packs of float or double.
#if defined(POOLFOLD_AVX512)
// The masked forms, since GCC 12 warns about the undefined register that the plain ones pass.
#define POOLFOLD_X86_PS(name, ...) _mm512_maskz_##name##_ps(0xFFFF, __VA_ARGS__)
#define POOLFOLD_X86_PD(name, ...) _mm512_maskz_##name##_pd(0xFF, __VA_ARGS__)
#elif defined(POOLFOLD_AVX2)
#define POOLFOLD_X86_PS(name, ...) _mm256_##name##_ps(__VA_ARGS__)
#define POOLFOLD_X86_PD(name, ...) _mm256_##name##_pd(__VA_ARGS__)
#elif defined(POOLFOLD_SSE2)
#define POOLFOLD_X86_PS(name, ...) _mm_##name##_ps(__VA_ARGS__)
#define POOLFOLD_X86_PD(name, ...) _mm_##name##_pd(__VA_ARGS__)
#endif

namespace poolfold::inline POOLFOLD_TARGET::simd {

template <class V>
POOLFOLD_FUNCTION auto is_number(V x) {
  return x == x;  // NOLINT(misc-redundant-expression)
}

template <class V>
POOLFOLD_FUNCTION V abs(V x) {
  return as<V>(as<Int<V>>(x) & ~as<Int<V>>(splat<V>(-0.0)));
}

/// x, negated where `sign` is negative.
template <class V>
POOLFOLD_FUNCTION V times_sign(V x, V sign) {
  return as<V>(as<Int<V>>(x) ^ (as<Int<V>>(sign) & as<Int<V>>(splat<V>(-0.0))));
}

/// The larger of the two. A NaN x stays; `bound` must be a number.
template <class V>
POOLFOLD_FUNCTION V at_least(V x, V bound) {
#if defined(POOLFOLD_X86_PS)
  if constexpr (!OneLane<V> && is_narrow<V>) return POOLFOLD_X86_PS(max, bound, x);
  if constexpr (!OneLane<V> && !is_narrow<V>) return POOLFOLD_X86_PD(max, bound, x);
#endif
  return select(bound > x, bound, x);
}

/// The larger of the two; NaN if either is.
template <class V>
POOLFOLD_FUNCTION V maximum(V a, V b) {
  return select(is_number(a), at_least(b, a), a);
}

template <class V>
POOLFOLD_FUNCTION V sqrt(V x) {
  if constexpr (OneLane<V>) {
    return std::sqrt(x);
#if defined(POOLFOLD_X86_PS)
  } else if constexpr (is_narrow<V>) {
    return POOLFOLD_X86_PS(sqrt, x);
  } else {
    return POOLFOLD_X86_PD(sqrt, x);
#elif defined(POOLFOLD_NEON)
  } else if constexpr (is_narrow<V>) {
    return vsqrtq_f32(x);
  } else {
    return vsqrtq_f64(x);
#endif
  }
}

/// factor / sqrt(x), for positive and finite x.
template <class V>
POOLFOLD_FUNCTION V over_sqrt(V factor, V x) {
#if defined(POOLFOLD_AVX512)
  // One Newton step from 14 bits gives all of float's, and spares the slow divider both operations.
  if constexpr (!OneLane<V> && is_narrow<V>) {
    const V guess = POOLFOLD_X86_PS(rsqrt14, x);
    return factor * (guess + 0.5F * guess * (1 - x * guess * guess));
  }
#endif
  return factor / sqrt(x);
}

}  // namespace poolfold::inline POOLFOLD_TARGET::simd

#undef POOLFOLD_X86_PS
#undef POOLFOLD_X86_PD
