#pragma once

// The main thresholds of the CPU back end, each beside its reason. Those in `Machine` follow the
// caches, and steer only what cannot change a result. The constants may steer the order of a sum,
// and so must be the same on every machine.
#include "poolfold/core/arithmetic.hpp"
#include "poolfold/simd/permute.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// The default is the processor that the fractions below were measured on.
struct Machine {
  Index first_cache = 48 << 10;
  Index second_cache = 1 << 20;
  Index last_cache = 32 << 20;

  bool operator==(const Machine&) const = default;

  /// Sizes far from the default were not measured, or are shared among many cores.
  static Machine host() {
    static const Machine own{clamped(Index{Eigen::l1CacheSize()}, Index{32} << 10, Index{64} << 10),
                             clamped(Index{Eigen::l2CacheSize()}, Index{512} << 10, Index{2} << 20),
                             clamped(Index{Eigen::l3CacheSize()}, Index{8} << 20, Index{32} << 20)};
    return own;
  }

  // Bytes of all the tensors of a call.

  /// Past this, loads that are out of order wait long enough for prefetching to pay.
  Index beyond_second_cache() const { return 2 * second_cache; }
  /// Up to this, a call's tensors are all in the last cache, although other cores share it.
  Index well_within_last_cache() const { return last_cache / 16 * 7; }
  /// Past this, all prefetching pays. Backward writes more, and gets there sooner.
  Index beyond_last_cache(bool backward) const { return last_cache / 16 * (backward ? 9 : 11); }
  /// Past this, the first results leave the cache before the call ends, so stores may bypass it.
  Index beyond_every_cache() const { return last_cache / 4 * 5; }

  // Bytes of a tile's sources or of its targets.

  /// It stays in the first-level cache beside the next tile, which is being fetched.
  Index prefetched_tile() const { return first_cache / 4; }
  Index cached_tile() const { return larger(first_cache / 3 * 2, Index{32} << 10); }
  /// Backward has many patterns, and setting each up takes a larger tile to pay for.
  Index backward_tile(bool has_passes) const { return second_cache / (has_passes ? 16 : 8); }
  /// Blocks of a wide layout run in memory order, and the processor fetches best along whole rows.
  Index longest_row() const { return second_cache / 2; }
  /// Where overlap forbids small tiles, two buffers of two fields still fit the second-level cache.
  Index largest_tile_in_scratch() const { return second_cache / 8; }
  /// Of as many feature maps as a pack has lanes, if they are to be transposed whole.
  Index largest_transposed_maps() const { return second_cache / 16; }
  /// A larger prefetch would push itself out of the cache.
  Index largest_prefetch() const { return second_cache / 2; }

  /// A panel of listed windows should stay in the second-level cache, or failing that in the last.
  Index cached_panel() const { return second_cache / 2; }
  Index largest_panel() const { return last_cache / 4; }
};

