// Recognises patterns that are small enough for a reader of fixed size.
#pragma once

#include <algorithm>

#include "poolfold/cpu/plan/pass.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// The index of the block that lies `step` past block `from`, or `count` if there is none. It is
/// mostly as many blocks further on as the last one was, which `gap` keeps.
POOLFOLD_NOINLINE inline std::size_t follower(const Pattern& pattern, std::size_t from, Block step,
                                              std::size_t& gap) {
  const Block* first = pattern.blocks.begin();
  const Block* end = first + pattern.count;
  const Block wanted{first[from].source + step.source, first[from].target + step.target};
  if (from + gap < pattern.count && first[from + gap] == wanted) return from + gap;
  const Block* found = std::partition_point(
      first + from + 1, end, [&](const Block& block) { return block.target < wanted.target; });
  if (found == end || *found != wanted) return pattern.count;
  gap = static_cast<std::size_t>(found - first) - from;
  return from + gap;
}

inline Block step_to(const Pattern& pattern, std::size_t block) {
  return {pattern.blocks[block].source - pattern.blocks[0].source,
          pattern.blocks[block].target - pattern.blocks[0].target};
}

/// The first block whose source lies `advance` past that of block 0, or 0 if there is none.
inline std::size_t find_advance(const Pattern& pattern, Index advance) {
  for (std::size_t block = 1; block < pattern.count; ++block) {
    if (step_to(pattern, block).source == advance) return block;
  }
  return 0;
}

/// The step between the blocks of a run. It leads to a block that shares strips, if there is one,
/// and is otherwise the shortest step that chains `long_run` blocks, or as many as it can.
POOLFOLD_COLD inline Block choose_step(const Pattern& pattern, std::size_t long_run) {
  const std::size_t sharing =
      pattern.fixed.advance > 0 ? find_advance(pattern, pattern.fixed.advance) : 0;
  if (sharing > 0) return step_to(pattern, sharing);
  constexpr std::size_t most_tried = 34;

  std::size_t best = 0;
  for (std::size_t block = 1, longest = 0;
       block < smaller(pattern.count, most_tried) && longest < long_run; ++block) {
    std::size_t length = 0;
    for (std::size_t at = 0, gap = block; at < pattern.count && length < long_run; ++length) {
      at = follower(pattern, at, step_to(pattern, block), gap);
    }
    if (length > longest) best = block;
    longest = larger(longest, length);
  }
  return step_to(pattern, best);
}

inline void add_run(Pattern& pattern, Run run) {
  List<Run>& runs = pattern.runs;
  if (!runs.empty() && runs.back().count == run.count) {
    Run& last = runs.back();
    const auto leap_in = [&](Index Block::*place) {
      return run.first.*place - last.first.*place - (last.repeats - 1) * last.leap.*place;
    };
    const Block leap{leap_in(&Block::source), leap_in(&Block::target)};
    if (last.repeats == 1 || leap == last.leap) {
      last = {last.first, last.count, last.repeats + 1, leap};
      return;
    }
  }
  runs.push_back(run);
}

/// Arranges the blocks in runs, whose offsets a kernel can count and need not load. After `stretch`
/// blocks, a chain of runs gives way to those beside it, which read the same cache lines.
POOLFOLD_NOINLINE inline void form_runs(Pattern& pattern, Index longest_run, Index stretch) {
  List<char> taken(pattern.count);
  for (std::size_t head = 0, gap = 1; head < pattern.count; ++head) {
    Run run{pattern.blocks[head], 0};
    Index left = stretch;
    for (std::size_t at = head; at < pattern.count && taken[at] == 0 && left-- > 0;
         at = follower(pattern, at, pattern.step, gap)) {
      taken[at] = 1;
      if (run.count == longest_run) add_run(pattern, std::exchange(run, {pattern.blocks[at], 0}));
      ++run.count;
    }
    if (run.count > 0) add_run(pattern, run);
  }
}

