#pragma once

#include "poolfold/simd/pack.hpp"

namespace poolfold::inline POOLFOLD_TARGET::simd {

/// A bijection of 32-bit words in which every input bit reaches every output bit. The shifts and
/// multipliers are those of MurmurHash3's finaliser.
template <class Word>
POOLFOLD_FUNCTION Word scramble(Word word) {
  word = (word ^ word >> 16) * 0x85EBCA6BU;
  word = (word ^ word >> 13) * 0xC2B2AE35U;
  return word ^ word >> 16;
}

/// A number in [0, 1), in steps of 2^-24, that depends on `key` and `counter` alone.
template <class V>
POOLFOLD_FUNCTION V uniform(std::uint64_t key, Like<std::uint32_t, V> counter) {
  const auto bits = scramble(scramble(counter + static_cast<std::uint32_t>(key)) ^
                             static_cast<std::uint32_t>(key >> 32));
  return convert<V>(as<Like<std::int32_t, V>>(bits >> 8)) * splat<V>(0x1p-24);
}

}  // namespace poolfold::inline POOLFOLD_TARGET::simd
