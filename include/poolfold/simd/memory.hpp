// Loads and stores of whole vectors and of their first lanes. None needs alignment, and none
// touches memory past the lanes it is given unless it is told that it may.
#pragma once

#include <cstddef>
#include <cstring>

#include "poolfold/simd/resize.hpp"

namespace poolfold::inline POOLFOLD_TARGET::simd {

/// The first `count` lanes of a V.
template <class V>
struct Prefix {
  POOLFOLD_INLINE explicit Prefix(int lane_count) : count(lane_count) {}

  int count;
  bool streams = false;  ///< They are all of an aligned pack of an output that no cache will keep.
#if defined(POOLFOLD_AVX512)
  using Mask =
      std::conditional_t<(lanes<V> > 16), std::conditional_t<(lanes<V> > 32), __mmask64, __mmask32>,
                         std::conditional_t<(lanes<V> > 8), __mmask16, __mmask8>>;
  Mask mask = static_cast<Mask>(lanes<V> == 64 && count == 64 ? ~0ULL : (1ULL << count) - 1);

  /// From a vector of as many lanes.
  template <class Other>
  POOLFOLD_INLINE explicit Prefix(Prefix<Other> other) : count(other.count), mask(other.mask) {}
#else
  template <class Other>
  POOLFOLD_INLINE explicit Prefix(Prefix<Other> other) : count(other.count) {}
#endif
#if defined(POOLFOLD_AVX2)
  __m256i mask = as<__m256i>(iota<Vector<std::int32_t, 8>>() < count * int{sizeof(Scalar<V>) / 4});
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

/// Stores `size` of a vector's bytes, from byte `first` on, which starts a lane.
template <std::size_t size, class V>
POOLFOLD_INLINE void store_part(std::byte* to, V value, std::size_t first) {
#if defined(POOLFOLD_AVX2)
  // Loading the part from a copy in memory would wait for that store.
  if constexpr (sizeof(V) == 32 && sizeof(Scalar<V>) >= 4) {
    static constexpr std::int32_t ascending[]{0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6};
    const auto from = load<Vector<std::int32_t, 8>>(ascending + first / 4);
    const __m256 moved = _mm256_permutevar8x32_ps(as<__m256>(value), as<__m256i>(from));
    const __m128 low = _mm256_castps256_ps128(moved);
    std::memcpy(to, &low, size);
    return;
  } else if constexpr (sizeof(V) == 8) {
    const std::uint64_t moved = as<std::uint64_t>(value) >> 8 * first;
    std::memcpy(to, &moved, size);
    return;
  }
#endif
  const V spilled = value;
  std::memcpy(to, reinterpret_cast<const std::byte*>(&spilled) + first, size);
}

/// Stores a vector's first bytes, fewer than 2 * piece, as two overlapping moves of a fixed size.
/// That is several times faster than AVX2's masked store on AMD processors.
template <std::size_t piece, class V>
POOLFOLD_INLINE void store_short(std::byte* to, V value, std::size_t bytes) {
  if constexpr (piece <= sizeof(Scalar<V>)) {
    std::memcpy(to, &value, sizeof(Scalar<V>));
  } else if (bytes >= piece) {
    std::memcpy(to, &value, piece);
    store_part<piece>(to + bytes - piece, value, bytes - piece);
  } else {
    store_short<piece / 2>(to, value, bytes);
  }
}

template <class V>
POOLFOLD_NOINLINE V load_first(const Scalar<V>* from, int count) {
  V value{};
  std::memcpy(&value, from, static_cast<std::size_t>(count) * sizeof(Scalar<V>));
  return value;
}

/// Keeps GCC from loading a value again for each instruction that uses it. Loads are scarce.
template <class V>
POOLFOLD_INLINE V in_register(V value) {
#if defined(POOLFOLD_AVX512)
  asm("" : "+v"(value));
#endif
  return value;
}

/// The other lanes are unspecified. Where no instruction masks the load, it reads them if they lie
/// before `end`.
template <class V>
POOLFOLD_INLINE V load(const Scalar<V>* from, [[maybe_unused]] Prefix<V> prefix,
                       [[maybe_unused]] const Scalar<V>* end) {
  [[maybe_unused]] constexpr std::size_t size = sizeof(Scalar<V>);
  if constexpr (OneLane<V>) {
    return *from;
#if defined(POOLFOLD_AVX512)
  } else if constexpr (size == 8) {
    return in_register(as<V>(_mm512_maskz_loadu_pd(prefix.mask, from)));
  } else if constexpr (size == 4) {
    return in_register(as<V>(_mm512_maskz_loadu_ps(prefix.mask, from)));
  } else if constexpr (sizeof(V) == 64) {
    return as<V>(size == 1 ? _mm512_maskz_loadu_epi8(prefix.mask, from)
                           : _mm512_maskz_loadu_epi16(static_cast<__mmask32>(prefix.mask), from));
  } else if constexpr (size == 2) {
    return as<V>(_mm256_maskz_loadu_epi16(prefix.mask, from));
  } else if constexpr (sizeof(V) == 32) {
    return as<V>(_mm256_maskz_loadu_epi8(prefix.mask, from));
  } else {
    return first_bytes<V>(_mm_maskz_loadu_epi8(prefix.mask, from));
#else
#if defined(POOLFOLD_AVX2)
  } else if constexpr (size >= 4) {
    if (__builtin_constant_p(prefix.count) && prefix.count == lanes<V>) return load<V>(from);
    return as<V>(_mm256_maskload_ps(reinterpret_cast<const float*>(from), prefix.mask));
#endif
  } else {
    if (prefix.count == lanes<V> || end - from >= lanes<V>) [[likely]]
      return load<V>(from);
    return load_first<V>(from, prefix.count);
#endif
  }
}

template <class V>
POOLFOLD_INLINE V load(const Scalar<V>* from, Prefix<V> prefix) {
  return load(from, prefix, from);
}

/// The lanes of the pack at `first` that lie before `end`.
template <class V>
POOLFOLD_INLINE Prefix<V> lanes_from(Index first, Index end) {
  return Prefix<V>(static_cast<int>(smaller(end - first, Index{lanes<V>})));
}

/// As `load`, for loops in which nearly every pack is whole. The other lanes are 0.
template <class V>
POOLFOLD_INLINE V load_lanes_of(const Scalar<V>* from, Prefix<V> prefix) {
  if (prefix.count == lanes<V>) [[likely]]
    return load<V>(from);
  return load(from, prefix);
}

/// Calls use(prefix). Where loads of a whole pack are quicker than masked ones, that is compiled
/// twice, so that one copy knows that its prefix is whole.
template <class V, class Use>
POOLFOLD_INLINE void with_known_prefix(Prefix<V> prefix, Use use) {
  if constexpr (vector_bytes > 0 && vector_bytes < 64) {
    if (prefix.count == lanes<V>) [[likely]]
      return use(Prefix<V>(lanes<V>));
  }
  use(prefix);
}

/// Stores between one and all lanes of any vector.
template <class V>
POOLFOLD_INLINE void store_first(Scalar<V>* to, V value, int count) {
  if (count == lanes<V>) [[likely]]
    return store(to, value);
  store_short<sizeof(V) / 2>(reinterpret_cast<std::byte*>(to), value,
                             static_cast<std::size_t>(count) * sizeof(Scalar<V>));
}

template <class V>
POOLFOLD_INLINE void store(Scalar<V>* to, V value, Prefix<V> prefix) {
#if defined(POOLFOLD_AVX512)
  constexpr std::size_t size = sizeof(Scalar<V>);
  if constexpr (OneLane<V>) {
    *to = value;
  } else if constexpr (size == 8) {
    _mm512_mask_storeu_pd(to, prefix.mask, as<__m512d>(value));
  } else if constexpr (size == 4) {
    _mm512_mask_storeu_ps(to, prefix.mask, as<__m512>(value));
  } else if constexpr (size == 2 && sizeof(V) == 64) {
    _mm512_mask_storeu_epi16(to, prefix.mask, as<__m512i>(value));
  } else if constexpr (size == 2) {
    _mm256_mask_storeu_epi16(to, prefix.mask, as<__m256i>(value));
  } else if constexpr (sizeof(V) == 64) {
    _mm512_mask_storeu_epi8(to, prefix.mask, as<__m512i>(value));
  } else if constexpr (sizeof(V) == 32) {
    _mm256_mask_storeu_epi8(to, prefix.mask, as<__m256i>(value));
  } else {
    _mm_mask_storeu_epi8(to, prefix.mask, first_bytes<__m128i>(value));
  }
#else
  store_first(to, value, prefix.count);
#endif
}

/// As many doubles as V has lanes, rounded to its type.
template <class V>
POOLFOLD_INLINE V load_doubles(const double* from) {
  Like<double, V> wide;  // It may be wider than a register, and so is passed to no function.
  std::memcpy(&wide, from, sizeof wide);
  if constexpr (OneLane<V>) {
    return static_cast<V>(wide);
  } else {
#if defined(__GNUC__)
    return __builtin_convertvector(wide, V);
#endif
  }
}

/// Whether `stream` exists. It pays where a pack is a whole cache line, except on the first
/// processors with AVX-512, which lack VBMI.
#if defined(POOLFOLD_AVX512) && defined(__AVX512VBMI__)
inline constexpr bool can_stream = true;
#else
inline constexpr bool can_stream = false;
#endif

/// Stores an aligned cache line, or half of one, without reading it or keeping it in the cache.
/// Other threads may see the value only after finish_streams().
template <class V>
POOLFOLD_INLINE void stream([[maybe_unused]] Scalar<V>* to, [[maybe_unused]] V value) {
#if defined(POOLFOLD_AVX512)
  if constexpr (sizeof(V) == 64) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to), as<__m512i>(value));
  }
  if constexpr (sizeof(V) == 32) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), as<__m256i>(value));
  }
