#pragma once

#include <sstream>
#include <string>

#include "poolfold/cpu/plan/cut.hpp"
#include "poolfold/cpu/plan/program.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// A box of targets, and the box of sources that they read. Offsets are those of their first
/// elements.
struct Tile {
  const Program* program;
  Index source;
  Index target;
};

/// The tiles of a call, and the passes of each kind of tile. It knows no rule and no data, and
/// never changes.
class Plan {
 public:
  POOLFOLD_COLD explicit Plan(Request request) {
    request.geometry = simplify(request.geometry, request.needs);
    const Route route = Routes(request).best();
    const bool has_passes = choose_stages(request, route).size() > 1;
    describe_loads(request, route, has_passes);
    const TileSizer sizer(request, route, has_passes);

    std::size_t kinds = 1;
    for (std::size_t d = dimensions; d-- > 0;) {
      const Axis axis = dimension(request.geometry, d);
      const Index extent = sizer.extents()[d];
      cuts_[d] = Cut(request, axis, extent,
                     route.part > 0 && d == row_dimension ? border_of(request, axis) : extent);
      tiles_ *= cuts_[d].count();
      if (cuts_[d].count() > 1 || cuts_[d].piece(0).first_source > 0) splits_.push_back({d, kinds});
      kinds *= cuts_[d].kinds().size();
    }
    source_strides_ = dense_strides(lengths_of(request.geometry, request.source_length()));
    target_strides_ = dense_strides(lengths_of(request.geometry, request.target_length()));
    if (request.input_strides[inner_dimension] != 0) {
      (request.needs.backward ? target_strides_ : source_strides_) = request.input_strides;
    }

    streams_ = request.may_stream && request.bytes() > request.machine.beyond_every_cache() &&
               route.part == 0;
    for (const Split& split : splits_) {
      const std::size_t d = split.dimension;
      streams_ = streams_ && sizer.extents()[d] * target_strides_[d] % request.line_elements() == 0;
    }

    const Route at_the_ends = route.part > 0 ? Routes(request).best(false) : route;
    for (std::size_t kind = 0; kind < kinds; ++kind) {
      const auto targets = targets_of(kind);
      const bool in_parts = route.part > 0 && is_in_parts(request, route, targets[row_dimension]);
      programs_.push_back(ProgramBuilder(request, targets, source_strides_, target_strides_)
                              .build(in_parts ? route : at_the_ends, streams_));
      const Program& program = programs_.back();
      scratch_elements_ = larger(scratch_elements_, program.scratch_elements);
      source_span_ = larger(source_span_, span_of(program.sources, source_strides_));
      target_span_ = larger(target_span_, span_of(program.targets, target_strides_));
    }
  }

  Index tiles() const { return tiles_; }
  /// Whether any stores may bypass the cache.
  bool streams() const { return streams_; }
  /// The most elements that one pass leaves for the next.
  Index scratch_elements() const { return scratch_elements_; }
  const PerDimension& source_strides() const { return source_strides_; }
  const PerDimension& target_strides() const { return target_strides_; }
  /// The most elements from a tile's first source to its last, and the same for its targets.
  Index source_span() const { return source_span_; }
  Index target_span() const { return target_span_; }

  /// A tile's coordinates: its piece of each dimension's Cut.
  PerDimension pieces_of(Index tile) const {
    PerDimension pieces{};
    for (std::size_t d = dimensions; tile > 0; tile /= cuts_[d].count()) {
      --d;
      pieces[d] = tile % cuts_[d].count();
    }
    return pieces;
  }

  /// Returns the tile at these coordinates, and advances them to the next, wrapping at the end.
  Tile take_tile(PerDimension& pieces) const {
    Tile tile{programs_.begin(), 0, 0};
    bool carry = true;
    for (const Split& split : splits_) {
      const std::size_t d = split.dimension;
      const Cut::Piece piece = cuts_[d].piece(pieces[d]);
      tile.program += piece.kind * split.kind_stride;
      tile.source += piece.first_source * source_strides_[d];
      tile.target += cuts_[d].targets(pieces[d]).first * target_strides_[d];
      if (!carry) continue;
      carry = ++pieces[d] == cuts_[d].count();
      if (carry) pieces[d] = 0;
    }
    return tile;
  }

