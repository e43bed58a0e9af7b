#pragma once

// A pass is what a kernel runs over one tile: a list of blocks, each one pack of targets, with the
// places to read for it. Borders, tails and strides are all settled here, as data, so kernels have
// no special cases.
#include <cstdint>

#include "poolfold/cpu/plan/list.hpp"
#include "poolfold/cpu/tuning.hpp"
#include "poolfold/window/geometry.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// How a block's sources reach its lanes.
enum class Reading {
  direct,  ///< Each tap is one load: lanes run along `inner`, or along an axis that is not pooled.
  permuted,    ///< Lanes run along the fastest axis. Whole vectors are loaded, and then permuted.
  pairwise,    ///< Windows too long for a list of taps. Lanes may run along the window itself.
  scanned,     ///< One axis only. A block is all targets along it, each one pack wide.
  transposed,  ///< No blocks: a transposition, after which lanes run along a slow dimension.
  mapped,      ///< No blocks: nothing is pooled, and each target has one source.
  doubled,     ///< No blocks: one axis under very wide windows, from scratch to scratch.
};

/// A value for each lane. Packs of bytes have more lanes than this, but use no such table, so their
/// indices just wrap.
template <class T>
struct PerLane {
  static constexpr std::size_t size = simd::vector_bytes > 32 ? 32 : 16;

  Array<T, size> values{};

  static constexpr PerLane all(T value) {
    PerLane table;
    for (T& own : table.values) own = value;
    return table;
  }
  T& operator[](std::size_t lane) { return values[lane % size]; }
  T operator[](std::size_t lane) const { return values[lane % size]; }
  bool operator==(const PerLane&) const = default;
};
using TapNumbers = PerLane<std::int32_t>;

/// Where a tap lies from a block's first source, and its number within the window.
struct Tap {
  Index offset;
  std::int32_t number;
};

// For permuted blocks.

/// Brings one tap along the fastest axis to every lane.
struct alignas(simd::cache_line_bytes) Permutation {
  /// The loaded lane that each lane takes; negative where its window has no such tap.
  Array<std::int8_t, simd::most_bytes> from;
  TapNumbers number;

  bool operator==(const Permutation&) const = default;
};

/// Up to two vectors of a row, and the taps that lie in them.
struct RowLoad {
  Index offset = 0;
  int low_lanes = 0;
  int high_lanes = 0;
  List<Permutation> permutations;

  bool operator==(const RowLoad&) const = default;
};

/// What a permuted block does along the fastest axis, which is the same in every row. A direct
/// block whose lanes differ in their Counts has one too, with no loads.
struct alignas(simd::cache_line_bytes) Columns {
  PerLane<double> real = PerLane<double>::all(1);  ///< A factor of each lane's Counts.
  PerLane<double> padded = real;
  int lanes = 0;
  bool two_vectors = false;  ///< Whether any load has high lanes.
  List<RowLoad> loads;

  bool operator==(const Columns&) const = default;

  POOLFOLD_COLD std::uint64_t hash() const {
    Digest digest;
    for (const double count : real.values) digest.add(static_cast<Index>(count));
    for (const RowLoad& load : loads) {
      for (int lane = 0; lane < lanes; ++lane) {
        const auto at = static_cast<std::size_t>(lane);
        digest.add(load.offset + load.permutations[0].from[at] +
                   Index{load.permutations[0].number[at]} * 256);
      }
    }
    return digest.value;
  }
};

/// One tap of a permuted block, for ops that cannot merge rows first.
struct Step {
  Tap row;
  const RowLoad* load;  ///< Null if the previous step's vectors serve.
  const Permutation* permutation;
};

// For pairwise blocks.

/// The three loops over a window. The last one goes in chunks of `chunk_pixels` neighbours, which
/// share a vector. A run is up to tuning::run_length chunks.
struct Loops {
  TapNumbers numbers{};  ///< Of each lane, within a chunk.
  Index first_number = 0;
  PerSpatialAxis counts{};
  PerSpatialAxis steps{};
  PerSpatialAxis number_steps{};
  /// There are too few windows to fill a group, so all blocks of a group are the same window, and
  /// each takes some of its runs.
  bool spread = false;
  Index ahead = 0;  ///< How many elements ahead of each load to prefetch, or 0.
  int chunk_pixels = 1;
  int tail_pixels = 0;
};

// For scanned blocks.

/// A window on a scanned axis, which starts at or before its pivot and ends at or after it.
struct ScanWindow {
  Index target;
  std::int32_t start;  ///< Elements by which it starts after the pivot's first window.
  /// Elements that it adds to the running prefix, which starts as the one after the pivot.
  std::int32_t ahead;
  std::int32_t pivot_number;
  bool passes_pivot;
  float real;  ///< This axis's factor of its Counts.
  float padded;
};

/// An element that several windows all hold. Each of them is a suffix that ends at the pivot,
/// merged with a prefix that starts after it.
struct Pivot {
  Index offset;
  Index before;  ///< Elements of the first window that come before it.
  Index windows;
  bool exists;  ///< False for a target without any source.
};

