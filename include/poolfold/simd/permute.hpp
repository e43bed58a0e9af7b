// Lane permutations chosen at run time. Only an index's low bits count.
#pragma once

#include "poolfold/simd/pack.hpp"

namespace poolfold::inline POOLFOLD_TARGET::simd {

/// With vectors of 16 bytes, a permutation goes lane by lane or gains little over that.
inline constexpr bool permutes_quickly = vector_bytes > 16;

/// Whether packs of bytes permute quickly too.
#if defined(POOLFOLD_AVX2) || (defined(POOLFOLD_AVX512) && defined(__AVX512VBMI__))
inline constexpr bool permutes_bytes = true;
#else
inline constexpr bool permutes_bytes = false;
#endif

template <class T>
inline constexpr bool permutes_integers = sizeof(T) == 1 ? permutes_bytes : permutes_quickly;

/// Lane i of the result is lane index[i] of x.
template <class V>
POOLFOLD_INLINE V permute(V x, Int<V> index) {
#if defined(POOLFOLD_AVX512)
  if constexpr (is_bytes<V>) {
    return as<V>(_mm512_maskz_permutexvar_epi8(~0ULL, as<__m512i>(index), as<__m512i>(x)));
  } else if constexpr (is_integers<V>) {
    return as<V>(_mm512_maskz_permutexvar_epi16(~0U, as<__m512i>(index), as<__m512i>(x)));
  } else if constexpr (is_narrow<V>) {
    return _mm512_maskz_permutexvar_ps(0xFFFF, as<__m512i>(index), x);
  } else {
    return _mm512_maskz_permutexvar_pd(0xFF, as<__m512i>(index), x);
  }
#elif defined(POOLFOLD_AVX2)
  if constexpr (is_bytes<V>) {  // Bytes stay within their half, so take them from both.
    const auto within = as<__m256i>(index & 15);
    const __m256i low = _mm256_shuffle_epi8(_mm256_permute4x64_epi64(as<__m256i>(x), 0x44), within);
    const __m256i high =
        _mm256_shuffle_epi8(_mm256_permute4x64_epi64(as<__m256i>(x), 0xEE), within);
    return select((index & 16) == 0, as<V>(low), as<V>(high));
  } else if constexpr (is_integers<V>) {  // Move each lane as two bytes.
    using Bytes = Pack<std::int8_t>;
    return as<V>(permute(as<Bytes>(x), as<Bytes>((index & 15) * 0x202 + 0x100)));
  } else if constexpr (!is_narrow<V>) {  // Only floats can cross halves, so move a double as two.
    const Int<V> first = (index & 3) << 1;
    index = first | (first + 1) << 32;
  }
  return as<V>(_mm256_permutevar8x32_ps(as<__m256>(x), as<__m256i>(index)));
#elif defined(POOLFOLD_NEON) && !defined(__clang__)
  return __builtin_shuffle(x, index);
#else
  V result{};
  unroll<lanes<V>>([&](std::size_t i)
                       POOLFOLD_LAMBDA { result[i] = x[index[i] & (lanes<V> - 1)]; });
  return result;
#endif
}

/// The same over the lanes of `low` followed by those of `high`.
template <class V>
POOLFOLD_INLINE V permute(V low, V high, Int<V> index) {
#if defined(POOLFOLD_AVX512)
  if constexpr (is_bytes<V>) {
    return as<V>(_mm512_permutex2var_epi8(as<__m512i>(low), as<__m512i>(index), as<__m512i>(high)));
  } else if constexpr (is_integers<V>) {
    return as<V>(
        _mm512_permutex2var_epi16(as<__m512i>(low), as<__m512i>(index), as<__m512i>(high)));
  } else if constexpr (is_narrow<V>) {
    return _mm512_permutex2var_ps(low, as<__m512i>(index), high);
  } else {
    return _mm512_permutex2var_pd(low, as<__m512i>(index), high);
  }
#elif defined(POOLFOLD_AVX2)
  return select((index & splat<Int<V>>(lanes<V>)) == 0, permute(low, index), permute(high, index));
#elif defined(POOLFOLD_NEON) && !defined(__clang__)
  return __builtin_shuffle(low, high, index);
#else
  const V both[] = {low, high};
  V result{};
  unroll<lanes<V>>([&](std::size_t i) POOLFOLD_LAMBDA {
    result[i] = reinterpret_cast<const Scalar<V>*>(both)[index[i] & (2 * lanes<V> - 1)];
  });
  return result;
#endif
}

}  // namespace poolfold::inline POOLFOLD_TARGET::simd
