#pragma once

#include "poolfold/cpu/kernels/blocks.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Reads each tap with one load.
template <class Source, std::size_t width>
struct DirectReader : Blocks<Source, width> {
  using Base = Blocks<Source, width>;
  using typename Base::Int;
  using typename Base::States;
  using typename Base::V;

  /// Merges all taps. Without any, `total` stays as it is.
  template <class Reduction>
  POOLFOLD_INLINE void fold(const Reduction& reduction, States& total) const {
    const Tap* tap = this->pattern.taps.data();
    const Tap* const end = tap + this->pattern.taps.size();
    if (tap == end) return;
    simd::Prefix<V> lanes(this->pattern.lanes);
    const auto read = [&](std::size_t i) POOLFOLD_LAMBDA {
      return reduction.at_tap(this->read(i, tap->offset, lanes), simd::splat<Int>(tap->number));
    };
    unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { total[i] = read(i); });
    while (++tap != end) {
      unroll<width>([&](std::size_t i)
                        POOLFOLD_LAMBDA { total[i] = reduction.merge(total[i], read(i)); });
    }
  }

  /// Calls visit(block, state, tap numbers, lanes that have the tap) for each tap.
  template <class Visit>
  POOLFOLD_INLINE void for_each(Visit visit) const {
    simd::Prefix<V> lanes(this->pattern.lanes);
    for (const Tap& tap : this->pattern.taps) {
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
        visit(i, this->read(i, tap.offset, lanes), simd::splat<Int>(tap.number), true);
      });
    }
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
