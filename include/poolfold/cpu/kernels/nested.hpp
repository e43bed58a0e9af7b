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

  POOLFOLD_INLINE NestedReader(const Source& from, const Pattern& pattern)
      : Base(from, pattern), nest_(pattern.nest) {}

  /// Merges all taps. Without any, `total` stays as it is.
  template <class Reduction>
  POOLFOLD_INLINE void fold(const Reduction& reduction, States& total) const {
    const Index all_runs =
        nest_.counts[0] * nest_.counts[1] * ceil_divide(nest_.counts[2], run_length);
    if (all_runs == 0) return;

    // Like the bits of a counter, each of these stands for a power of two of the runs so far.
    States partial[sizeof(Index) * 8];
    int depth = 0;
    PerSpatialAxis at{};
    for (Index runs = 1;; ++runs) {
      fold_run(reduction, at, total);
      const bool last = runs == all_runs;
      for (Index carry = last ? 0 : runs; depth > 0 && carry % 2 == 0; carry /= 2) {
        --depth;
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          total[i] = reduction.merge_unordered(total[i], partial[depth][i]);
        });
      }
      if (last) return fold_lanes(reduction, total);
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { partial[depth][i] = total[i]; });
      ++depth;

      at[2] += run_length;
      if (at[2] >= nest_.counts[2]) at = {at[0], at[1] + 1, 0};
      if (at[1] == nest_.counts[1]) at = {at[0] + 1, 0, 0};
    }
  }

 private:
  static constexpr Index run_length = 32;

  // The chunks from `at` on, and the row's tail if the run ends there.
  template <class Reduction>
  POOLFOLD_INLINE void fold_run(const Reduction& reduction, const PerSpatialAxis& at,
                                States& total) const {
    Index offset = 0;
    Index number = nest_.first_number;
    unroll<spatial_axes>([&](std::size_t a) POOLFOLD_LAMBDA {
      offset += at[a] * nest_.steps[a];
      number += at[a] * nest_.number_steps[a];
    });
    const auto read = [&](std::size_t i, simd::Prefix<V> wanted) POOLFOLD_LAMBDA {
      return reduction.at_tap(this->read(i, offset, wanted), simd::splat<Int>(number));
    };
    simd::Prefix<V> chunk(nest_.chunk_pixels * this->lanes.count);
    const Index left = nest_.counts[2] - at[2];
    unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { total[i] = read(i, chunk); });
    for (Index n = (std::min)(left, run_length);;) {
      offset += nest_.steps[2];
      number += nest_.number_steps[2];
      if (--n == 0) break;
      unroll<width>([&](std::size_t i)
                        POOLFOLD_LAMBDA { total[i] = reduction.merge(total[i], read(i, chunk)); });
    }
    if (left > run_length || nest_.tail_pixels == 0) return;
    simd::Prefix<V> tail(nest_.tail_pixels * this->lanes.count);
    unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
      total[i] = simd::select(simd::iota<Int>() < tail.count,
                              reduction.merge(total[i], read(i, tail)), total[i]);
    });
  }

  // Merges a chunk's pixels into the first one, by halves.
  template <class Reduction>
  POOLFOLD_INLINE void fold_lanes(const Reduction& reduction, States& total) const {
    if constexpr (!simd::OneLane<V>) {
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
        total[i] = reduction.at_tap(total[i], load_table<V>(nest_.numbers));
      });
      for (int pixels = nest_.chunk_pixels; pixels > 1; pixels = (pixels + 1) / 2) {
        const Int from = simd::iota<Int>() + (pixels + 1) / 2 * this->lanes.count;
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          State upper = simd::make_fields<State>([&](std::size_t f) POOLFOLD_LAMBDA {
            return simd::permute(simd::field(total[i], f), from);
          });
          total[i] = simd::select(from < pixels * this->lanes.count,
                                  reduction.merge_unordered(total[i], upper), total[i]);
        });
      }
    }
  }

  const Nest& nest_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