/// A permuted block's strips are its rows.
POOLFOLD_COLD inline FixedSize permuted_fixed_size(const Pattern& pattern, bool reversed) {
  const List<RowLoad>& loads = pattern.columns->loads;
  const std::size_t strips = pattern.taps.size();
  if (loads.size() != 1 || strips > FixedSize::largest ||
      loads[0].permutations.size() > FixedSize::largest) {
    return {};
  }
  FixedSize fixed{
      {strips, loads[0].permutations.size(), strips, pattern.columns->two_vectors ? 2U : 1U},
      !reversed};
  for (std::size_t i = 0; i < strips; ++i) fixed.strips[i] = pattern.taps[i];
  if (strips >= 3) {
    const Index spacing = fixed.strips[1].offset;
    if (strips > FixedSize::most) fixed.shape.vectors = 2;
    fixed.shape.fresh = find_advance(pattern, spacing) > 0 ? 1 : 2;
    fixed.advance = static_cast<Index>(fixed.shape.fresh) * spacing;
  }
  return fixed;
}

/// The same where lane i takes the sources from 2 i on, if a reader has that shape.
POOLFOLD_COLD inline FixedSize alternate_fixed_size(const Pattern& pattern, bool reversed) {
  const std::size_t strips = pattern.taps.size();
  FixedSize fixed{{strips, 0, smaller(strips, std::size_t{2}), FixedShape::alternate}, !reversed};
  for (const RowLoad& load : pattern.columns->loads) {
    for (const Permutation& tap : load.permutations) {
      const auto number = static_cast<Index>(fixed.shape.taps);
      for (std::size_t lane = 0; lane < static_cast<std::size_t>(pattern.lanes); ++lane) {
        if (tap.from[lane] < 0 ||
            load.offset + tap.from[lane] != 2 * static_cast<Index>(lane) + number ||
            tap.number[lane] != tap.number[0])
          return {};
      }
      fixed.taps[fixed.shape.taps++] = {number, tap.number[0]};
    }
  }
  if (fixed.shape.taps != larger(strips, std::size_t{2})) return {};
  for (std::size_t i = 0; i < strips; ++i) fixed.strips[i] = pattern.taps[i];
  if (strips == 3) fixed.advance = 2 * fixed.strips[1].offset;
  return fixed;
}

/// A direct block's strips are those of its list of taps.
POOLFOLD_COLD inline FixedSize direct_fixed_size(const Pattern& pattern) {
  const List<Tap>& list = pattern.taps;
  if (list.empty()) return {};
  const auto taps = static_cast<std::size_t>(pattern.strip_taps);
  const std::size_t strips = list.size() / taps;
  if (strips > FixedSize::most || taps >= FixedSize::largest) return {};
  FixedSize fixed{{strips, taps, strips, 0}, true};
  for (std::size_t i = 0; i < strips; ++i) fixed.strips[i] = list[i * taps];
  for (std::size_t i = 0; i < taps; ++i)
    fixed.taps[i] = {list[i].offset, list[i].number - list[0].number};
  return fixed;
}

/// If the direct 3x3 windows of a narrow layout follow each other down the rows, they share two.
POOLFOLD_COLD inline void share_rows(Pattern& pattern, bool reversed) {
  FixedSize fixed = pattern.fixed;
  if (fixed.shape.strips != 3 || fixed.shape.taps != 3) return;
  if (fixed.strips[1].offset < fixed.taps[1].offset) {
    std::swap(fixed.strips, fixed.taps);
  }
  fixed.advance = fixed.strips[1].offset;
  fixed.in_order = !reversed;
  fixed.shape = {3, 3, 1, FixedShape::one_for_each_tap};
  if (find_advance(pattern, fixed.advance) > 0) pattern.fixed = fixed;
}

/// If direct 3x3 windows follow each other along a row, they share two columns. With `may_regroup`,
/// a list by rows is regrouped by columns, so that those can be kept.
POOLFOLD_COLD inline void share_strips(Pattern& pattern, bool may_regroup) {
  FixedSize& fixed = pattern.fixed;
  if (fixed.shape.strips == 3 && fixed.shape.taps == 3 &&
      find_advance(pattern, (may_regroup ? fixed.taps : fixed.strips)[1].offset) > 0) {
    if (may_regroup) std::swap(fixed.strips, fixed.taps);
    fixed.in_order = fixed.in_order && !may_regroup;
    fixed.shape.fresh = 1;
    fixed.advance = fixed.strips[1].offset;
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
