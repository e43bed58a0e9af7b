#pragma once

#include <algorithm>

#include "poolfold/cpu/kernels/blocks.hpp"
#include "poolfold/simd/permute.hpp"
#include "poolfold/simd/transpose.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Reads long windows in memory order. It merges short runs of taps, and then those pairwise, so
/// the error of a sum grows only with the logarithm of its length.
template <class Source, std::size_t width>
struct PairwiseReader : Blocks<Source, width> {
  using Base = Blocks<Source, width>;
  using typename Base::Int;
  using typename Base::State;
  using typename Base::States;
  using typename Base::V;

  POOLFOLD_INLINE PairwiseReader(const Source& from, const Pattern& pattern)
      : Base(from, pattern),
        loops_(pattern.loops),
        chunk_(loops_.chunk_pixels * pattern.lanes),
        tail_(loops_.tail_pixels * pattern.lanes),
        all_runs_(loops_.counts[0] * loops_.counts[1] * runs_in_row(loops_)) {}

  static constexpr Walk walk = Walk::long_groups;

  /// Merges all taps. Without any, `total` stays as it is. Returns whether it has joined the
  /// blocks' results, one lane each, in the first total.
  template <class Reduction>
  POOLFOLD_INLINE bool fold(const Reduction& reduction, const Index* targets, States& total) {
    if (all_runs_ == 0) return false;

    // A stack of partial results, each of 2^k runs. Equal sizes merge, as a binary counter carries.
    States partial[sizeof(Index) * 8];
    int depth = 0;
    PerSpatialAxis at{};
    Index offset = 0;
    Index number = loops_.first_number;
    std::size_t taken = 0;
    for (Index runs = 1;;) {
      const bool is_long = loops_.counts[2] - at[2] > spread_length;
      const bool spreads = is_long && loops_.spread;
      if (spreads) [[unlikely]]
        shift_origins(1);
      fold_run(reduction, loops_.counts[2] - at[2], offset, number, total);
      if (spreads) [[unlikely]] {
        shift_origins(-1);
        merge_spread(reduction, total);
      } else if (is_long) [[unlikely]] {
        // Whether blocks share out a long stretch depends on the batch. If they do not, they take
        // its runs one after another, and merge them in the same order.
        if (taken > 0)
          unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
            total[i] = reduction.merge(partial[depth][i], total[i]);
          });
        taken = (taken + 1) % width;
        if (taken > 0) {
          unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { partial[depth][i] = total[i]; });
          offset += run_length * loops_.steps[2];
          number += run_length * loops_.number_steps[2];
          continue;
        }
      }
      const bool last = runs == all_runs_;
      for (Index carry = last ? 0 : runs; depth > 0 && carry % 2 == 0; carry /= 2) {
        --depth;
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          total[i] = reduction.merge_unordered(total[i], partial[depth][i]);
        });
      }
      if (last) return fold_lanes(reduction, targets, total);
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { partial[depth][i] = total[i]; });
      ++depth;
      ++runs;

      at[2] += is_long ? spread_length : run_length;
      if (at[2] >= loops_.counts[2]) at = {at[0], at[1] + 1, 0};
      if (at[1] == loops_.counts[1]) at = {at[0] + 1, 0, 0};
      offset = 0;
      number = loops_.first_number;
      unroll<spatial_axes>([&](std::size_t a) POOLFOLD_LAMBDA {
        offset += at[a] * loops_.steps[a];
        number += at[a] * loops_.number_steps[a];
      });
    }
  }

 private:
  static constexpr Index run_length = tuning::run_length;
  static constexpr Index spread_length = Index{width} * run_length;

  // The last chunks of a row are never spread, since its tail follows them.
  static Index runs_in_row(const Loops& loops) {
    const Index spread = larger(loops.counts[2] - 1, Index{0}) / spread_length;
    return spread + ceil_divide(loops.counts[2] - spread * spread_length, run_length);
  }

  POOLFOLD_INLINE void shift_origins(Index runs) {
    unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
      this->origins[i] += static_cast<Index>(i) * runs * run_length * loops_.steps[2];
    });
  }

  // Merges the consecutive runs that the blocks have taken, one each, and gives all the result.
  template <class Reduction>
  POOLFOLD_INLINE void merge_spread(const Reduction& reduction, States& total) const {
    unroll<width - 1>([&](std::size_t i) POOLFOLD_LAMBDA {
      const Index number = static_cast<Index>(i + 1) * run_length * loops_.number_steps[2];
      total[0] =
          reduction.merge(total[0], reduction.at_tap(total[i + 1], simd::splat<Int>(number)));
    });
    unroll<width - 1>([&](std::size_t i) POOLFOLD_LAMBDA { total[i + 1] = total[0]; });
  }

  POOLFOLD_INLINE void fetch_ahead([[maybe_unused]] Index offset) const {
    const auto& input = this->source;  // nvcc garbles `this` in a requires-expression.
    if constexpr (requires { input.x; }) {
      if (ahead_ == 0) return;
      const auto* const x = input.x;
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
        simd::prefetch(reinterpret_cast<std::uintptr_t>(x) +
                       static_cast<std::uintptr_t>(ahead_ + this->origins[i] + offset) * sizeof *x);
      });
    }
  }

  // Merges one run of the `left` chunks that remain in a row, and the row's tail if it ends there.
  template <class Reduction>
  POOLFOLD_INLINE void fold_run(const Reduction& reduction, Index left, Index offset,
                                Index first_number, States& total) {
    Int number = simd::splat<Int>(first_number);
    const Int number_step = simd::splat<Int>(loops_.number_steps[2]);
    const auto read = [&](std::size_t i, simd::Prefix<V> wanted) POOLFOLD_LAMBDA {
      return reduction.at_tap(this->read(i, offset, wanted), number);
    };
    simd::with_known_prefix(chunk_, [&](simd::Prefix<V> chunk) POOLFOLD_LAMBDA {
      fetch_ahead(offset);
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { total[i] = read(i, chunk); });
      for (Index n = smaller(left, run_length);;) {
        offset += loops_.steps[2];
        if (--n == 0) break;
        fetch_ahead(offset);
        number += number_step;
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          total[i] = reduction.merge(total[i], read(i, chunk));
        });
      }
    });
    if (left > run_length || tail_.count == 0) return;
    fetch_ahead(offset);
    number += number_step;
    unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
      total[i] = simd::select(simd::iota<Int>() < simd::splat<Int>(tail_.count),
                              reduction.merge(total[i], read(i, tail_)), total[i]);
    });
  }

  // Merges a chunk's pixels into the first one, by halves.
  template <class Reduction>
  POOLFOLD_INLINE bool fold_lanes(const Reduction& reduction, const Index* targets,
                                  States& total) const {
    if constexpr (!simd::OneLane<V>) {
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
        total[i] = reduction.at_tap(total[i], load_numbers<V>(loops_.numbers));
      });
      if (loops_.chunk_pixels == simd::lanes<V>) {
        if constexpr (simd::lanes<V> >= width) {
          // Targets ascend, except that the last may repeat to fill the group. So these two tests
          // show that they are consecutive, and their results can be stored as one pack.
          const bool neighbours = targets[width - 1] == targets[0] + Index{width} - 1 &&
                                  targets[width - 1] != targets[width - 2];
          if (neighbours) return join_lanes(reduction, total);
        }
        // The same merges as in join_lanes, so that both give the same bits.
        for (int left = simd::lanes<V>; left > 1; left /= 2) {
          unroll<width>([&](std::size_t i)
                            POOLFOLD_LAMBDA { total[i] = halved(reduction, total[i], total[i]); });
        }
        return false;
      }
      for (int pixels = loops_.chunk_pixels; pixels > 1; pixels = (pixels + 1) / 2) {
        const Int from = simd::iota<Int>() + simd::splat<Int>((pixels + 1) / 2 * this->lanes.count);
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          State upper = simd::make_fields<State>([&](std::size_t f) POOLFOLD_LAMBDA {
            return simd::permute(simd::field(total[i], f), from);
          });
          total[i] = simd::select(from < simd::splat<Int>(pixels * this->lanes.count),
                                  reduction.merge_unordered(total[i], upper), total[i]);
        });
      }
    }
    return false;
  }

  // Merges neighbouring lanes: those of a into the lower half of the result, and b's into the
  // upper.
  template <class Reduction>
  POOLFOLD_INLINE static State halved(const Reduction& reduction, State a, State b) {
    return reduction.merge_unordered(shuffle_fields<simd::EveryOther<0>>(a, b),
                                     shuffle_fields<simd::EveryOther<1>>(a, b));
  }

  // Reduces all the blocks at once, so that no merge works on idle lanes.
  template <class Reduction>
  POOLFOLD_INLINE static bool join_lanes(const Reduction& reduction, States& total) {
    unroll<width - 1>([&](std::size_t n) POOLFOLD_LAMBDA {
      // Level by level, as in a tree: `left` vectors remain, of which these two are next.
      const std::size_t left = std::bit_ceil(width - n);
      const std::size_t pair = n - (width - left);
      total[pair] = halved(reduction, total[2 * pair], total[2 * pair + 1]);
    });
    unroll<std::countr_zero(simd::lanes<V> / width)>([&](std::size_t /*round*/) POOLFOLD_LAMBDA {
      total[0] = halved(reduction, total[0], total[0]);
    });
    return true;
  }

  const Loops& loops_;
  simd::Prefix<V> chunk_;
  simd::Prefix<V> tail_;
  Index all_runs_;
  Index ahead_ = loops_.ahead;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
