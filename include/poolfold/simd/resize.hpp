// Between lanes of one or two bytes and the integers that are as wide as a pack's lanes. GCC would
// convert them one by one.
#pragma once

#include <cstring>

#include "poolfold/simd/pack.hpp"

namespace poolfold::inline POOLFOLD_TARGET::simd {

/// The bytes of `from`, cut off or followed by zeros.
template <class To, class From>
POOLFOLD_INLINE To first_bytes(From from) {
  if constexpr (sizeof(To) > sizeof(From)) {
    using Word =
        std::conditional_t<sizeof(From) == 8, std::uint64_t,
                           std::conditional_t<sizeof(From) == 4, std::uint32_t, std::uint16_t>>;
    return as<To>(Vector<std::uint64_t, 2>{as<Word>(from), 0});
  } else {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
  }
}

template <OneLane V, class Short>
POOLFOLD_INLINE Int<V> widen(Short packed) {
  return packed;
}

/// Lanes of two bytes go only with a V of float, and a V of 16-bit integers only with bytes.
template <class V, class Short>
POOLFOLD_INLINE Int<V> widen(Short packed) {
  [[maybe_unused]] constexpr bool is_signed = std::is_signed_v<Scalar<Short>>;
  [[maybe_unused]] constexpr bool two_bytes = sizeof(Scalar<Short>) == 2;
#if defined(POOLFOLD_AVX512)
  if constexpr (is_integers<V>) {
    return as<Int<V>>(is_signed ? _mm512_maskz_cvtepi8_epi16(~0U, as<__m256i>(packed))
                                : _mm512_maskz_cvtepu8_epi16(~0U, as<__m256i>(packed)));
  } else if constexpr (two_bytes) {
    return as<Int<V>>(is_signed ? _mm512_maskz_cvtepi16_epi32(0xFFFF, as<__m256i>(packed))
                                : _mm512_maskz_cvtepu16_epi32(0xFFFF, as<__m256i>(packed)));
  } else if constexpr (const auto bytes = first_bytes<__m128i>(packed); is_narrow<V>) {
    return as<Int<V>>(is_signed ? _mm512_maskz_cvtepi8_epi32(0xFFFF, bytes)
                                : _mm512_maskz_cvtepu8_epi32(0xFFFF, bytes));
  } else {
    return as<Int<V>>(is_signed ? _mm512_maskz_cvtepi8_epi64(0xFF, bytes)
                                : _mm512_maskz_cvtepu8_epi64(0xFF, bytes));
  }
#elif defined(POOLFOLD_AVX2)
  const auto bytes = first_bytes<__m128i>(packed);
  if (is_integers<V>)
    return as<Int<V>>(is_signed ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes));
  if (two_bytes)
    return as<Int<V>>(is_signed ? _mm256_cvtepi16_epi32(bytes) : _mm256_cvtepu16_epi32(bytes));
  if (is_narrow<V>) {
    return as<Int<V>>(is_signed ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
  }
  return as<Int<V>>(is_signed ? _mm256_cvtepi8_epi64(bytes) : _mm256_cvtepu8_epi64(bytes));
#elif defined(POOLFOLD_SSE2)
  const __m128i zero{};
  auto wide = first_bytes<__m128i>(packed);
  wide = _mm_unpacklo_epi16(two_bytes ? wide : _mm_unpacklo_epi8(wide, zero), zero);
  const auto extended = as<Int<V>>(is_narrow<V> ? wide : _mm_unpacklo_epi32(wide, zero));
  constexpr int sign = two_bytes ? 0x8000 : 0x80;
  return is_signed ? (extended ^ sign) - sign : extended;
#else
  return convert<Int<V>>(packed);
#endif
}

/// The values must fit Short's lanes.
template <class Short, class V>
POOLFOLD_INLINE Short narrow(Int<V> wide) {
  [[maybe_unused]] constexpr bool two_bytes = sizeof(Scalar<Short>) == 2;
#if defined(POOLFOLD_AVX512)
  if constexpr (is_integers<V>) {
    return as<Short>(_mm512_maskz_cvtepi16_epi8(~0U, as<__m512i>(wide)));
  } else if constexpr (two_bytes) {
    return as<Short>(_mm512_maskz_cvtepi32_epi16(0xFFFF, as<__m512i>(wide)));
  } else {
    return first_bytes<Short>(is_narrow<V> ? _mm512_maskz_cvtepi32_epi8(0xFFFF, as<__m512i>(wide))
                                           : _mm512_maskz_cvtepi64_epi8(0xFF, as<__m512i>(wide)));
  }
#elif defined(POOLFOLD_AVX2) || defined(POOLFOLD_SSE2)
#if defined(POOLFOLD_AVX2)
  const __m128i low = _mm256_castsi256_si128(as<__m256i>(wide));
  const __m128i high = _mm256_extracti128_si256(as<__m256i>(wide), 1);
  constexpr bool is_signed = std::is_signed_v<Scalar<Short>>;
  if constexpr (is_integers<V>)
    return as<Short>(is_signed ? _mm_packs_epi16(low, high) : _mm_packus_epi16(low, high));
  __m128i words =
      is_signed || !two_bytes ? _mm_packs_epi32(low, high) : _mm_packus_epi32(low, high);
#else
  // Packing saturates to signed words.
  if constexpr (two_bytes && std::is_unsigned_v<Scalar<Short>>) wide = (wide ^ 0x8000) - 0x8000;
  __m128i words = _mm_packs_epi32(as<__m128i>(wide), as<__m128i>(wide));
#endif
  if constexpr (!is_narrow<V>) words = _mm_packs_epi32(words, words);
  if constexpr (two_bytes) return first_bytes<Short>(words);
  return first_bytes<Short>(std::is_signed_v<Scalar<Short>> ? _mm_packs_epi16(words, words)
                                                            : _mm_packus_epi16(words, words));
#else
  return convert<Short>(wide);
#endif
}

}  // namespace poolfold::inline POOLFOLD_TARGET::simd
