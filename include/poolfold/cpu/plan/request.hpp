#pragma once

// All that a plan depends on. A plan speaks of sources and targets: forward they are x's elements
// and the windows, and backward the windows and x's elements.
#include "poolfold/cpu/plan/list.hpp"
#include "poolfold/cpu/tuning.hpp"
#include "poolfold/window/geometry.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Whether an extra first pass maps each source to its state (a square root, say) and leaves that
/// in scratch, so that overlapping windows do not repeat the work.
enum class Premap : char { never, if_windows_overlap, always };

/// What a plan has to know about the op.
struct Needs {
  bool backward = false;
  /// The op uses its windows' Counts.
  bool counts = false;
  /// Taps carry their numbers, to be saved or to be matched.
  bool tap_numbers = false;
  /// The op visits taps one by one, so neither rows nor axes may be merged first.
  bool every_tap = false;
  /// The order of the merges cannot change a bit.
  bool exact = false;
  Premap premap = Premap::never;
  /// False for a slow or rare op, whose fixed-size readers are not worth their compile time.
  bool fixed_size_readers = true;

  bool operator==(const Needs&) const = default;

  /// Whether a window is merged down each column first, and then across the columns. The direct,
  /// permuted and fixed-size readers can all do that, so the choice among them changes no bit.
  constexpr bool by_columns() const { return !every_tap && !(tap_numbers && exact); }
};

/// Whether an axis is not pooled: each window is the one element at its own position.
inline bool untouched(const Axis& axis) {
  return axis.size == 1 && axis.stride == 1 && axis.input == axis.output;
}

/// The dimensions of a tile: `outer`, the spatial axes, and `inner`.
inline constexpr std::size_t dimensions = spatial_axes + 2;
inline constexpr std::size_t outer_dimension = 0;
inline constexpr std::size_t inner_dimension = dimensions - 1;
inline constexpr std::size_t row_dimension = inner_dimension - 1;
using PerDimension = Array<Index, dimensions>;

inline Axis dimension(const Geometry& geometry, std::size_t d) {
  if (d == outer_dimension) return {geometry.outer, geometry.outer};
  if (d == inner_dimension) return {geometry.inner, geometry.inner};
  return geometry.axes[d - 1];
}

inline PerDimension lengths_of(const Geometry& geometry, Index Axis::*length) {
  return {geometry.outer, geometry.axes[0].*length, geometry.axes[1].*length,
          geometry.axes[2].*length, geometry.inner};
}

inline PerDimension dense_strides(const PerDimension& lengths) {
  PerDimension strides{};
  Index stride = 1;
  for (std::size_t d = dimensions; d-- > 0; stride *= lengths[d]) strides[d] = stride;
  return strides;
}

/// The tensors that kernels prefetch. The first two have the sources' offsets, and the others the
/// targets'. Forward they are x, none, y and the saved coefficients; backward, dy, the
/// coefficients, dx and x.
enum Fetched : std::size_t {
  read_tensor,
  read_coefficients,
  written_tensor,
  beside_written,
  fetched_tensors
};

struct Request {
  Needs needs{};
  int lanes = 1;
  int lane_bytes = 1;
  int stored_bytes = 1;  ///< Of the tensors' elements.
  unsigned fetched = 0;  ///< A bit for each Fetched tensor that can be prefetched.
  /// Stores may bypass the cache: the targets are aligned, and a pack fills half a cache line.
  bool may_stream = false;
  bool copies_sources = false;  ///< The sources are staged, so tiles should overlap little.
  bool adds = false;            ///< The kernels add to their targets, so none may be written twice.
  Machine machine{};
  Geometry geometry{};
  Index outer_per_sample = 1;
  /// Of x and dx, in the simplified geometry. All 0 if they are dense.
  PerDimension input_strides{};
  // Plan sets these from the route.
  bool loads_scattered = false;  ///< Loads jump between rows.
  bool loads_in_order = false;   ///< They follow a few rows, and the processor is to fetch those.

  bool operator==(const Request&) const = default;

  Index Axis::*source_length() const { return needs.backward ? &Axis::output : &Axis::input; }
  Index Axis::*target_length() const { return needs.backward ? &Axis::input : &Axis::output; }

