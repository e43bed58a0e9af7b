// A program is the list of passes that all tiles of one kind share, with what to prefetch.
#pragma once

#include <algorithm>
#include <cmath>

#include "poolfold/cpu/plan/footprint.hpp"
#include "poolfold/cpu/plan/mapping.hpp"
#include "poolfold/cpu/plan/pass_builder.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

struct Program {
  List<Pass> passes;
  /// Empty unless the tile is worth prefetching.
  Array<Footprint, fetched_tensors> footprints;
  Index scratch_elements = 0;  ///< The most that one pass leaves for the next.
  /// The extents of the tile.
  PerDimension sources{};
  PerDimension targets{};
};

class ProgramBuilder {
 public:
  ProgramBuilder(const Request& request, const Array<Range, dimensions>& targets,
                 const PerDimension& source_strides, const PerDimension& target_strides)
      : request_(request),
        targets_(targets),
        source_strides_(source_strides),
        target_strides_(target_strides) {}

  POOLFOLD_COLD Program build(const Route& route, bool may_stream) && {
    const List<Stage> stages = choose_stages(request_, route);
    route_ = route;
    from_ = source_strides_;
    for (const Stage& stage : stages) {
      add_stage(stage, &stage == stages.begin(), &stage == &stages.back());
    }
    const bool streams = may_stream && stream_whole_lines();
    for (std::size_t d = 0; d < dimensions; ++d) {
      program_.sources[d] = request_.sources_of(dimension(request_.geometry, d), targets_[d]).count;
      program_.targets[d] = targets_[d].count;
    }
    if (request_.prefetches() && stages.back().reading != Reading::pairwise)
      add_footprints(streams);
    return std::move(program_);
  }

 private:
  void add_stage(const Stage& stage, bool first, bool last) {
    if (stage.reading == Reading::doubled) return add_doubling(stage);
    // Counts belong to windows: the targets forward, and the sources backward.
    const bool counts = request_.needs.counts && (request_.needs.backward ? first : last);
    if (stage.reading == Reading::mapped) return add_mapping(counts, last);
    const auto box = stage.transposed && route_.part > 0 ? part_targets() : targets_;
    const auto line = [&](std::size_t a) {
      return TileAxis(request_, a, box[a + 1], stage.axes[a], counts);
    };
    PassShape shape{box.front().count, {line(0), line(1), line(2)}, box.back().count};
    if (transposed_ != stage.transposed) add_transposition();
    lengths_ = shape.lengths();
    if (transposed_) {
      shape.outer = transposed_lengths().front();
      for (std::size_t a = 0; a + 1 < route_.transposed_before; ++a) shape.axes[a] = TileAxis();
      shape.inner = transposed_lengths().back();
    }
    const PerDimension to = last ? target_strides_ : dense_strides(shape.lengths());
    if (!last) need_scratch(to[0] * shape.outer);
    program_.passes.push_back(PassBuilder(request_, std::move(shape), from_, to)
                                  .build(stage, request_.longest_run(!first || !last)));
    from_ = to;
  }

  // The first pass maps the sources, and the last one the targets.
  void add_mapping(bool counts, bool last) {
    if (transposed_) add_transposition();
    Array<Range, dimensions> box = targets_;
    for (std::size_t d = 0; d < dimensions; ++d) {
      if (!last) box[d] = request_.sources_of(dimension(request_.geometry, d), box[d]);
      lengths_[d] = box[d].count;
    }
    const PerDimension to = last ? target_strides_ : dense_strides(lengths_);
    if (!last) need_scratch(to[0] * lengths_[0]);
    program_.passes.push_back(
        {.reading = Reading::mapped,
         .mapping =
             MappingBuilder(request_, box, counts, from_, to).build(request_.longest_run(true))});
    from_ = to;
  }

  void add_doubling(const Stage& stage) {
    std::size_t a = 0;
    while (stage.axes[a] != Progress::pooling) ++a;
    const Axis& axis = request_.geometry.axes[a];
    const Range targets = targets_[a + 1];
    const Range sources = request_.sources_of(axis, targets);
    Doubling shape{.lines = 1,
                   .unit = from_[a + 1],
                   .sources = sources.count,
                   .targets = targets.count,
                   .size = axis.size,
                   .dilation = axis.dilation};
    for (std::size_t d = 0; d <= a; ++d) shape.lines *= lengths_[d];
    if (request_.needs.backward) {
      // The windows that hold an element start up to span - 1 positions before it.
      shape.first_source = axis.start(sources.first) - (targets.first - axis.span() + 1);
      shape.source_step = axis.stride;
      shape.has_zeros = true;
    } else {
      shape.first_source = sources.first - axis.start(targets.first);
      shape.target_step = axis.stride;
      if (request_.needs.tap_numbers)
        shape.number_step = request_.geometry.logical_strides(&Axis::size)[a];
    }
    lengths_[a + 1] = targets.count;
    from_ = dense_strides(lengths_);
    need_scratch((shape.lines * shape.targets + shape.positions() +
                  (shape.target_step > 1 ? shape.starts() : 0)) *
                 shape.unit);
    program_.passes.push_back({.reading = Reading::doubled, .doubling = shape});
  }

