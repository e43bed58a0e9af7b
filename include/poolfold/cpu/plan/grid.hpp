// Recognises patterns that are small enough for a reader of fixed size.
#pragma once

#include <algorithm>

#include "poolfold/cpu/plan/pass.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// The index of the block with that source, or `count` if there is none.
inline std::size_t find_block(const Pattern& pattern, Index source) {
  const Block* first = pattern.blocks.data();
  const Block* end = first + pattern.count;
  const Block* found =
      std::partition_point(first, end, [&](const Block& block) { return block.source < source; });
  return found != end && found->source == source ? static_cast<std::size_t>(found - first)
                                                 : pattern.count;
}

/// Puts each block right after the one that it follows on from.
POOLFOLD_COLD inline void chain_blocks(Pattern& pattern) {
  std::vector<Block> chained = pattern.blocks;
  std::vector<char> taken(pattern.count);
  std::size_t done = 0;
  for (std::size_t head = 0; head < pattern.count; ++head) {
    for (std::size_t at = head; at < pattern.count && taken[at] == 0;) {
      taken[at] = 1;
      chained[done++] = pattern.blocks[at];
      at = find_block(pattern, pattern.blocks[at].source + pattern.grid.advance);
    }
  }
  pattern.blocks = std::move(chained);
}

/// Whether the first block shares all but `fresh` of three lines, `spacing` apart, with another.
inline bool slides(const Pattern& pattern, Index spacing, Index fresh) {
  return find_block(pattern, pattern.blocks[0].source + fresh * spacing) < pattern.count;
}

/// A picked block's lines are its rows.
POOLFOLD_COLD inline Grid picked_grid(const Pattern& pattern, bool reversed) {
  const std::vector<Segment>& segments = pattern.columns->segments;
  const std::size_t lines = pattern.taps.size();
  if (segments.size() != 1 || lines > Grid::most) return {};
  Grid grid{{lines, segments[0].picks.size(), lines, pattern.columns->two_vectors ? 2U : 1U},
            !reversed};
  std::copy(pattern.taps.begin(), pattern.taps.end(), grid.lines.begin());
  if (lines == 3) {
    const Index spacing = grid.lines[1].offset;
    grid.shape.fresh = slides(pattern, spacing, 1) ? 1 : 2;
    grid.advance = static_cast<Index>(grid.shape.fresh) * spacing;
  }
  return grid;
}

/// `taps` are the list's taps along its last axis. Lines follow the logical order, unless blocks
/// can then not share them along the fastest axis in memory.
POOLFOLD_COLD inline Grid direct_grid(const Pattern& pattern, std::size_t taps, bool reversed) {
  const std::vector<Tap>& list = pattern.taps;
  const std::size_t lines = list.size() / taps;
  if (lines == 0 || lines > Grid::most || taps > Grid::most) return {};
  Grid grid{{lines, taps, lines, 0}, true};
  for (std::size_t i = 0; i < lines; ++i) grid.lines[i] = list[i * taps];
  for (std::size_t i = 0; i < taps; ++i)
    grid.taps[i] = {list[i].offset, list[i].number - list[0].number};
  if (lines == 3 && taps == 3 &&
      slides(pattern, (reversed ? grid.lines : grid.taps)[1].offset, 1)) {
    if (!reversed) std::swap(grid.lines, grid.taps);
    grid.in_order = reversed;
    grid.shape.fresh = 1;
    grid.advance = grid.lines[1].offset;
  }
  return grid;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
