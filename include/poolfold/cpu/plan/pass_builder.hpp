// Walks a tile in memory order, forms blocks, and groups those that share a pattern.
#pragma once

#include <utility>

#include "poolfold/cpu/plan/columns.hpp"
#include "poolfold/cpu/plan/fixed_size.hpp"
#include "poolfold/cpu/plan/patterns.hpp"
#include "poolfold/cpu/plan/scan.hpp"
#include "poolfold/cpu/plan/short_rows.hpp"
#include "poolfold/cpu/plan/tiling.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// The targets of one pass over one tile.
struct PassShape {
  Index outer;
  Array<TileAxis, spatial_axes> axes;
  Index inner;

  PerDimension lengths() const {
    return {outer, axes[0].length(), axes[1].length(), axes[2].length(), inner};
  }
};

class PassBuilder {
 public:
  PassBuilder(const Request& request, PassShape shape, const PerDimension& source_strides,
              const PerDimension& target_strides)
      : request_(request),
        shape_(std::move(shape)),
        source_(source_strides),
        target_(target_strides) {}

  POOLFOLD_NOINLINE Pass build(const Stage& stage, Index longest_run) && {
    longest_run_ = longest_run;
    const Reading reading = pass_.reading = stage.reading;
    for (std::size_t a = 0; a < spatial_axes; ++a) {
      if (reading != Reading::scanned || stage.axes[a] != Progress::pooling) continue;
      const Index period = request_.needs.exact ? Limits<Index>::most
                                                : request_.scan_period(request_.geometry.axes[a]);
      pass_.scan.push_back(
          ScanBuilder(shape_.axes[a], source_[a + 1], target_[a + 1], period).build());
      shape_.axes[a] = TileAxis();
    }
    const auto& [slowest, middle, fastest] = shape_.axes.items;
    counts_by_lane_ = stage.axes[2] != Progress::pooling && !fastest.uniform() && request_.narrow();
    List<RowSplitter::Part> blocks;
    if (reading == Reading::permuted) {
      blocks = RowSplitter(request_, fastest, shape_.inner).split(pass_.columns, known_columns_);
    }
    const bool short_rows =
        blocks.size() == 1 && !blocks[0].is_direct && 2 * pass_.columns[0].lanes <= request_.lanes;
    for (Index outer = 0; outer < shape_.outer; ++outer) {
      for (Index i = 0; i < slowest.length(); ++i) {
        for (Index j = 0; j < middle.length(); ++j) {
          const Place row{
              {slowest[i].kind, middle[j].kind},
              outer * source_[0] + slowest[i].first * source_[1] + middle[j].first * source_[2],
              outer * target_[0] + i * target_[1] + j * target_[2]};
          if (counts_by_lane_) {
            add_counted_pixels(row, i + j == 0);
          } else if (reading != Reading::permuted) {
            add_pixels(row);
          }
          for (const RowSplitter::Part& block : blocks) {
            Place place = row.moved(block.kind, block.source, block.target);
            if (block.is_direct) place.key[3] = static_cast<std::size_t>(request_.lanes);
            if (short_rows) {
              add_short_row(place);
            } else {
              add_block(place);
            }
          }
        }
      }
    }
    end_pixels();
    end_joined();
    for (std::size_t i = 0; i < keys_.size(); ++i) describe(keys_[i], pass_.patterns[i]);
    return std::move(pass_);
  }

 private:
  // Identifies a pattern: the TileAxis kinds on the two slower axes, the kind on the fastest one
  // (or the index of the block's Columns), and the number of lanes of a block without Columns.
  using Key = Array<std::size_t, 4>;

  // A block, and the key of its pattern.

  struct Place {
    Key key;
    Index source;
    Index target;

    Place moved(std::size_t third, Index by_source, Index by_target) const {
      return {{key[0], key[1], third, key[3]}, source + by_source, target + by_target};
    }
    bool operator==(const Place&) const = default;
  };

  // Whether a pairwise block's lanes run along the window.
  bool chunked() const {
    return pass_.reading == Reading::pairwise && request_.narrow() && !request_.sums_as_if_wide();
  }

