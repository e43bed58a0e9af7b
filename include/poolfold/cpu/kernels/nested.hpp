#pragma once

#include <algorithm>

#include "poolfold/cpu/kernels/blocks.hpp"
#include "poolfold/simd/permute.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Reads long windows in memory order. It merges short runs of taps, and then those pairwise, so
/// the error of a sum grows only with the logarithm of its length.
template <class Source, std::size_t width>
struct NestedReader : Blocks<Source, width> {
  using Base = Blocks<Source, width>;
  using typename Base::Int;
  using typename Base::State;
  using typename Base::States;
  using typename Base::V;

  /// Merges all taps. A block without any gives zeros.
  template <class Reduction>
  POOLFOLD_INLINE States fold(const Reduction& reduction) const {
    const Nest& nest = this->pattern.nest;
    const Index all_runs =
        nest.counts[0] * nest.counts[1] * ceil_divide(nest.counts[2], run_length);
    if (all_runs == 0) return {};

    // Like the bits of a counter, each of these stands for a power of two of the runs so far.
    States partial[sizeof(Index) * 8];
    int depth = 0;
    PerSpatialAxis at{};
    for (Index runs = 1;; ++runs) {
      States total = fold_run(reduction, at);
      const bool last = runs == all_runs;
      for (Index carry = last ? 0 : runs; depth > 0 && carry % 2 == 0; carry /= 2) {
        Base::merge_unordered(reduction, total, partial[--depth], true);
      }
      if (last) return fold_lanes(reduction, total);
      partial[depth++] = total;

      at[2] += run_length;
      if (at[2] >= nest.counts[2]) at = {at[0], at[1] + 1, 0};
      if (at[1] == nest.counts[1]) at = {at[0] + 1, 0, 0};
    }
  }

 private:
  static constexpr Index run_length = 32;

  // The chunks from `at` on, and the row's tail if the run ends there.
  template <class Reduction>
  POOLFOLD_INLINE States fold_run(const Reduction& reduction, const PerSpatialAxis& at) const {
    const Nest& nest = this->pattern.nest;
    Index offset = 0;
    Index number = nest.first_number;
    POOLFOLD_UNROLL
    for (std::size_t a = 0; a < spatial_axes; ++a) {
      offset += at[a] * nest.steps[a];
      number += at[a] * nest.number_steps[a];
    }
    const auto read_next = [&](simd::Prefix<V> lanes) POOLFOLD_LAMBDA {
      const States states =
          Base::template at_tap<Reduction>(this->read(offset, lanes), simd::splat<Int>(number));
      offset += nest.steps[2];
      number += nest.number_steps[2];
      return states;
    };
    const simd::Prefix<V> chunk(nest.chunk_pixels * this->pattern.lanes);
    const Index left = nest.counts[2] - at[2];
    States total = read_next(chunk);
    for (Index n = (std::min)(left, run_length); n > 1; --n)
      Base::merge(reduction, total, read_next(chunk));
    if (left <= run_length && nest.tail_pixels > 0) {
      const int tail = nest.tail_pixels * this->pattern.lanes;
      Base::merge_unordered(reduction, total, read_next(simd::Prefix<V>(tail)),
                            simd::iota<Int>() < tail);
    }
    return total;
  }

  // Merges a chunk's pixels into the first one, by halves.
  template <class Reduction>
  POOLFOLD_INLINE States fold_lanes(const Reduction& reduction, States total) const {
    if constexpr (!simd::OneLane<V>) {
      total = Base::template at_tap<Reduction>(total, Base::load_table(this->pattern.nest.numbers));
      for (int pixels = this->pattern.nest.chunk_pixels; pixels > 1;) {
        const int kept = (pixels + 1) / 2;
        const Int from = simd::iota<Int>() + kept * this->pattern.lanes;
        States upper;
        POOLFOLD_UNROLL
        for (std::size_t i = 0; i < width; ++i) {
          upper[i] = simd::make_fields<State>([&](std::size_t f) POOLFOLD_LAMBDA {
            return simd::permute(simd::field(total[i], f), from);
          });
        }
        Base::merge_unordered(reduction, total, upper, from < pixels * this->pattern.lanes);
        pixels = kept;
      }
    }
    return total;
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
