#pragma once

// Pools one axis under windows of any width, in scratch and without tables. Four neighbouring
// windows of n taps make one of 4 n, so a few passes give the windows of every power of four. The
// digits of the width in base four then say which of those to join. Every pass runs along memory,
// whatever the layout, and a sum's error grows only with the logarithm of the width.
#include <algorithm>

#include "poolfold/cpu/kernels/blocks.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

template <class Arrays, class Reduction>
class Doubler {
  using V = typename Arrays::V;
  using State = StateOfSource<Arrays>;

 public:
  Doubler(const Doubling& shape, const Reduction& reduction)
      : shape_(shape), reduction_(reduction) {}

  /// The results go to the start of `to`. The plan has reserved working room after them.
  POOLFOLD_NOINLINE void run(Arrays from, Arrays to) const {
    const Doubling& shape = shape_;
    const Arrays powers = moved(to, shape.lines * shape.targets);
    for (Index line = 0; line < shape.lines; ++line) {
      const Arrays sources = moved(from, line * shape.sources);
      const Arrays results = moved(to, line * shape.targets);
      const Arrays joined = shape.target_step == 1 ? results : moved(powers, shape.positions());
      Part power{sources, -shape.first_source, 1, {shape.first_source, shape.sources}};
      if (shape.has_zeros) {
        for (std::size_t f = 0; f < simd::Fields<State>::count; ++f)
          std::fill_n(powers.at(0, f), shape.positions() * shape.unit, 0);
        copy_rows(sources, 1, moved(powers, shape.first_source), shape.source_step, shape.sources);
        power = {powers, 0, 1, {0, shape.positions()}};
      }
      Part window{joined, 0, 0, {}};
      for (Index digits = shape.size; digits > 0; digits /= 4) {
        if (digits % 4 > 0) window = join(window, power, digits % 4, joined, shape.starts());
        if (digits >= 4)
          power = join({powers, 0, 0, {}}, power, 4, powers,
                       shape.positions() - (4 * power.taps - 1) * shape.dilation);
      }
      if (shape.target_step > 1) copy_rows(joined, shape.target_step, results, 1, shape.targets);
    }
  }

 private:
  // The window of `taps` taps at each position. One that holds only padding has no state.
  struct Part {
    Arrays states;
    Index row_of_position_0;
    Index taps;
    Range with_state;
  };

  // One of the runs of states that a pass merges.
  struct Term {
    Arrays states;
    Index number;
  };

  Arrays moved(Arrays arrays, Index rows) const {
    return {arrays.first + rows * shape_.unit, arrays.field_stride};
  }

  // Writes, for the first `count` positions, `head` followed by `times` windows of `tail`. The
  // result may take the place of either, since a pass reads nothing that lies before what it
  // writes.
  POOLFOLD_NOINLINE Part join(const Part& head, const Part& tail, Index times, Arrays to,
                              Index count) const {
    const Index taps = head.taps + times * tail.taps;
    const Index first = tail.with_state.first - (taps - tail.taps) * shape_.dilation;
    const Range with_state{first, tail.with_state.end() - first};
    // Near the borders some terms are missing, so the positions are taken in stretches with the
    // same ones.
    for (Index at = larger(first, Index{0}), end = 0; at < smaller(count, with_state.end());
         at = end) {
      end = count;
      Array<Term, 4> terms;
      std::size_t present = 0;
      for (Index n = head.taps > 0 ? -1 : 0; n < times; ++n) {
        const Part& part = n < 0 ? head : tail;
        const Index tap = n < 0 ? 0 : head.taps + n * tail.taps;
        const Index position = at + tap * shape_.dilation;
        if (position >= part.with_state.end()) continue;
        const bool has_begun = position >= part.with_state.first;
        end = smaller(end,
                      at + (has_begun ? part.with_state.end() : part.with_state.first) - position);
        if (has_begun)
          terms[present++] = {moved(part.states, part.row_of_position_0 + position),
                              tap * shape_.number_step};
      }
      if (present > 0) merge_terms(terms, present, moved(to, at), (end - at) * shape_.unit);
    }
    return {to, 0, taps, with_state};
  }

  template <std::size_t most = 4>
  POOLFOLD_KERNEL void merge_terms(const Array<Term, 4>& shared, std::size_t present, Arrays to,
                                   Index count) const {
    if constexpr (most > 1) {
      if (present < most) return merge_terms<most - 1>(shared, present, to, count);
    }
    // The compiler knows that no store changes these copies.
    const Reduction reduction = reduction_;
    Term terms[most];
    unroll<most>([&](std::size_t n) POOLFOLD_LAMBDA { terms[n] = shared[n]; });
    simd::for_each_pack<V>(count, [&](Index at, simd::Prefix<V> lanes) POOLFOLD_LAMBDA {
      State total{};
      unroll<most>([&](std::size_t n) POOLFOLD_LAMBDA {
        const State state = reduction.at_tap(terms[n].states.read(at, lanes),
                                             simd::splat<simd::Int<V>>(terms[n].number));
        total = n == 0 ? state : reduction.merge(total, state);
      });
      to.write(at, lanes, total, Counts<V>{});
    });
  }

  POOLFOLD_NOINLINE void copy_rows(Arrays from, Index from_step, Arrays to, Index to_step,
                                   Index rows) const {
    const Index unit = from_step == to_step ? rows * shape_.unit : shape_.unit;
    for (std::size_t f = 0; f < simd::Fields<State>::count; ++f) {
      for (Index row = 0; row < (from_step == to_step ? 1 : rows); ++row) {
        if (unit == 1) *to.at(row * to_step, f) = *from.at(row * from_step, f);
        if (unit > 1)
          std::copy_n(from.at(row * from_step * unit, f), unit, to.at(row * to_step * unit, f));
      }
    }
  }

  const Doubling& shape_;
  const Reduction& reduction_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