  // Pixels of one kind that follow each other in both tensors are joined, which fills whole
  // vectors whatever `inner` is.
  void add_pixels(const Place& row) {
    const TileAxis& axis = shape_.axes[2];
    for (Index at = 0; at < axis.length(); ++at) {
      const Place pixel = row.moved(axis[at].kind, axis[at].first * source_[3], at * target_[3]);
      if (chunked() || pixel != pending_.moved(pending_.key[2], pending_length_, pending_length_)) {
        end_pixels();
        pending_ = pixel;
      }
      pending_length_ += shape_.inner;
    }
  }

  void end_pixels() {
    // The last block steps back so as to be full. It writes some targets again, but can share the
    // others' pattern.
    const Index lanes = request_.lanes;
    const bool overlaps = pending_length_ > lanes && !request_.adds;
    for (Index done = 0; done < pending_length_; done += lanes) {
      const Index at = overlaps ? smaller(done, pending_length_ - lanes) : done;
      Place block = pending_.moved(pending_.key[2], at, at);
      block.key[3] = static_cast<std::size_t>(smaller(pending_length_ - at, lanes));
      add_block(block);
    }
    pending_length_ = 0;
  }

  // For a narrow pass that does not pool the fastest axis: pixels that differ only in their Counts
  // share a block, with a count for each lane. Blocks start afresh with each plane, or with each
  // row if planes are few, so that their tables repeat.
  void add_counted_pixels(const Place& row, bool starts_plane) {
    const TileAxis& axis = shape_.axes[2];
    const AxisTaps& slowest = shape_.axes[0].reach(row.key[0]);
    const AxisTaps& middle = shape_.axes[1].reach(row.key[1]);
    const bool afresh = starts_plane || (shape_.outer < Index{2 * group_size} &&
                                         2 * axis.length() * shape_.inner > request_.lanes);
    for (Index at = 0; at < axis.length() * shape_.inner; ++at) {
      const Place element{{}, row.source + axis[0].first * source_[3] + at, row.target + at};
      if ((afresh && at == 0) || joined_.lanes == request_.lanes ||
          element != pending_.moved(0, joined_.lanes, joined_.lanes)) {
        end_joined();
        pending_ = element;
        joined_ = {};
      }
      const AxisTaps& own = axis.reach(axis[at / shape_.inner].kind);
      const auto lane = static_cast<std::size_t>(joined_.lanes++);
      for (const AxisTaps* reach : {&slowest, &middle, &own}) {
        joined_.real[lane] *= static_cast<double>(reach->real);
        joined_.padded[lane] *= static_cast<double>(reach->padded);
      }
    }
  }

  void add_short_row(const Place& row) {
    const auto shift = [&](std::size_t a) {
      return number_shift(shape_.axes[a].reach(pending_.key[a]), shape_.axes[a].reach(row.key[a]));
    };
    if (joined_.lanes > 0 && row.target == pending_.target + joined_.lanes && shift(0) &&
        shift(1) &&
        append_row(joined_, pass_.columns[0], row.source - pending_.source, *shift(0) + *shift(1),
                   request_.lanes)) {
      return;
    }
    end_joined();
    pending_ = row;
    joined_ = pass_.columns[0];
  }

  void end_joined() {
    if (joined_.lanes == 0) return;
    add_block(
        pending_.moved(known_columns_.place_of(joined_, joined_.hash(), pass_.columns), 0, 0));
  }

  POOLFOLD_NOINLINE void add_block(const Place& place) {
    // A row has only a few patterns, and the next row mostly has the same.
    std::size_t& known = recent_[(place.key[1] * 5 + place.key[2]) % recent_.size()];
    if (keys_.empty() || keys_[known] != place.key) {
      Digest digest;
      for (const std::size_t part : place.key) digest.add(static_cast<Index>(part));
      known = known_keys_.place_of(place.key, digest.value, keys_);
      if (known == pass_.patterns.size()) pass_.patterns.push_back({});
    }
    pass_.patterns[known].blocks.push_back({place.source, place.target});
  }

