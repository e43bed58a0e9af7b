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

  /// Merges all taps. A block without any gives zeros.
  template <class Reduction>
  POOLFOLD_INLINE States fold(const Reduction& reduction) const {
    if (this->pattern.taps.empty()) return {};
    const simd::Prefix<V> lanes(this->pattern.lanes);
    const auto read = [&](const Tap& tap) POOLFOLD_LAMBDA {
      return Base::template at_tap<Reduction>(this->read(tap.offset, lanes),
                                              simd::splat<Int>(tap.number));
    };
    const Tap* tap = this->pattern.taps.data();
    const Tap* const end = tap + this->pattern.taps.size();
    States total = read(*tap);
    while (++tap != end) Base::merge(reduction, total, read(*tap));
    return total;
  }

  /// Calls visit(states, tap numbers, lanes that have the tap) for each tap.
  template <class Visit>
  POOLFOLD_INLINE void for_each(Visit visit) const {
    const simd::Prefix<V> lanes(this->pattern.lanes);
    for (const Tap& tap : this->pattern.taps) {
      visit(this->read(tap.offset, lanes), simd::splat<Int>(tap.number), true);
    }
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