namespace tuning {

// Kernels.

/// Blocks that a kernel works on together. Four hide the latency of a merge and the cost of the
/// loop over taps, so no kernel needs a copy for each window size.
inline constexpr std::size_t group_size = 4;
/// The pairwise reader has more to set up and to finish, and keeps less in registers.
inline constexpr std::size_t widest_group = 2 * group_size;
/// The most terms that are summed one after another. In float that leaves five good digits.
inline constexpr Index most_listed_taps = 256;
/// Pairwise sums merge runs of this many terms, which hides the cost of their bookkeeping.
inline constexpr Index run_length = 32;
/// A scan keeps a state for each element before its pivot, and these should stay in the cache.
inline constexpr Index most_scan_starts = 64;
/// A pass that maps each element once pays if windows would otherwise map it this often.
inline constexpr double reads_worth_a_pass = 1.3;
/// The most taps, and the most entries of all tables, for a whole-window rule on tiles.
inline constexpr Index most_visited_taps = 1 << 14;
inline constexpr double most_table_entries = 1 << 20;

/// In loads. AVX-512 permutes two vectors in one instruction, AVX2 in three, and others lane by
/// lane.
inline constexpr double permutation_cost = simd::vector_bytes == 64 ? 1
                                           : simd::permutes_quickly ? 1.7
                                                                    : 5;

/// With AVX-512 every unaligned load spans two cache lines, and a permutation is cheaper.
inline constexpr bool loads_beat_permutations = simd::vector_bytes < 64;

// Tiles.

/// Neighbouring tiles both copy what their windows share. With this that is a quarter at most.
inline constexpr Index extent_per_overlap = 4;
/// A tensor with gaps is taken stretch by stretch if each has this many elements, and else copied.
inline constexpr Index shortest_stretch = 2048;

/// Cache lines are prefetched in chunks, long enough to hide the cost of the loop over them.
inline constexpr std::size_t lines_per_chunk = 4;
/// Where a pack is less than a cache line, loads in memory order run faster on the processor's own
/// prefetching than with ours.
inline constexpr bool prefetches_loads_in_order = simd::vector_bytes >= simd::cache_line_bytes;
/// Prefetches go out between runs of blocks, and the processor drops them if too many come at once.
inline Index lines_at_once(bool beyond_last_cache, bool loads_are_few) {
  return !beyond_last_cache ? 48 : loads_are_few ? 16 : prefetches_loads_in_order ? 4 : 32;
}
/// The blocks that a run should have. Longer runs cost less to set up, but it pays more to keep to
/// memory's order where the work is bound by memory.
inline std::size_t wanted_run(bool is_bound_by_memory) {
  return is_bound_by_memory ? 4 : simd::vector_bytes == 64 ? 12 : 8;
}
/// Blocks that take one pack of each pixel, `step` bytes apart, before the next pack's turn. The
/// rest of their cache lines should still be in the first-level cache by then.
inline Index stretch_of_runs(Index step) { return larger((Index{8} << 10) / step, Index{16}); }
/// Loads that a long window prefetches ahead, which covers the latency of memory.
inline constexpr Index loads_ahead = 32;

/// A pack of elements can test this many windows in the time that one output is scattered.
/// Permutations cost more than loads.
inline double gathers_per_scatter(bool narrow) { return narrow ? 1.25 : 2; }

// The slabs of a scatter, in elements.

/// Additions should find the slab's zeros still in the first-level cache.
inline constexpr Index slab_of_maps = 4 << 10;
/// Cutting a map into bands, and more so cutting its channels, costs more than a larger slab does.
inline constexpr Index slab_of_rows = 16 << 10;
inline constexpr Index slab_of_channels = 96 << 10;
/// Shorter stretches of channels crowd into a few sets of the cache.
inline constexpr Index fewest_slab_channels = 64;

/// The taps that the careful path redoes, one by one, in the time that a map takes in packs of
/// double.
inline double taps_worth_a_map(Index pixels) { return 25 + static_cast<double>(pixels) / 4; }

// Listed windows.

/// Elements that are listed at once. Their list stays in the first-level cache.
inline constexpr Index listed_elements = 2048;
/// Values that a kernel leaves in a panel for the next step, which should find them in the cache.
inline constexpr Index panel_values = 16 << 10;
/// The elements that a kernel takes across all of a panel's maps before the next ones, and how many
/// it fetches ahead. Few long rows at a time keep loads in the order of memory.
struct Sweep {
  Index elements;
  Index ahead;
};
inline Sweep sweep_of(Index row_bytes, bool rows_follow) {
  if (rows_follow && row_bytes >= 256) return {4, 8};
  return row_bytes > 512 ? Sweep{8, 8} : Sweep{run_length, run_length};
}
/// Interpolated elements whose pixels are fetched ahead.
inline constexpr Index samples_ahead = 2;
/// Fewer maps than this in a panel would pay too often for each list, and use only part of a line.
inline constexpr Index fewest_panel_maps = 32;

// Order statistics.

/// A tile of ranks is this many windows long, so that only a fifth of what it sorts is sorted again
/// for the next. Small windows get more, which pays for clearing the counts of the radix sort.
inline constexpr Index widths_per_rank_tile = 4;
inline constexpr Index least_rank_tile = 320;
/// The histograms of this many columns, 544 bytes each, stay in the second-level cache.
inline constexpr Index histogram_strip = 384;
/// A narrow network sets up its taps for each run of lanes, which shorter runs do not pay for.
inline constexpr Index least_network_run = 8;

// Nanoseconds for each output, as measured with AVX2. They only choose among routes that give the
// same bits.

/// For a whole pack of outputs. Few taps go through a network, and more take a pass for each bit.
inline double choose_time(double taps, bool on_tiles) {
  return (on_tiles ? 0 : 80) + taps * (taps <= 9 ? 3 : taps <= 27 ? 7 : 22);
}
inline double selection_time(double taps) { return 100 + 1.5 * taps; }
/// A tile's radix sort takes a pass for each byte.
inline double sliding_ranks_time(double elements, double windows, double flips, double key_bytes) {
  return 20 + (1000 + (4 + 2 * key_bytes) * elements) / windows + 2 * flips;
}
/// Each element is counted twice, and each column's histograms are cleared once.
inline double histogram_time(double elements, double columns) {
  return 16 + 4 * elements + 20 * columns;
}

// Threads. Each one's share of the elements should outlast its start.

/// OpenMP's threads spin between calls, and start in about a microsecond.
inline constexpr Index elements_per_openmp_thread = 1 << 15;
/// A task scheduler's mostly do the same.
inline constexpr Index elements_per_executor_thread = 1 << 16;
/// Those of Eigen's pool sleep, and take tens of microseconds.
inline constexpr Index elements_per_pool_thread = 1 << 19;
/// Threads that may start late take small shares, so that the others can make up for it.
inline constexpr Index shares_per_thread = 8;

/// Bytes of plans and scratch that a thread keeps. With the allocator's own, that is under 32 MB.
inline constexpr Index kept_bytes = 29'000'000;

}  // namespace tuning

using tuning::group_size;
using tuning::most_listed_taps;
using tuning::widest_group;

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
