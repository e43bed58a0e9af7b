#pragma once

#include "poolfold/cpu/kernels/blocks.hpp"
#include "poolfold/simd/permute.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Reads whole vectors of each row, and picks every lane's taps from them.
template <class Source, std::size_t width>
struct PickedReader : Blocks<Source, width> {
  using Base = Blocks<Source, width>;
  using typename Base::Int;
  using typename Base::State;
  using typename Base::States;
  using typename Base::V;

  POOLFOLD_INLINE Counts<V> counts() const {
    const auto lanes = [](const LaneTable& table) POOLFOLD_LAMBDA {
      return simd::convert<V>(simd::load<simd::Like<std::int32_t, V>>(table.data()));
    };
    const Counts<V> rows = Base::counts();
    return {rows.real * lanes(columns().real), rows.padded * lanes(columns().padded)};
  }

  /// Merges the rows first, so that a window of k by k costs k picks. Lanes without a tap give
  /// zeros.
  template <class Reduction>
  POOLFOLD_INLINE States fold(const Reduction& reduction) const {
    if (this->pattern.taps.empty()) return {};
    return columns().two_vectors ? fold_segments<true>(reduction) : fold_segments<false>(reduction);
  }

  /// Calls visit(states, tap numbers, lanes that have the tap) for each tap.
  template <class Visit>
  POOLFOLD_INLINE void for_each(Visit visit) const {
    if (columns().two_vectors) return follow_steps<true>(visit);
    follow_steps<false>(visit);
  }

 private:
  struct Vectors {
    States low;
    States high;
  };

  POOLFOLD_INLINE const Columns& columns() const { return *this->pattern.columns; }

  template <bool two>
  POOLFOLD_INLINE Vectors read_row(Index offset, simd::Prefix<V> low, simd::Prefix<V> high) const {
    return {this->read(offset, low), two ? this->read(offset + simd::lanes<V>, high) : States{}};
  }

  template <bool two>
  POOLFOLD_INLINE static States pick_from(const Vectors& vectors, Int from) {
    States picked;
    POOLFOLD_UNROLL
    for (std::size_t i = 0; i < width; ++i) {
      picked[i] = simd::make_fields<State>([&](std::size_t f) POOLFOLD_LAMBDA {
        const V low = simd::field(vectors.low[i], f);
        return two ? simd::permute(low, simd::field(vectors.high[i], f), from)
                   : simd::permute(low, from);
      });
    }
    return picked;
  }

  template <bool two, class Reduction>
  POOLFOLD_INLINE Vectors fold_rows(const Reduction& reduction, const Segment& segment) const {
    const simd::Prefix<V> low(segment.low_lanes);
    const simd::Prefix<V> high(segment.high_lanes);
    const auto read = [&](const Tap& row) POOLFOLD_LAMBDA {
      const Vectors vectors = read_row<two>(segment.offset + row.offset, low, high);
      const Int number = simd::splat<Int>(row.number);
      return Vectors{Base::template at_tap<Reduction>(vectors.low, number),
                     Base::template at_tap<Reduction>(vectors.high, number)};
    };
    const Tap* row = this->pattern.taps.data();
    const Tap* const end = row + this->pattern.taps.size();
    Vectors total = read(*row);
    while (++row != end) {
      const Vectors next = read(*row);
      Base::merge(reduction, total.low, next.low);
      if constexpr (two) Base::merge(reduction, total.high, next.high);
    }
    return total;
  }

  template <bool two, class Reduction>
  POOLFOLD_INLINE States fold_segments(const Reduction& reduction) const {
    States total{};
    for (const Segment& segment : columns().segments) {
      const Vectors rows = fold_rows<two>(reduction, segment);
      const auto take = [&](const Pick& pick) POOLFOLD_LAMBDA {
        return Base::template at_tap<Reduction>(pick_from<two>(rows, Base::load_table(pick.from)),
                                                Base::load_table(pick.number));
      };
      const Pick* pick = segment.picks.data();
      const Pick* const end = pick + segment.picks.size();
      if (&segment == columns().segments.data()) [[likely]] {
        const States first = take(*pick);
        const auto present = Base::load_table(pick++->from) >= 0;
        POOLFOLD_UNROLL
        for (std::size_t i = 0; i < width; ++i) total[i] = simd::select(present, first[i], State{});
      }
      for (; pick != end; ++pick) {
        Base::merge_unordered(reduction, total, take(*pick), Base::load_table(pick->from) >= 0);
      }
    }
    return total;
  }

  template <bool two, class Visit>
  POOLFOLD_INLINE void follow_steps(Visit visit) const {
    Vectors row{};
    for (const Step& step : this->pattern.steps) {
      if (step.load != nullptr) {
        row = read_row<two>(step.row.offset, simd::Prefix<V>(step.load->low_lanes),
                            simd::Prefix<V>(step.load->high_lanes));
      }
      const Int from = Base::load_table(step.pick->from);
      visit(pick_from<two>(row, from), Base::load_table(step.pick->number) + step.row.number,
            from >= 0);
    }
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