  // All parts of a long row are alike, so the first one describes them, with the parts as `outer`.
  Array<Range, dimensions> part_targets() const {
    Array<Range, dimensions> box = targets_;
    box[outer_dimension].count = parts_per_tile(request_);
    box[row_dimension].count = route_.part;
    return box;
  }

  PerDimension transposed_lengths() const {
    PerDimension lengths = lengths_;
    for (std::size_t d = 1; d < route_.transposed_before; ++d) {
      lengths[0] *= std::exchange(lengths[d], 1);
    }
    lengths.front() = ceil_divide(lengths.front(), request_.lanes);
    lengths.back() *= request_.lanes;
    return lengths;
  }

  void add_transposition() {
    transposed_ = !transposed_;
    Transposition transposition{.rows = 1, .columns = 1, .back = !transposed_};
    const bool parts = transposed_ && route_.part > 0;
    const Axis& axis = request_.geometry.axes[2];
    if (parts) {
      lengths_[outer_dimension] = parts_per_tile(request_);
      lengths_[row_dimension] = request_.sources_of(axis, part_targets()[row_dimension]).count;
    }
    for (std::size_t d = 0; d < dimensions; ++d) {
      (d < route_.transposed_before ? transposition.rows : transposition.columns) *= lengths_[d];
    }
    // Parts of a long row may share sources, so their step differs from their length.
    const Index pixels = request_.needs.backward ? route_.part / larger(axis.stride, Index{1})
                                                 : route_.part * axis.stride;
    transposition.row_step = parts ? pixels * lengths_[inner_dimension] : transposition.columns;
    from_ = dense_strides(transposed_ ? transposed_lengths() : lengths_);
    const Index lanes = request_.lanes;
    need_scratch(ceil_divide(transposition.rows, lanes) * lanes *
                     larger(transposition.columns, transposition.row_step) +
                 lanes * lanes);
    program_.passes.push_back({.reading = Reading::transposed, .transposition = transposition});
  }

  void need_scratch(Index elements) {
    program_.scratch_elements = larger(program_.scratch_elements, elements);
  }

  void add_footprints(bool streams) {
    Index work = 1;
    for (const Pass& pass : program_.passes) {
      work += pass.mapping.work;
      for (const Pattern& pattern : pass.patterns) {
        work += static_cast<Index>(pattern.count) * pattern.work;
      }
    }
    PerDimension source_box{};

    Index shared = 0;  // What earlier tiles read too is in the cache already.
    for (std::size_t d = 0; d < dimensions; ++d) {
      const Axis axis = dimension(request_.geometry, d);
      const Index sources = program_.sources[d];
      const double share =
          std::ceil(static_cast<double>(targets_[d].count) * request_.sources_per_target(axis));
      source_box[d] = smaller(sources, static_cast<Index>(share));
      shared += (sources - source_box[d]) * source_strides_[d];
    }
    for (std::size_t tensor = 0; tensor < fetched_tensors; ++tensor) {
      const int bytes = request_.fetched_bytes(tensor);
      if (tensor < written_tensor) {
        program_.footprints[tensor] =
            footprint_of(request_.machine, shared, source_box, source_strides_, bytes, work);
      } else if (request_.beyond_cache() && !(streams && tensor == written_tensor)) {
        // Within the last cache, fetching what will only be written is a loss.
        program_.footprints[tensor] =
            footprint_of(request_.machine, 0, program_.targets, target_strides_, bytes, work);
      }
    }
  }

  // Bypassing the cache pays only if consecutive stores fill each cache line. Returns whether the
  // last pass does that, and marks its patterns.
  bool stream_whole_lines() {
    Pass& pass = program_.passes.back();
    const Index lanes = request_.lanes;
    const Index packs = request_.line_elements() / lanes;
    bool whole = pass.scan.empty() && pass.reading != Reading::mapped;
    for (const Pattern& pattern : pass.patterns) {
      whole =
          whole && pattern.lanes == lanes && pattern.count % static_cast<std::size_t>(packs) == 0;
      for (std::size_t i = 0; i < pattern.count; ++i) {
        const Index target = pattern.blocks[i].target;
        const bool first = i % static_cast<std::size_t>(packs) == 0;
        whole = whole && (first ? target % (packs * lanes) == 0
                                : target == pattern.blocks[i - 1].target + lanes);
      }
      for (const Run& run : pattern.runs) {
        whole = whole && (packs == 1 || (pattern.step.target == lanes && run.count % packs == 0));
      }
    }
    for (Pattern& pattern : pass.patterns) pattern.streams = whole;
    return whole;
  }

  const Request& request_;
  Array<Range, dimensions> targets_;
  PerDimension source_strides_;
  PerDimension target_strides_;
  Route route_;
  Program program_;
  // The latest pass's output: its strides, its lengths as if untransposed, and whether it is
  // transposed.
  PerDimension from_{};
  PerDimension lengths_{};
  bool transposed_ = false;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
