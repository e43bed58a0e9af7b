#pragma once

#include "poolfold/cpu/kernels/blocks.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Reads each tap with one load.
template <class Source, std::size_t width>
struct DirectReader : Blocks<Source, width> {
  using Base = Blocks<Source, width>;
  using typename Base::Int;
  using typename Base::States;

  POOLFOLD_INLINE DirectReader(const Source& from, const Pattern& pattern)
      : Base(from, pattern), strip_taps(pattern.strip_taps) {}

  /// Merges all taps. Without any, `total` stays as it is.
  template <class Reduction>
  POOLFOLD_INLINE void fold(const Reduction& reduction, States& total) const {
    simd::with_known_prefix(this->lanes,
                            [&](auto wanted) POOLFOLD_LAMBDA { fold(reduction, wanted, total); });
  }

  template <class Reduction, class Lanes>
  POOLFOLD_INLINE void fold(const Reduction& reduction, Lanes wanted, States& total) const {
    for (const Tap* tap = this->first_tap; tap != this->end_tap;) {
      const bool is_first = tap == this->first_tap;
      const Tap* const end = ByColumns<Reduction> ? tap + strip_taps : this->end_tap;
      const auto read = [&](std::size_t i) POOLFOLD_LAMBDA {
        return reduction.at_tap(this->read(i, tap->offset, wanted), simd::splat<Int>(tap->number));
      };
      States strip;
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { strip[i] = read(i); });
      while (++tap != end)
        unroll<width>([&](std::size_t i)
                          POOLFOLD_LAMBDA { strip[i] = reduction.merge(strip[i], read(i)); });
      if (!ByColumns<Reduction> || is_first) {
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { total[i] = strip[i]; });
      } else {
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          total[i] = reduction.merge_unordered(total[i], strip[i]);
        });
      }
    }
  }

  Index strip_taps;

  POOLFOLD_INLINE Index size() const { return this->end_tap - this->first_tap; }

  /// Calls visit(block, state, tap numbers, lanes that have the tap) for each tap of the list.
  template <class Visit>
  POOLFOLD_INLINE void for_each(Visit visit) const {
    for (const Tap* tap = this->first_tap; tap != this->end_tap; ++tap) {
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
        visit(i, this->read(i, tap->offset, this->lanes), simd::splat<Int>(tap->number), true);
      });
    }
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