  void describe(const Key& key, Pattern& pattern) const {
    pattern.count = pattern.blocks.size();
    while (pattern.blocks.size() % widest_group != 0)
      pattern.blocks.push_back(pattern.blocks.back());
    pattern.reading =
        pass_.reading == Reading::permuted && key[3] > 0 ? Reading::direct : pass_.reading;
    const bool permuted = pattern.reading == Reading::permuted;
    BlockTaps reads{shape_.axes[0].reach(key[0]), shape_.axes[1].reach(key[1]), AxisTaps{}};
    if (counts_by_lane_) reads = {};
    if (permuted || counts_by_lane_) {
      pattern.columns = &pass_.columns[key[2]];
    } else {
      reads[2] = shape_.axes[2].reach(key[2]);
    }
    const PerSpatialAxis strides{source_[1], source_[2], source_[3]};

    pattern.lanes = pattern.columns ? pattern.columns->lanes : static_cast<int>(key[3]);
    pattern.scan = pass_.scan.begin();
    for (const AxisTaps& reach : reads) {
      pattern.real *= static_cast<double>(reach.real);
      pattern.padded *= static_cast<double>(reach.padded);
    }
    if (pass_.reading == Reading::pairwise) {
      pattern.loops =
          make_loops(reads, strides, pattern.lanes, chunked() ? request_.lanes / pattern.lanes : 1);
      if (!request_.needs.backward) spread_if_few(pattern);
      pattern.loops.ahead = prefetch_distance(request_, pattern.loops, chunked());
    } else {
      pattern.taps = list_taps(order_of_taps(request_), reads, strides);
      pattern.strip_taps = strip_taps(reads);
      pattern.work = pattern.scan ? pattern.scan->work : static_cast<Index>(pattern.taps.size());
    }

    if (permuted && request_.needs.every_tap) {
      pattern.steps = list_steps(pattern.taps, *pattern.columns,
                                 request_.geometry.reversed && !request_.needs.backward);
    }
    if (request_.needs.fixed_size_readers) add_fixed_size(pattern);
  }

  // A strip is one step along the slowest axis of the list, unless that leaves it a single tap.
  Index strip_taps(const BlockTaps& reads) const {
    const AxisOrder order = order_of_taps(request_);
    const Index all = reads[0].taps.count * reads[1].taps.count * reads[2].taps.count;
    Index strips = reads[order[0]].taps.count;
    if (strips == 1 && !request_.needs.by_columns()) strips = reads[order[1]].taps.count;
    return all > strips ? all / strips : all;
  }

  void add_fixed_size(Pattern& pattern) const {
    const Needs& needs = request_.needs;
    const bool reversed = request_.geometry.reversed;
    if (pattern.reading == Reading::permuted) {
      if (request_.alternates() && pattern.lanes == request_.lanes)
        pattern.fixed = alternate_fixed_size(pattern, reversed);
      if (pattern.fixed.shape.strips == 0) pattern.fixed = permuted_fixed_size(pattern, reversed);
    } else if (pattern.reading == Reading::direct && pattern.lanes == request_.lanes) {
      pattern.fixed = direct_fixed_size(pattern);
      if (needs.by_columns()) pattern.fixed.in_order = reversed;
      if (request_.narrow() && tuning::loads_beat_permutations && !needs.every_tap)
        share_rows(pattern, reversed);
      if (pattern.fixed.advance == 0 && request_.shares_strips())
        share_strips(pattern, !needs.every_tap && !needs.by_columns() && !reversed);
    }
    if (request_.needs.every_tap) pattern.fixed.advance = 0;  // Such an op rereads every strip.
    if (pattern.fixed.shape.strips == 0) return;
    pattern.step =
        choose_step(pattern, tuning::wanted_run(!needs.backward || request_.beyond_cache()));
    const bool skips_channels = !request_.narrow() && pattern.step.target > request_.lanes;
    const Index step = larger(pattern.step.source, pattern.step.target) * request_.lane_bytes;
    form_runs(pattern, longest_run_,
              skips_channels ? tuning::stretch_of_runs(step) : Limits<Index>::most);
  }

  const Request& request_;
  PassShape shape_;
  PerDimension source_;
  PerDimension target_;

  Index longest_run_ = 0;
  bool counts_by_lane_ = false;
  Pass pass_;
  List<Key> keys_;  // Of the patterns.
  Array<std::size_t, 16> recent_{};
  Interner known_keys_;
  Interner known_columns_;
  Place pending_{};  // Where the pixels or short rows that are not yet in a block begin.
  Index pending_length_ = 0;
  Columns joined_;  // The short rows, or counted pixels, from pending_ on.
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
