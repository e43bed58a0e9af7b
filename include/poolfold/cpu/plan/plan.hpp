#pragma once

#include <algorithm>
#include <list>
#include <vector>

#include "poolfold/cpu/plan/footprint.hpp"
#include "poolfold/cpu/plan/pass_builder.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// The work on one kind of tile.
struct Program {
  std::vector<Pass> passes;
  Index groups = 0;  ///< In all passes.
  std::vector<Index> source_chunks;
  std::vector<Index> target_chunks;
};

struct Tile {
  const Program* program;
  Index source;
  Index target;
};

/// The tiles of a call, and the passes of each kind of tile. It knows no rule and no data.
class Plan {
 public:
  POOLFOLD_COLD explicit Plan(Request request) {
    request.geometry = simplify(request.geometry, request.needs);
    const std::vector<Stage> stages = choose_stages(request);
    const TileSizer sizer(request, stages.size() > 1);
    PerDimension source_lengths{};
    PerDimension target_lengths{};
    std::size_t kinds = 1;
    for (std::size_t d = 0; d < dimensions; ++d) {
      const Axis axis = dimension(request.geometry, d);
      source_lengths[d] = axis.*request.source_length();
      target_lengths[d] = axis.*request.target_length();
      cuts_[d] = Cut(request, axis, sizer.extents()[d]);
      tiles_ *= cuts_[d].count();
      kinds *= cuts_[d].kinds().size();
    }
    source_strides_ = dense_strides(source_lengths);
    target_strides_ = dense_strides(target_lengths);
    programs_ = std::vector<Program>(kinds);
    for (std::size_t kind = 0; kind < kinds; ++kind) add_program(request, stages, kind);
  }

  Index tiles() const { return tiles_; }
  /// The most elements that one pass leaves for the next.
  Index scratch_elements() const { return scratch_elements_; }

  Tile tile(Index index) const {
    Tile tile{programs_.data(), 0, 0};
    std::size_t kinds = 1;
    for (std::size_t d = dimensions; d-- > 0;) {
      const Cut& cut = cuts_[d];
      const Index at = cut.count() == 1 ? 0 : index % cut.count();
      if (cut.count() > 1) index /= cut.count();
      const Cut::Piece piece = cut.piece(at);
      tile.program += piece.kind * kinds;
      kinds *= cut.kinds().size();
      tile.source += piece.first_source * source_strides_[d];
      tile.target += cut.targets(at).first * target_strides_[d];
    }
    return tile;
  }

 private:
  void add_program(const Request& request, const std::vector<Stage>& stages, std::size_t kind) {
    std::array<Range, dimensions> targets;
    for (std::size_t d = dimensions, rest = kind; d-- > 0; rest /= cuts_[d].kinds().size()) {
      targets[d] = cuts_[d].kinds()[rest % cuts_[d].kinds().size()];
    }
    Program& program = programs_[kind];
    PerDimension from = source_strides_;
    for (const Stage& stage : stages) {
      const bool last = &stage == &stages.back();
      // Counts belong to windows: the targets forward, and the sources backward.
      const bool counts =
          request.needs.counts && (request.needs.backward ? &stage == stages.data() : last);
      const auto line = [&](std::size_t a) {
        return Line(request, a, targets[a + 1], stage.axes[a], counts);
      };
      const PassShape shape{
          targets.front().count, {line(0), line(1), line(2)}, targets.back().count};
      const PerDimension to = last ? target_strides_ : dense_strides(shape.lengths());
      if (!last) scratch_elements_ = (std::max)(scratch_elements_, to[0] * shape.outer);
      program.passes.push_back(PassBuilder(request, shape, from, to).build(stage.reading));
      for (const Pattern& pattern : program.passes.back().patterns)
        program.groups += std::ssize(pattern.blocks) / Index{group_size};
      from = to;
    }

    if (!request.prefetches()) return;
    PerDimension source_box{};
    PerDimension target_box{};
    for (std::size_t d = 0; d < dimensions; ++d) {
      source_box[d] = request.sources_of(dimension(request.geometry, d), targets[d]).count;
      target_box[d] = targets[d].count;
    }
    program.source_chunks = list_chunks(source_box, source_strides_, request.scalar_bytes);
    program.target_chunks = list_chunks(target_box, target_strides_, request.scalar_bytes);
  }

  std::array<Cut, dimensions> cuts_;
  PerDimension source_strides_{};
  PerDimension target_strides_{};
  Index tiles_ = 1;
  Index scratch_elements_ = 0;
  std::vector<Program> programs_;
};

/// The plan for a request, valid until this thread's next call. Each thread keeps its latest plans,
/// since a network repeats a few shapes.
POOLFOLD_NOINLINE inline const Plan& plan_for(const Request& request) {
  struct Entry {
    Request request;
    Plan plan;
  };
  constexpr std::size_t most_plans = 64;
  thread_local std::list<Entry> latest_first;

  for (auto entry = latest_first.begin(); entry != latest_first.end(); ++entry) {
    if (entry->request != request) continue;
    latest_first.splice(latest_first.begin(), latest_first, entry);
    return entry->plan;
  }
  latest_first.push_front({request, Plan(request)});
  if (latest_first.size() > most_plans) latest_first.pop_back();
  return latest_first.front().plan;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