#endif
}

POOLFOLD_INLINE void finish_streams() {
#if defined(POOLFOLD_AVX512)
  _mm_sfence();
#endif
}

/// Calls visit(offset, lanes) on packs that together cover [0, count).
template <class V, class Visit>
POOLFOLD_INLINE void for_each_pack(Index count, Visit visit) {
  Index at = 0;
  for (; at + lanes<V> <= count; at += lanes<V>) visit(at, Prefix<V>(lanes<V>));
  if (at < count) visit(at, Prefix<V>(static_cast<int>(count - at)));
}

/// One byte a lane, always a whole pack's worth.
template <class V>
POOLFOLD_INLINE Int<V> load_bytes(const std::uint8_t* from) {
  return widen<V>(load<Like<std::uint8_t, V>>(from));
}

/// Stores lanes that lie in [0, 255] as one byte each.
template <class V>
POOLFOLD_INLINE void store_bytes(std::uint8_t* to, Int<V> value, Prefix<V> prefix) {
  using Bytes = Like<std::uint8_t, V>;
  if constexpr (OneLane<V>) {
    *to = static_cast<std::uint8_t>(value);
  } else {
    store(to, narrow<Bytes, V>(value), Prefix<Bytes>(prefix));
  }
}

/// Takes a number, since the address may lie past the end of its tensor.
POOLFOLD_INLINE void prefetch([[maybe_unused]] std::uintptr_t address) {
#if defined(__GNUC__)
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
  asm volatile("");  // GCC drops the calls to a function that does nothing but prefetch.
#endif
}

}  // namespace poolfold::inline POOLFOLD_TARGET::simd
