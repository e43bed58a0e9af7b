// The types that tensors hold. Those narrower than float are converted in registers, as they are
// loaded and stored.
#pragma once

#include "poolfold/core/tensor.hpp"

#include "poolfold/simd/math.hpp"
#include "poolfold/simd/memory.hpp"

namespace poolfold::inline POOLFOLD_TARGET {

namespace simd {

/// The bits of as many T as V has lanes.
template <class T, class V>
using Packed = Like<std::conditional_t<HalfScalar<T>, std::uint16_t, T>, V>;

template <class V>
POOLFOLD_INLINE V from_half(Like<std::uint16_t, V> half) {
#if defined(POOLFOLD_AVX512)
  return _mm512_maskz_cvtph_ps(0xFFFF, as<__m256i>(half));
#elif defined(POOLFOLD_AVX2) && defined(__F16C__)
  return _mm256_cvtph_ps(as<__m128i>(half));
#elif defined(POOLFOLD_NEON)
  return vcvt_f32_f16(as<float16x4_t>(half));
#else
  const Int<V> bits = widen<V>(half);
  const Int<V> magnitude = bits & 0x7FFF;
  const Int<V> rebiased = (magnitude << 13) + select(magnitude >= 0x7C00, splat<Int<V>>(224 << 23),
                                                     splat<Int<V>>(112 << 23));
  const V value = select(magnitude < 0x400, convert<V>(magnitude) * 0x1p-24F, as<V>(rebiased));
  return times_sign(value, as<V>(bits << 16));
#endif
}

/// Rounds to nearest, ties to even.
template <class V>
POOLFOLD_INLINE Like<std::uint16_t, V> to_half(V value) {
  using Half = Like<std::uint16_t, V>;
#if defined(POOLFOLD_AVX512)
  return as<Half>(_mm512_maskz_cvtps_ph(0xFFFF, value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(POOLFOLD_AVX2) && defined(__F16C__)
  return as<Half>(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(POOLFOLD_NEON)
  return as<Half>(vcvt_f16_f32(value));
#else
  const V magnitude = abs(value);
  const Int<V> bits = as<Int<V>>(magnitude);
  const Int<V> normal = (bits - (112 << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
  // The last place of 0.5 is that of a denormal half, so the addition does the rounding.
  const Int<V> denormal = as<Int<V>>(magnitude + 0.5F) - as<std::int32_t>(0.5F);
  const Int<V> beyond = select(is_number(value), splat<Int<V>>(0x7C00), splat<Int<V>>(0x7E00));
  const Int<V> rounded =
      select(magnitude < 65536, select(magnitude < 0x1p-14F, denormal, normal), beyond);
  return narrow<Half, V>(rounded | (as<Int<V>>(value) >> 16 & 0x8000));
#endif
}

template <class V>
POOLFOLD_INLINE V from_bfloat16(Like<std::uint16_t, V> bits) {
#if defined(POOLFOLD_AVX2)
  // A load can fill both halves of a register, and one shuffle then does the rest.
  const __m256i both = _mm256_broadcastsi128_si256(as<__m128i>(bits));
  return as<V>(_mm256_shuffle_epi8(both, as<__m256i>(iota<Int<V>>() * 0x2020000 + 0x100FFFF)));
#else
  return as<V>(widen<V>(bits) << 16);
#endif
}

/// Rounds to nearest, ties to even. The processors' own instruction flushes denormals.
template <class V>
POOLFOLD_INLINE Like<std::uint16_t, V> to_bfloat16(V value) {
  const auto bits = as<Bits<V>>(value);
  const Int<V> rounded = as<Int<V>>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  return narrow<Like<std::uint16_t, V>, V>(
      select(is_number(value), rounded, splat<Int<V>>(0x7FC0)));
}

/// Narrow types meet lanes of double only in very long windows, which is too rare to vectorise.
template <class V, class T>
inline constexpr bool converts_by_lane = WideScalar<T> || (!is_narrow<V> && sizeof(T) > 1);

/// Loads T as lanes of V. All memory before `end` may be read, and the other lanes are unspecified.
template <class V, class T>
POOLFOLD_INLINE V load_as(const T* from, Prefix<V> prefix, const T* end) {
  if constexpr (std::same_as<T, Scalar<V>>) {
    return load(from, prefix, end);
  } else if constexpr (OneLane<V>) {
    return static_cast<V>(*from);
  } else if constexpr (converts_by_lane<V, T>) {
    V value{};
    for (int i = 0; i < prefix.count; ++i) value[i] = static_cast<Scalar<V>>(from[i]);
    return value;
  } else {
    using Word = Scalar<Packed<T, V>>;
    const auto bits = load(reinterpret_cast<const Word*>(from), Prefix<Packed<T, V>>(prefix),
                           reinterpret_cast<const Word*>(end));
    if constexpr (std::same_as<T, Eigen::half>) {
      return from_half<V>(bits);
    } else if constexpr (std::same_as<T, Eigen::bfloat16>) {
      return from_bfloat16<V>(bits);
    } else if constexpr (is_integers<V>) {
      return as<V>(widen<V>(bits));
    } else {
      return convert<V>(convert<Like<std::int32_t, V>>(widen<V>(bits)));
    }
  }
}

/// Stores lanes of V as the nearest T, ties to even. For an integer T they must be in its range.
/// If they are `exact`, T holds them as they are.
template <bool exact = false, class V, class T>
POOLFOLD_INLINE void store_as(T* to, V value, Prefix<V> prefix) {
  [[maybe_unused]] const auto put = [&]<class Words>(Words words) POOLFOLD_LAMBDA {
    auto* const place = reinterpret_cast<Scalar<Words>*>(to);
    if constexpr (can_stream && sizeof(Words) >= 32) {
      if (prefix.streams) [[unlikely]]
        return stream(place, words);
    }
    store(place, words, Prefix<Words>(prefix));
  };
  if constexpr (std::same_as<T, Scalar<V>>) {
    put(value);
  } else if constexpr (OneLane<V>) {
    *to = static_cast<T>(IntegerScalar<T> ? round(value) : value);
  } else if constexpr (converts_by_lane<V, T>) {
    for (int i = 0; i < prefix.count; ++i) store_as(to + i, value[i], Prefix<Scalar<V>>(1));
  } else if constexpr (std::same_as<T, Eigen::half>) {
    put(to_half(value));
  } else if constexpr (std::same_as<T, Eigen::bfloat16>) {
    put(exact ? narrow<Packed<T, V>, V>(as<Int<V>>(as<Bits<V>>(value) >> 16)) : to_bfloat16(value));
  } else if constexpr (is_integers<V>) {
    put(narrow<Packed<T, V>, V>(as<Int<V>>(value)));
  } else {
    put(narrow<Packed<T, V>, V>(convert<Int<V>>(convert<Like<std::int32_t, V>>(round(value)))));
  }
}

/// The even or the odd lanes of a pack of 16-bit integers, as floats.
template <class V>
POOLFOLD_INLINE Pack<float> floats_of(V words, bool odd) {
  using Real = Pack<float>;
  // Shifting a pair of lanes with V's signedness extends its upper one rightly.
  using Pairs = std::conditional_t<std::is_signed_v<Scalar<V>>, Int<Real>, Bits<Real>>;
  return convert<Real>(as<Int<Real>>(as<Pairs>(as<Bits<Real>>(words) << (odd ? 0 : 16)) >> 16));
}

/// Divides 16-bit integers by counts of up to 256, and rounds ties to even. It takes the counts'
/// reciprocals for the even and for the odd lanes, and quotients must lie within 1024 of 0.
template <class V>
POOLFOLD_INLINE V divide_words(V words, Array<Pack<float>, 2> reciprocals) {
  const auto half = [&](bool odd) POOLFOLD_LAMBDA {
    // A quotient is a tie or at least 2^-9 from one, and the product is much closer to it than
    // that. So rounding to steps of 2^-10 restores the ties, and makes no others.
    const auto in_steps = in_order(floats_of(words, odd) * reciprocals[odd ? 1 : 0] + 0x1.8p13F);
    return as<Bits<Pack<float>>>(in_steps + (0x1.8p23F - 0x1.8p13F));  // It ends in the result.
  };
  return as<V>((half(false) & 0xFFFF) | half(true) << 16);
}

}  // namespace simd
}  // namespace poolfold::inline POOLFOLD_TARGET
