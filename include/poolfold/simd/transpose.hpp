// Lane shuffles that are fixed at compile time, so that every instruction set has a quick form.
#pragma once

#include <algorithm>

#include "poolfold/simd/memory.hpp"

namespace poolfold::inline POOLFOLD_TARGET::simd {

/// Lane i of the result is lane From::lane(i) of a followed by b.
template <class From, class V>
POOLFOLD_INLINE V shuffle(V a, V b) {
  return [&]<int... i>(std::integer_sequence<int, i...>) POOLFOLD_LAMBDA {
#if defined(__CUDACC__)  // nvcc drops the dots, and has one lane anyway.
#elif defined(__clang__)
    return __builtin_shufflevector(a, b, From::lane(i)...);
#elif defined(__GNUC__)  // GCC has Clang's builtin only from version 12 on.
    return __builtin_shuffle(a, b, decltype(a == b){From::lane(i)...});
#endif
  }
  (std::make_integer_sequence<int, lanes<V>>{});
}

/// Every other group of `size` lanes, from group `first` on.
template <int first, int size = 1>
struct EveryOther {
  static constexpr int lane(int i) { return (i / size * 2 + first) * size + i % size; }
};

/// Every other lane of a followed by b, from lane `first` on, but not in order: within each 16
/// bytes, those of a come before those of b. That spares the slow shuffles that cross 16 bytes.
template <int first, class V>
struct EveryOtherNearby {
  static constexpr int size = 16 / sizeof(Scalar<V>);
  static constexpr int lane(int i) {
    return i % size / (size / 2) * lanes<V> + i / size * size + i % (size / 2) * 2 + first;
  }
};

/// Puts what that gives in order.
template <class V>
struct FromNearby {
  static constexpr int size = 16 / sizeof(Scalar<V>);
  static constexpr int lane(int i) {
    return i % (lanes<V> / 2) / (size / 2) * size + i / (lanes<V> / 2) * (size / 2) +
           i % (size / 2);
  }
};

/// Within each group of `size` of the `all` lanes, one half of a and of b, by turns.
template <int half, int size, int all>
struct Interleaved {
  static constexpr int lane(int i) {
    return i % 2 * all + i / size * size + half * size / 2 + i % size / 2;
  }
};

/// Reads a square of lanes by lanes, and writes its columns as rows.
template <class V>
POOLFOLD_INLINE void transpose(const Scalar<V>* from, Index from_step, Scalar<V>* to,
                               Index to_step) {
  constexpr int all = lanes<V>;
  // Shuffles within 16 bytes, and those of whole 16 bytes, are single instructions everywhere.
  constexpr int size = (std::min)(all, 16 / int{sizeof(Scalar<V>)});
  V rows[all];
  V next[all];
  const auto each_row = [](auto step) POOLFOLD_LAMBDA { unroll<std::size_t{all}>(step); };
  const auto take_next = [&](std::size_t i) POOLFOLD_LAMBDA { rows[i] = next[i]; };
  each_row([&](std::size_t i)
               POOLFOLD_LAMBDA { rows[i] = load<V>(from + static_cast<Index>(i) * from_step); });
  if constexpr (size > 1) {
    unroll<std::countr_zero(unsigned{size})>([&](std::size_t /*round*/) POOLFOLD_LAMBDA {
      unroll<all / 2>([&](std::size_t pair) POOLFOLD_LAMBDA {
        const std::size_t a = pair / (size / 2) * size + pair % (size / 2);
        next[2 * pair] = shuffle<Interleaved<0, size, all>>(rows[a], rows[a + size / 2]);
        next[2 * pair + 1] = shuffle<Interleaved<1, size, all>>(rows[a], rows[a + size / 2]);
      });
      each_row(take_next);
    });
  }
  if constexpr (all > size) {
    unroll<std::countr_zero(unsigned{all / size})>([&](std::size_t /*round*/) POOLFOLD_LAMBDA {
      unroll<all / 2>([&](std::size_t pair) POOLFOLD_LAMBDA {
        const std::size_t a = pair / size * 2 * size + pair % size;
        next[pair] = shuffle<EveryOther<0, size>>(rows[a], rows[a + size]);
        next[pair + all / 2] = shuffle<EveryOther<1, size>>(rows[a], rows[a + size]);
      });
      each_row(take_next);
    });
  }
  each_row([&](std::size_t i)
               POOLFOLD_LAMBDA { store(to + static_cast<Index>(i) * to_step, rows[i]); });
}

}  // namespace poolfold::inline POOLFOLD_TARGET::simd