  Taps sources_of(const Axis& axis, Index target) const {
    return needs.backward ? axis.windows(target) : axis.elements(target);
  }
  Range sources_of(const Axis& axis, Range targets) const {
    return needs.backward ? axis.windows_over(targets) : axis.elements_under(targets);
  }
  Index most_sources(const Axis& axis) const {
    return needs.backward ? axis.most_windows() : axis.most_elements();
  }
  double sources_per_target(const Axis& axis) const {
    return static_cast<double>(axis.*source_length()) / static_cast<double>(axis.*target_length());
  }

  /// The size of an element of a Fetched tensor, or 0 if that is not prefetched.
  int fetched_bytes(std::size_t tensor) const {
    const bool coefficients = tensor == (needs.backward ? read_coefficients : beside_written);
    return (fetched >> tensor & 1) == 0 ? 0 : coefficients ? lane_bytes : stored_bytes;
  }

  /// The total size of the tensors that the call reads and writes.
  Index bytes() const {
    const Index sources = needs.backward ? geometry.outputs() : geometry.inputs();
    const Index targets = needs.backward ? geometry.inputs() : geometry.outputs();
    return repeats * (sources * (stored_bytes + fetched_bytes(read_coefficients)) +
                      targets * (stored_bytes + fetched_bytes(beside_written)));
  }
  Index repeats = 1;  ///< How often the plan runs, on one stretch of the tensors after another.

  bool beyond_cache() const { return bytes() > machine.beyond_last_cache(needs.backward); }
  /// Within its last cache, the processor keeps up with stores in any order, and with loads that
  /// are nearly in order.
  bool prefetches() const {
    if (loads_in_order) return false;
    return beyond_cache() || (loads_scattered && bytes() > machine.beyond_second_cache());
  }

  /// Whether direct 3x3 windows keep the columns that they share. They then run along the row for
  /// each pack of channels, which is out of order unless a pixel is no more than a cache line.
  bool shares_strips() const { return !loads_in_order || geometry.inner <= line_elements(); }

  /// The most blocks that a kernel runs between two bursts of prefetches.
  Index longest_run(bool has_passes) const {
    if (!prefetches()) return bytes();
    const Index lines = tuning::lines_at_once(beyond_cache(), narrow() || needs.backward);
    const Index elements = geometry.inputs() + geometry.outputs();
    const Index blocks = has_passes       ? elements
                         : needs.backward ? geometry.inputs()
                                          : geometry.outputs();
    return larger(Index{1}, lines * blocks / elements) * (lane_bytes / stored_bytes);
  }

  /// A scan starts afresh at every multiple of this many targets, and so do tiles. A window's Pivot
  /// (see pass.hpp), and with it the order of its sum, then does not depend on the tiling. The
  /// period is as many targets as can share one pivot, times the number of pivots that dilation
  /// interleaves.
  Index scan_period(const Axis& axis) const {
    const Index size = smaller(axis.size, tuning::most_scan_starts);
    if (axis.uneven())
      return needs.backward ? size : larger(Index{1}, size * axis.output / axis.input);
    const Index divisor = common_divisor(axis.stride, axis.dilation);
    const Index step = axis.stride / divisor;
    if (!needs.backward) return axis.dilation / divisor * ceil_divide(size, step);
    const Index windows =
        clamped((axis.size - step + 1) / step, Index{1}, tuning::most_scan_starts);
    return smaller(axis.dilation / divisor * windows, axis.input / axis.stride + 1) * axis.stride;
  }

  Index line_elements() const { return simd::cache_line_bytes / stored_bytes; }

  /// Whether `inner` alone would leave at least half of the lanes idle.
  bool narrow() const { return 2 * geometry.inner <= lanes; }
  /// Whether full blocks of a narrow layout have a reader of FixedShape::alternate.
  bool alternates() const {
    const Axis& across = geometry.axes[2];
    const Index rows = geometry.axes[0].size * geometry.axes[1].size;
    return tuning::loads_beat_permutations && needs.fixed_size_readers && !needs.every_tap &&
           !needs.backward && geometry.inner == 1 && across.stride == 2 && across.dilation == 1 &&
           (across.size == 2 ? rows <= 2
                             : across.size == 3 && rows == 3 && geometry.axes[1].stride == 2);
  }
  /// Whether to sum in the order of a wide layout even if this one is narrow. Where the batch is
  /// part of `inner`, a sample's bits would otherwise depend on the size of its batch.
  bool sums_as_if_wide() const { return geometry.batch_inside && !needs.exact; }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
