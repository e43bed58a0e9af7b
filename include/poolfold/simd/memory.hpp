// Loads and stores of whole packs and of their first lanes. None needs alignment, and none touches
// memory past the lanes it is given.
#pragma once

#include <cstddef>
#include <cstring>

#include "poolfold/simd/pack.hpp"

namespace poolfold::inline POOLFOLD_TARGET::simd {

/// The first `count` lanes of a V.
template <class V>
struct Prefix {
  POOLFOLD_INLINE explicit Prefix(int lane_count) : count(lane_count) {}

  int count;
#if defined(POOLFOLD_AVX512)
  std::conditional_t<is_narrow<V>, __mmask16, __mmask8> mask =
      static_cast<decltype(mask)>((1U << count) - 1);
#elif defined(POOLFOLD_AVX2)
  __m256i mask = as<__m256i>(iota<Int<V>>() < count);
#endif
};

template <class V>
POOLFOLD_INLINE V load(const Scalar<V>* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
POOLFOLD_INLINE void store(Scalar<V>* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

/// The other lanes are zero.
template <class V>
POOLFOLD_INLINE V load(const Scalar<V>* from, [[maybe_unused]] Prefix<V> prefix) {
  if constexpr (OneLane<V>) {
    return *from;
#if defined(POOLFOLD_AVX512)
  } else if constexpr (is_narrow<V>) {
    return _mm512_maskz_loadu_ps(prefix.mask, from);
  } else {
    return _mm512_maskz_loadu_pd(prefix.mask, from);
#elif defined(POOLFOLD_AVX2)
  } else if constexpr (is_narrow<V>) {
    return _mm256_maskload_ps(from, prefix.mask);
  } else {
    return _mm256_maskload_pd(from, prefix.mask);
#else
  } else {
    if (prefix.count == lanes<V>) [[likely]]
      return load<V>(from);
    V value{};
    unroll<lanes<V> - 1>([&](std::size_t i) POOLFOLD_LAMBDA {
      if (static_cast<int>(i) < prefix.count) value[i] = from[i];
    });
    return value;
#endif
  }
}

/// Copies fewer than 2 * piece bytes as two overlapping moves of a fixed size. That is several
/// times faster than AVX2's masked store on AMD processors.
template <std::size_t piece, std::size_t least>
POOLFOLD_INLINE void copy_short(std::byte* to, const std::byte* from, std::size_t bytes) {
  if constexpr (piece <= least) {
    std::memcpy(to, from, least);
  } else if (bytes >= piece) {
    std::memcpy(to, from, piece);
    std::memcpy(to + bytes - piece, from + bytes - piece, piece);
  } else {
    copy_short<piece / 2, least>(to, from, bytes);
  }
}

/// Stores between one and all lanes of any vector.
template <class V>
POOLFOLD_INLINE void store_first(Scalar<V>* to, V value, int count) {
  if (count == lanes<V>) [[likely]]
    return store(to, value);
  const V spilled = value;
  copy_short<sizeof(V) / 2, sizeof(Scalar<V>)>(reinterpret_cast<std::byte*>(to),
                                               reinterpret_cast<const std::byte*>(&spilled),
                                               static_cast<std::size_t>(count) * sizeof(Scalar<V>));
}

template <class V>
POOLFOLD_INLINE void store(Scalar<V>* to, V value, Prefix<V> prefix) {
#if defined(POOLFOLD_AVX512)
  if constexpr (is_narrow<V>) {
    _mm512_mask_storeu_ps(to, prefix.mask, value);
  } else {
    _mm512_mask_storeu_pd(to, prefix.mask, value);
  }
#else
  store_first(to, value, prefix.count);
#endif
}

/// One byte a lane, always a whole pack's worth. GCC would widen them one by one.
template <class V>
POOLFOLD_INLINE Int<V> load_bytes(const std::uint8_t* from) {
#if defined(POOLFOLD_AVX512) || defined(POOLFOLD_AVX2) || defined(POOLFOLD_SSE2)
  const auto* vector = reinterpret_cast<const __m128i*>(from);
#endif
#if defined(POOLFOLD_AVX512)
  return as<Int<V>>(is_narrow<V> ? _mm512_maskz_cvtepu8_epi32(0xFFFF, _mm_loadu_si128(vector))
                                 : _mm512_maskz_cvtepu8_epi64(0xFF, _mm_loadl_epi64(vector)));
#elif defined(POOLFOLD_AVX2)
  return as<Int<V>>(is_narrow<V> ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(vector))
                                 : _mm256_cvtepu8_epi64(_mm_loadl_epi64(vector)));
#elif defined(POOLFOLD_SSE2)
  const __m128i zero{};
  const __m128i words = _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_loadl_epi64(vector), zero), zero);
  return as<Int<V>>(is_narrow<V> ? words : _mm_unpacklo_epi32(words, zero));
#else
  return convert<Int<V>>(load<Like<std::uint8_t, V>>(from));
#endif
}

/// Stores lanes that lie in [0, 255] as one byte each.
template <class V>
POOLFOLD_INLINE void store_bytes(std::uint8_t* to, Int<V> value, Prefix<V> prefix) {
  using Bytes [[maybe_unused]] = Like<std::uint8_t, V>;
#if defined(POOLFOLD_AVX512)
  if constexpr (is_narrow<V>) {
    _mm512_mask_cvtepi32_storeu_epi8(to, prefix.mask, as<__m512i>(value));
  } else {
    _mm512_mask_cvtepi64_storeu_epi8(to, prefix.mask, as<__m512i>(value));
  }
#elif defined(POOLFOLD_AVX2) || defined(POOLFOLD_SSE2)
#if defined(POOLFOLD_AVX2)
  __m128i packed = _mm_packs_epi32(_mm256_castsi256_si128(as<__m256i>(value)),
                                   _mm256_extracti128_si256(as<__m256i>(value), 1));
#else
  __m128i packed = _mm_packs_epi32(as<__m128i>(value), as<__m128i>(value));
#endif
  if constexpr (!is_narrow<V>) packed = _mm_packs_epi32(packed, packed);
  packed = _mm_packus_epi16(packed, packed);
  store_first(to, load<Bytes>(reinterpret_cast<const std::uint8_t*>(&packed)), prefix.count);
#else
  store_first(to, convert<Bytes>(value), prefix.count);
#endif
}

/// Takes a number, since the address may lie past the end of its tensor.
POOLFOLD_INLINE void prefetch([[maybe_unused]] std::uintptr_t address) {
#if defined(__GNUC__)
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
#endif
}

}  // namespace poolfold::inline POOLFOLD_TARGET::simd
