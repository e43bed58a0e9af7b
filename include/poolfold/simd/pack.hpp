// Packs are GCC/Clang vector types, so arithmetic, comparisons, `!`, `&&` and `||` work on them as
// on scalars. Everything here takes a value type V that is either.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "poolfold/core/arithmetic.hpp"

namespace poolfold::inline POOLFOLD_TARGET::simd {

template <class T, int count>
struct VectorOf {
#if defined(__GNUC__)
  using Type [[gnu::vector_size(sizeof(T) * count)]] = T;
#endif
};
template <class T>
struct VectorOf<T, 1> {
  using Type = T;
};
template <class T, int count>
using Vector = typename VectorOf<T, count>::Type;

/// The widest pack of T; T itself where there is no SIMD.
template <class T>
using Pack = Vector<T, vector_bytes == 0 ? 1 : vector_bytes / int{sizeof(T)}>;

template <class V>
concept OneLane = std::is_arithmetic_v<V>;

template <class V>
POOLFOLD_FUNCTION auto lane(V value, [[maybe_unused]] int index) {
  if constexpr (OneLane<V>) {
    return value;
  } else {
    return value[index];
  }
}

template <class V>
using Scalar = decltype(lane(V{}, 0));
template <class V>
inline constexpr int lanes = sizeof(V) / sizeof(Scalar<V>);  // NOLINT(bugprone-sizeof-expression)
template <class V>
inline constexpr bool is_narrow = sizeof(Scalar<V>) == 4;
/// Packs of bytes, or of 16-bit integers, serve rules that only compare or only add.
template <class V>
inline constexpr bool is_integers = sizeof(Scalar<V>) < 4;
template <class V>
inline constexpr bool is_bytes = sizeof(Scalar<V>) == 1;

/// As many lanes of T as V has.
template <class T, class V>
using Like = Vector<T, lanes<V>>;
/// Integers as wide as V's lanes, so that one comparison can select among both.
template <class V>
using Int = Like<
    std::conditional_t<is_integers<V>, std::conditional_t<is_bytes<V>, std::int8_t, std::int16_t>,
                       std::conditional_t<is_narrow<V>, std::int32_t, std::int64_t>>,
    V>;

template <class V>
using Bits = Like<std::make_unsigned_t<Scalar<Int<V>>>, V>;

template <class V, class T>
POOLFOLD_FUNCTION V splat(T value) {
  if constexpr (OneLane<V>)
    return static_cast<V>(value);
  else
    return static_cast<Scalar<V>>(value) - V{};  // Subtracting zero, unlike adding it, keeps -0.
}

template <class V>
POOLFOLD_FUNCTION V infinity() {
  return splat<V>(Limits<Scalar<V>>::infinity);
}

/// 0, 1, 2, ...
template <class V>
POOLFOLD_INLINE V iota() {
  return []<int... i>(std::integer_sequence<int, i...>) { return V{i...}; }
  (std::make_integer_sequence<int, lanes<V>>{});
}

/// The same bits as another type.
template <class To, class From>
POOLFOLD_FUNCTION To as(From value) {
  return __builtin_bit_cast(To, value);
}

/// The same values as another type.
template <class To, class From>
POOLFOLD_FUNCTION To convert(From value) {
  if constexpr (OneLane<From>) {
    return static_cast<To>(value);
  } else {
#if defined(__GNUC__)
    return __builtin_convertvector(value, To);
#endif
  }
}

template <class Mask, class V>
POOLFOLD_FUNCTION V select(Mask mask, V if_true, V if_false) {
  return mask ? if_true : if_false;
}

/// Whether a comparison holds in any lane.
template <class Mask>
POOLFOLD_FUNCTION bool any(Mask mask) {
  if constexpr (OneLane<Mask>) {
    return mask;
  } else {
#if defined(POOLFOLD_AVX512)
    return _mm512_movepi32_mask(as<__m512i>(mask)) != 0;
#elif defined(POOLFOLD_AVX2)
    return _mm256_movemask_ps(as<__m256>(mask)) != 0;
#elif defined(POOLFOLD_SSE2)
    return _mm_movemask_ps(as<__m128>(mask)) != 0;
#elif defined(POOLFOLD_NEON)
    return vmaxvq_u32(as<uint32x4_t>(mask)) != 0;
#endif
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::simd
