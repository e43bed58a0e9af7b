#pragma once

#include <algorithm>

#include "poolfold/cpu/plan/request.hpp"
#include "poolfold/cpu/plan/stages.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// What a target reads along one axis, counted from its first tap, and that axis's factor of its
/// Counts, which are products over the axes.
struct AxisTaps {
  Taps taps;
  Index real = 1;
  Index padded = 1;

  bool operator==(const AxisTaps&) const = default;
};

/// One spatial axis of a tile, during one stage.
class TileAxis {
 public:
  struct Position {
    Index first;       ///< The first source, from the tile's origin.
    std::size_t kind;  ///< Positions of one kind have the same AxisTaps.
  };

  /// One position, which reads one source.
  TileAxis() : positions_{{0, 0}}, kinds_{AxisTaps{}} {}

  POOLFOLD_NOINLINE TileAxis(const Request& request, std::size_t a, Range targets,
                             Progress progress, bool with_counts) {
    const Axis& axis = request.geometry.axes[a];
    const Range sources = request.sources_of(axis, targets);
    const Range range = progress == Progress::waiting ? sources : targets;
    const Index number_stride =
        request.needs.tap_numbers ? request.geometry.logical_strides(&Axis::size)[a] : 0;
    const bool pools = progress == Progress::pooling;

    Interner known;
    const auto position_at = [&](Index n) {
      const Index at = range.first + n;
      AxisTaps reach;
      Index first = n;
      if (pools) {
        const Taps taps = request.sources_of(axis, at);
        const bool steps = taps.count > 1;
        first = taps.count > 0 ? taps.first - sources.first : 0;
        reach.taps = {0, taps.count, steps ? taps.step : 1, taps.first_number * number_stride,
                      steps ? taps.number_step * number_stride : 0};
      }
      if (with_counts) {
        reach.real = axis.elements(at).count;
        reach.padded = axis.padded_count(at);
      }
      const Taps& own = reach.taps;
      const auto hash =
          hash_of({own.count, own.first_number, own.number_step, reach.real, reach.padded});
      return Position{first, known.place_of(reach, hash, kinds_)};
    };
    // Positions repeat after a period, and a border that clips one clips all beyond it. So if two
    // that are whole periods apart have the same taps, which have moved in step, so do all between.
    const bool backward = request.needs.backward;
    const Index period = pools && backward ? axis.stride : 1;
    const Index step = pools && !backward ? axis.stride : 1;
    const bool repeats = !axis.uneven() && (pools || !with_counts);
    positions_.reserve(static_cast<std::size_t>(range.count));
    for (Index n = 0; n < range.count; ++n) positions_.push_back({0, unknown});
    for (Index n = 0, leap = 1; n < range.count; ++n) {
      Position* const own = positions_.begin() + n;
      if (own->kind == unknown) *own = position_at(n);
      const Index left = repeats ? (range.count - 1 - n) / period : 0;
      if (left == 0 || own[period].kind != unknown) continue;
      leap = smaller(leap, left);
      const Position later = position_at(n + leap * period);
      const bool is_same = later.kind == own->kind && later.first == own->first + leap * step &&
                           (leap == 1 || kinds_[own->kind].taps.count > 0);
      for (Index k = 1; is_same && k < leap; ++k)
        own[k * period] = {own->first + k * step, own->kind};
      if (is_same || leap == 1) own[leap * period] = later;
      leap = is_same ? 4 * leap : ceil_divide(leap, 4);
    }
  }

  Index length() const { return static_cast<Index>(positions_.size()); }
  const Position& operator[](Index at) const { return positions_[static_cast<std::size_t>(at)]; }
  bool uniform() const { return kinds_.size() == 1; }
  const AxisTaps& reach(std::size_t kind) const { return kinds_[kind]; }

 private:
  static constexpr std::size_t unknown = ~std::size_t{0};

  List<Position> positions_;
  List<AxisTaps> kinds_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