struct Scan {
  Index step = 0;
  Index work = 0;
  std::int32_t number_step = 0;
  List<Pivot> pivots;
  List<ScanWindow> windows;
};

/// Between [rows][columns] and [rows / lanes][columns][lanes].
struct Transposition {
  Index rows = 0;
  Index columns = 0;
  Index row_step = 0;  ///< In the first of those two layouts.
  bool back = false;
};

/// A doubled pass sees [lines][sources][unit], and leaves [lines][targets][unit]. Positions along
/// the axis count from the first target's first tap.
struct Doubling {
  Index lines = 0;
  Index unit = 0;
  Index sources = 0;
  Index targets = 0;
  Index first_source = 0;  ///< The first source's position.
  Index source_step = 1;
  Index target_step = 1;
  Index size = 0;
  Index dilation = 1;
  Index number_step = 0;
  bool has_zeros = false;  ///< Backward, a position without a source holds 0.

  /// The positions up to the last target's first tap, and up to its last.
  Index starts() const { return (targets - 1) * target_step + 1; }
  Index positions() const { return starts() + (size - 1) * dilation; }
};

// For blocks whose windows have a fixed-size reader.

/// A window as `strips` of `taps` each. Strips are the rows of a permuted block, and mostly the
/// columns of a direct one. Only the `fresh` strips are loaded, and the rest are kept from the
/// block before: a permuted 3x3 at stride 2 has 3 strips, of which 2 are fresh.
struct FixedShape {
  std::size_t strips = 0;
  std::size_t taps = 0;
  std::size_t fresh = 0;
  /// How a strip that is a row is loaded: 1 or 2 vectors that are permuted, or one of the ways
  /// below. 0 for any other direct block.
  std::size_t vectors = 0;

  static constexpr std::size_t one_for_each_tap = 3;
  /// At stride 2, each tap is every other lane of two vectors.
  static constexpr std::size_t alternate = 4;
  constexpr bool is_permuted() const { return vectors == 1 || vectors == 2; }

  /// One number, which is quicker to compare.
  constexpr std::size_t code() const {
    return ((strips * 256 + taps) * 256 + fresh) * 256 + vectors;
  }
};

struct FixedSize {
  /// Fixed-size readers cover windows up to `most` wide, and one covers `largest` by `largest`.
  static constexpr std::size_t most = 3;
  static constexpr std::size_t largest = 5;

  FixedShape shape{};    ///< All zero if the window is too large.
  bool in_order = true;  ///< Whether all taps of a strip come before those of the next.
  Index advance = 0;     ///< From a block's source to that of a block that shares strips with it.
  Array<Tap, largest> strips{};
  Array<Tap, largest> taps{};
};

// For all.

/// Where a block's first source and first target lie, from the tile's origins.
struct Block {
  Index source;
  Index target;

  bool operator==(const Block&) const = default;
};

/// `count` blocks that lie a pattern's `step` apart. The whole run occurs `repeats` times.
struct Run {
  Block first;
  Index count;
  Index repeats = 1;
  Block leap{};  ///< From one repeat to the next.
};

/// Blocks whose windows the borders clip in the same way, so that one list of taps serves them all.
struct Pattern {
  Reading reading = Reading::direct;  ///< That of its pass, though a permuted one has direct ones.
  int lanes = 0;
  double real = 1;  ///< The windows' Counts, less any factor in `columns`.
  double padded = 1;
  bool streams = false;  ///< Whether its stores bypass the cache.
  Index work = 1;        ///< One block's taps, rows or scan steps, which pace the prefetching.
  std::size_t count = 0;
  List<Block> blocks;  ///< In memory order. Past `count`, the last one repeats to fill its group.

  // Direct blocks. Permuted ones list their rows here.
  List<Tap> taps;
  Index strip_taps = 0;  ///< Taps are merged in strips of this many, and then the strips are.
  // Permuted blocks.
  const Columns* columns = nullptr;
  List<Step> steps;
  // Scanned and pairwise blocks.
  const Scan* scan = nullptr;
  Loops loops;
  // For a fixed-size reader: the same blocks again, arranged in runs.
  FixedSize fixed;
  Block step{};
  List<Run> runs;
};

// For mapped passes.

/// Part of a line that is contiguous on both sides. Its targets have the same Counts, unless they
/// are listed.
struct Stretch {
  Block first;
  Index length;
  double real;
  double padded;
  Index listed = -1;  ///< Where its Counts start in the Mapping's lists.
};

/// The tile as lines that are all alike, but for their places and a factor of their Counts.
struct Mapping {
  List<Stretch> lines;
  List<Stretch> stretches;
  List<double> real;  ///< Each has a pack of room past its end.
  List<double> padded;
  Index work = 0;
  Index longest_run = 0;  ///< In packs, between two bursts of prefetches.
};

struct Pass {
  Reading reading = Reading::direct;
  Transposition transposition{};
  Doubling doubling{};
  Mapping mapping{};
  List<Pattern> patterns{};
  // Patterns point into these, so a pass is moved and never copied.
  List<Columns> columns{};
  List<Scan> scan{};
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
