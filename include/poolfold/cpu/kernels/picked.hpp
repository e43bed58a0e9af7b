#pragma once

#include "poolfold/cpu/kernels/blocks.hpp"
#include "poolfold/simd/permute.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Reads one or `two` whole vectors of each row, and picks every lane's taps from them.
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
    return {Base::counts().real * lanes(columns().real),
            Base::counts().padded * lanes(columns().padded)};
  }

  /// Merges the rows first, so that a window of k by k costs k picks. Without any tap, `total`
  /// stays as it is; a lane without any gets zeros.
  template <class Reduction>
  POOLFOLD_INLINE void fold(const Reduction& reduction, States& total) const {
    if (this->pattern.taps.empty()) return;
    if (columns().two_vectors) return fold_segments<true>(reduction, total);
    fold_segments<false>(reduction, total);
  }

  /// Calls visit(block, state, tap numbers, lanes that have the tap) for each tap.
  template <class Visit>
  POOLFOLD_INLINE void for_each(Visit visit) const {
    if (columns().two_vectors) return follow_steps<true>(visit);
    follow_steps<false>(visit);
  }

 private:
  POOLFOLD_INLINE const Columns& columns() const { return *this->pattern.columns; }

  template <bool two>
  POOLFOLD_INLINE static State pick_from(State low, State high, Int from) {
    return simd::make_fields<State>([&](std::size_t f) POOLFOLD_LAMBDA {
      return two ? simd::permute(simd::field(low, f), simd::field(high, f), from)
                 : simd::permute(simd::field(low, f), from);
    });
  }

  template <bool two, class Reduction>
  POOLFOLD_INLINE void fold_rows(const Reduction& reduction, const Segment& segment, States& low,
                                 States& high) const {
    const Tap* row = this->pattern.taps.data();
    const Tap* const end = row + this->pattern.taps.size();
    simd::Prefix<V> low_lanes(segment.low_lanes);
    simd::Prefix<V> high_lanes(segment.high_lanes);
    const auto read = [&](std::size_t i, bool second) POOLFOLD_LAMBDA {
      const Index offset = segment.offset + row->offset + (second ? simd::lanes<V> : 0);
      return reduction.at_tap(this->read(i, offset, second ? high_lanes : low_lanes),
                              simd::splat<Int>(row->number));
    };
    unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
      low[i] = read(i, false);
      high[i] = two ? read(i, true) : State{};
    });
    while (++row != end) {
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
        low[i] = reduction.merge(low[i], read(i, false));
        if constexpr (two) high[i] = reduction.merge(high[i], read(i, true));
      });
    }
  }

  template <bool two, class Reduction>
  POOLFOLD_INLINE void fold_segments(const Reduction& reduction, States& total) const {
    for (const Segment& segment : columns().segments) {
      States low;
      States high;
      fold_rows<two>(reduction, segment, low, high);
      const Pick* pick = segment.picks.data();
      const Pick* const end = pick + segment.picks.size();
      const auto take = [&](std::size_t i) POOLFOLD_LAMBDA {
        return reduction.at_tap(pick_from<two>(low[i], high[i], load_table<V>(pick->from)),
                                load_table<V>(pick->number));
      };
      if (&segment == columns().segments.data()) [[likely]] {
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          total[i] = simd::select(load_table<V>(pick->from) >= 0, take(i), State{});
        });
        ++pick;
      }
      for (; pick != end; ++pick) {
        const auto present = load_table<V>(pick->from) >= 0;
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          total[i] = simd::select(present, reduction.merge_unordered(total[i], take(i)), total[i]);
        });
      }
    }
  }

  template <bool two, class Visit>
  POOLFOLD_INLINE void follow_steps(Visit visit) const {
    States low;
    States high;
    unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { low[i] = high[i] = State{}; });
    for (const Step& step : this->pattern.steps) {
      if (step.load != nullptr) {
        simd::Prefix<V> low_lanes(step.load->low_lanes);
        simd::Prefix<V> high_lanes(step.load->high_lanes);
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          low[i] = this->read(i, step.row.offset, low_lanes);
          if constexpr (two) high[i] = this->read(i, step.row.offset + simd::lanes<V>, high_lanes);
        });
      }
      const Int from = load_table<V>(step.pick->from);
      const Int number = load_table<V>(step.pick->number) + step.row.number;
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
        visit(i, pick_from<two>(low[i], high[i], from), number, from >= 0);
      });
    }
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