  /// Such as "12 tiles; 2x1x28x28x1 targets by permuted (fixed-size), prefetched; ...", with one
  /// clause for each kind of tile.
  std::string describe() const {
    constexpr Array<const char*, 7> readings{"direct",     "permuted", "pairwise", "scanned",
                                             "transposed", "mapped",   "doubled"};
    std::ostringstream words;
    words << tiles_ << (tiles_ == 1 ? " tile" : " tiles");
    for (const Program& program : programs_) {
      for (std::size_t d = 0; d < dimensions; ++d)
        words << (d == 0 ? "; " : "x") << program.targets[d];
      for (const Pass& pass : program.passes) {
        words << (&pass == program.passes.begin() ? " targets by " : " then ")
              << readings[static_cast<std::size_t>(pass.reading)];
        bool fixed = false;
        for (const Pattern& pattern : pass.patterns) fixed = fixed || !pattern.runs.empty();
        if (fixed) words << " (fixed-size)";
      }
      if (program.footprints[read_tensor].chunks > 0) words << ", prefetched";
    }
    return words.str();
  }

 private:
  // Blocks that are permuted run down the rows, and so do regular ones (see RowSplitter) that share
  // rows. But prefetching those pays only as the last cache fills.
  static void describe_loads(Request& request, const Route& route, bool has_passes) {
    if (request.needs.backward) return;
    const Axis& across = request.geometry.axes[2];
    const bool has_one_pattern = across.size == 2 && across.pad == 0 &&
                                 across.output % request.lanes == 0 &&
                                 across.output >= Index{group_size} * request.lanes;
    const bool is_regular = tuning::loads_beat_permutations && across.output >= request.lanes &&
                            (across.stride == 1 || request.alternates());
    request.loads_scattered =
        request.narrow() && !route.by_axes() &&
        (!is_regular || request.bytes() > request.machine.well_within_last_cache());
    const bool follow_rows = request.narrow() ? request.alternates() && has_one_pattern
                                              : route.reading == Reading::direct;
    request.loads_in_order = !tuning::prefetches_loads_in_order && follow_rows && !has_passes &&
                             request.bytes() > request.machine.beyond_second_cache();
  }

  static Index span_of(const PerDimension& box, const PerDimension& strides) {
    Index span = 1;
    for (std::size_t d = 0; d < dimensions; ++d) span += larger(box[d] - 1, Index{0}) * strides[d];
    return span;
  }

  // Only a full tile that no border clips can be split into equal parts (see Route::part).
  static bool is_in_parts(const Request& request, const Route& route, Range targets) {
    const Axis& axis = request.geometry.axes[2];
    return targets.first > 0 && targets.count == route.part * parts_per_tile(request) &&
           targets.end() <= axis.*request.target_length() - border_of(request, axis);
  }

  Array<Range, dimensions> targets_of(std::size_t kind) const {
    Array<Range, dimensions> targets;
    for (std::size_t d = dimensions; d-- > 0; kind /= cuts_[d].kinds().size()) {
      targets[d] = cuts_[d].kinds()[kind % cuts_[d].kinds().size()];
    }
    return targets;
  }

  // A dimension on which some tile starts past 0.
  struct Split {
    std::size_t dimension;
    std::size_t kind_stride;
  };

  Array<Cut, dimensions> cuts_;
  List<Split> splits_;  // Fastest first.
  PerDimension source_strides_{};
  PerDimension target_strides_{};
  Index tiles_ = 1;
  bool streams_ = false;
  Index scratch_elements_ = 0;
  Index source_span_ = 0;
  Index target_span_ = 0;
  List<Program> programs_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
