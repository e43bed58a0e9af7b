// Splits a row of a permuted pass into blocks. A row is its pixels times `inner`, flat, and a block
// may start in the middle of a pixel.
#pragma once

#include <algorithm>
#include <limits>

#include "poolfold/cpu/plan/pass.hpp"
#include "poolfold/cpu/plan/tile_axis.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

class RowSplitter {
 public:
  struct Part {
    Index source;
    Index target;
    /// The place of its Columns in the pass's list or, for a direct block, its pixels' kind.
    std::size_t kind;
    bool is_direct;
  };

  RowSplitter(const Request& request, const TileAxis& axis, Index inner)
      : axis_(axis),
        inner_(inner),
        lanes_(request.lanes),
        alternates_(request.alternates()),
        may_overlap_(!request.adds) {}

  /// Adds to `known` the Columns that it lacks.
  POOLFOLD_NOINLINE List<Part> split(List<Columns>& known, Interner& places) const {
    // Blocks that need only one vector load half as much. Take them if they are no more in number.
    const bool from_one = count_blocks(1) <= count_blocks(2);
    List<Part> blocks;
    bool follows_regular = false;
    for (Index target = 0; target < axis_.length() * inner_;) {
      // The last block steps back if that makes it regular. It writes some targets again.
      const Index last = axis_.length() * inner_ - lanes_;
      if (may_overlap_ && target > last && last > 0 && is_regular(last)) target = last;
      const bool regular = is_regular(target);
      if (regular && !alternates_) {
        const bool has_taps = reach(target).taps.count > 0;
        blocks.push_back(
            {has_taps ? source_of(target, 0) : 0, target, axis_[target / inner_].kind, true});
        target += lanes_;
        continue;
      }
      // Blocks at stride 2 still have Columns, which a general reader needs after a NaN.
      if (regular && follows_regular && axis_[target].kind == axis_[blocks.back().target].kind) {
        blocks.push_back({source_of(target, 0), target, blocks.back().kind, false});
        target += lanes_;
        continue;
      }
      follows_regular = regular;
      int count = regular ? lanes_ : block_lanes(target, 1);
      if (!regular && !from_one && (2 * count <= lanes_ || !is_regular(target + count)))
        count = block_lanes(target, 2);
      const Extent all = extent(target, count, 0, most_taps);
      const Index source = all.empty() ? 0 : all.first;
      const Columns columns = describe(target, count, source);
      blocks.push_back({source, target, places.place_of(columns, columns.hash(), known), false});
      target += count;
    }
    return blocks;
  }

 private:
  static constexpr Index most_taps = Limits<Index>::most;

  // The sources from `first` to before `end`.
  struct Extent {
    Index first = Limits<Index>::most;
    Index end = 0;

    bool empty() const { return end == 0; }
    Index length() const { return empty() ? 0 : end - first; }
    Extent with(Extent other) const {
      return {smaller(first, other.first), larger(end, other.end)};
    }
  };

  const AxisTaps& reach(Index target) const { return axis_.reach(axis_[target / inner_].kind); }

  Index source_of(Index target, Index tap) const {
    return (axis_[target / inner_].first + tap * reach(target).taps.step) * inner_ +
           target % inner_;
  }

  // Whether a full block has windows that are alike and evenly spaced, so that it needs no
  // permutation: at stride 1 each tap is one unaligned load, and at stride 2 one shuffle of two.
  bool is_regular(Index target) const {
    if (!tuning::loads_beat_permutations || target + lanes_ > axis_.length() * inner_) return false;
    const Index first = target / inner_;
    for (Index pixel = first + 1; pixel * inner_ < target + lanes_; ++pixel) {
      if (axis_[pixel].kind != axis_[first].kind ||
          axis_[pixel].first - axis_[first].first != (pixel - first) * (alternates_ ? 2 : 1))
        return false;
    }
    return true;
  }

  // The sources of taps [first_tap, end_tap) of `count` targets.
  Extent extent(Index first_target, int count, Index first_tap, Index end_tap) const {
    Extent all;
    for (Index target = first_target; target < first_target + count; ++target) {
      const Index last_tap = smaller(end_tap, reach(target).taps.count) - 1;
      if (last_tap < first_tap) continue;
      all = all.with({source_of(target, first_tap), source_of(target, last_tap) + 1});
    }
    return all;
  }

  // How many targets have their first `taps` taps within `room` sources.
  int fitting(Index first_target, Index taps, Index room) const {
    const Index most = smaller(Index{lanes_}, axis_.length() * inner_ - first_target);
    Extent all;
    int count = 0;
    for (; count < most; ++count) {
      all = all.with(extent(first_target + count, 1, 0, taps));
      if (all.length() > room) break;
    }
    return count;
  }

  int block_lanes(Index target, Index vectors) const {
    const int whole_windows = fitting(target, most_taps, vectors * lanes_);
    if (vectors == 1) return larger(whole_windows, 1);
    // Wide windows take several loads, and each should serve a vector's worth of taps.
    return larger(whole_windows, fitting(target, 1, lanes_));
  }

  Index count_blocks(Index vectors) const {
    Index count = 0;
    // The start of a long row tells enough.
    for (Index target = 0; target < smaller(axis_.length() * inner_, 16 * Index{lanes_}); ++count) {
      target += block_lanes(target, vectors);
    }
    return count;
  }

  Columns describe(Index first_target, int count, Index source) const {
    Columns columns;
    columns.lanes = count;

    Index taps = 0;
    for (int lane = 0; lane < count; ++lane) {
      const AxisTaps& own = reach(first_target + lane);
      columns.real[static_cast<std::size_t>(lane)] = static_cast<double>(own.real);
      columns.padded[static_cast<std::size_t>(lane)] = static_cast<double>(own.padded);
      taps = larger(taps, own.taps.count);
    }
    for (Index first = 0, end = 0; first < taps; first = end) {
      end = first + 1;
      while (end < taps &&
             extent(first_target, count, first, end + 1).length() <= 2 * Index{lanes_}) {
        ++end;
      }
      const Extent loaded = extent(first_target, count, first, end);
      const auto length = static_cast<int>(loaded.length());
      RowLoad load{loaded.first - source, smaller(length, lanes_), larger(length - lanes_, 0), {}};
      load.permutations.reserve(static_cast<std::size_t>(end - first));
      for (Index tap = first; tap < end; ++tap) {
        load.permutations.push_back(permutation(first_target, count, tap, loaded.first));
      }
      columns.two_vectors |= load.high_lanes > 0;
      columns.loads.push_back(std::move(load));
    }
    return columns;
  }

  // Gives each lane its nth tap that is not padding. So the first permutation has a value for every
  // window that is not empty, and can start its total.
  Permutation permutation(Index first_target, int count, Index tap, Index first_loaded) const {
    Permutation result{};
    for (std::int8_t& lane : result.from) lane = -1;
    result.number = TapNumbers::all(INT32_MIN);  // Matches no saved tap.
    for (int lane = 0; lane < count; ++lane) {
      const Taps& taps = reach(first_target + lane).taps;
      if (tap >= taps.count) continue;
      const auto at = static_cast<std::size_t>(lane);
      result.from[at] =
          static_cast<std::int8_t>(source_of(first_target + lane, tap) - first_loaded);
      result.number[at] = static_cast<std::int32_t>(taps.first_number + tap * taps.number_step);
    }
    return result;
  }

  const TileAxis& axis_;
  Index inner_;
  int lanes_;
  bool alternates_;
  bool may_overlap_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
