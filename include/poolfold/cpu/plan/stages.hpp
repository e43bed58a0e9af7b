// Decides how many passes a tile takes, and how each one reads.
#pragma once

#include <bit>

#include "poolfold/cpu/plan/pass.hpp"
#include "poolfold/cpu/plan/request.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Where a stage stands with one axis.
enum class Progress { waiting, pooling, pooled };

struct Stage {
  std::array<Progress, spatial_axes> axes{};
  Reading reading = Reading::direct;
};

/// Whether an axis passes through as it is.
inline bool untouched(const Axis& axis) {
  return axis.size == 1 && axis.stride == 1 && axis.input == axis.output;
}

/// The same work with longer runs in memory. Fastest axes that are not pooled join `inner`, and
/// those that a window covers whole join each other: a global 7x7 is one run of 49.
inline Geometry simplify(Geometry geometry, Needs needs) {
  auto& axes = geometry.axes;
  for (std::size_t a = 0; a < spatial_axes && untouched(axes[2]); ++a) {
    geometry.inner *= axes[2].input;
    axes = {Axis{}, axes[0], axes[1]};
  }
  if (needs.tap_numbers && geometry.reversed) return geometry;  // Numbers would not follow memory.
  const auto unpadded = [](const Axis& axis) { return axis.whole() && axis.pad_end == 0; };
  for (std::size_t a = 1; a < spatial_axes && unpadded(axes[1]) && unpadded(axes[2]); ++a) {
    const Index length = axes[1].input * axes[2].input;
    axes = {Axis{}, axes[0], Axis{length, 1, length, length}};
  }
  return geometry;
}

/// The reading for a pass that pools all axes at once.
POOLFOLD_COLD inline Reading choose_reading(const Request& request) {
  const auto& axes = request.geometry.axes;
  const Index rows = request.most_sources(axes[0]) * request.most_sources(axes[1]);
  const Index columns = request.most_sources(axes[2]);
  const bool every_tap = request.needs.every_tap;
  if (!request.narrow()) {
    return every_tap || rows * columns <= most_listed_taps ? Reading::direct : Reading::nested;
  }
  if (every_tap) return Reading::picked;
  if (rows > most_listed_taps || columns > most_listed_taps) return Reading::nested;
  if (request.needs.backward || axes[2].dilation > 1) return Reading::picked;

  // A long stride leaves a picked block few lanes. Compare vector operations per output pixel.
  const Index pixels = request.lanes / request.geometry.inner;
  const Index stride = ceil_divide(axes[2].input, axes[2].output);
  const Index block_pixels = std::clamp(2 * pixels / stride, Index{1}, axes[2].output);
  const Index vectors = ceil_divide(columns, pixels);
  const Index picked = (rows * (vectors + 1) + columns) / block_pixels;
  const auto halvings = static_cast<Index>(std::bit_width(static_cast<std::size_t>(pixels)));
  return rows * vectors + 2 * halvings < picked ? Reading::nested : Reading::picked;
}

/// In taps: a store, and the traffic to the second-level cache.
inline constexpr double cost_of_a_pass = 3;

/// A picked block merges the rows of every vector that it loads, and its neighbours load them
/// again. Whether merging each row only once, in passes of their own, costs less.
POOLFOLD_COLD inline bool better_rows_first(const Request& request) {
  if (!request.narrow() || request.needs.every_tap) return false;
  const auto& axes = request.geometry.axes;
  double rows = 1;
  double in_passes = 0;
  for (std::size_t a = 0; a < spatial_axes; ++a) {
    const Index taps = request.most_sources(axes[a]);
    if (taps > most_listed_taps) return false;
    if (a == 2 || untouched(axes[a])) continue;
    if (request.sources_per_target(axes[a]) > 2) return false;  // Few rows are shared.
    rows *= static_cast<double>(taps);
    in_passes += static_cast<double>(taps) + cost_of_a_pass;
  }
  // In whole vectors, for one row.
  const Index length = axes[2].*request.source_length() * request.geometry.inner;
  const Index shared =
      (std::max)(axes[2].span() - axes[2].stride, Index{0}) * request.geometry.inner;
  const Index loaded =
      ceil_divide(length, request.lanes) * (1 + ceil_divide(shared, request.lanes));
  const auto vectors = static_cast<double>(length) / request.lanes;
  constexpr double least_rows = 5;    // Fewer have small readers, or little to save.
  constexpr double least_gain = 1.3;  // Tiles of several passes are larger, and overlap.
  return length > request.lanes && rows >= least_rows &&
         least_gain * in_passes * vectors < (rows - 1) * static_cast<double>(loaded);
}

/// Whether one pass per axis, through scratch, costs fewer loads and stores than a single pass.
POOLFOLD_COLD inline bool better_axis_by_axis(const Request& request) {
  if (request.narrow() || request.needs.every_tap) return false;
  double at_once = 1;
  double by_axis = 0;
  double targets = 1;
  for (std::size_t n = 0; n < spatial_axes; ++n) {
    const Axis& axis = request.geometry.axes[request.geometry.logical(n)];
    if (untouched(axis)) continue;
    const Index taps = request.most_sources(axis);
    if (taps > most_listed_taps) return false;
    at_once *= static_cast<double>(taps);
    by_axis += targets * (static_cast<double>(taps) + cost_of_a_pass);
    targets *= request.sources_per_target(axis);
  }
  return by_axis > 0 && by_axis < at_once;
}

POOLFOLD_COLD inline List<Stage> choose_stages(const Request& request) {
  const Geometry& geometry = request.geometry;
  const bool by_axis = better_axis_by_axis(request);
  const bool rows_first = better_rows_first(request);
  const Reading reading = by_axis      ? Reading::direct
                          : rows_first ? Reading::picked
                                       : choose_reading(request);

  // A picked block maps a vector once for all its taps along the fastest axis.
  double reads_per_source = 1;
  for (std::size_t a = 0; a < (reading == Reading::picked ? 2 : spatial_axes); ++a) {
    const Axis& axis = geometry.axes[a];
    reads_per_source *=
        static_cast<double>(request.most_sources(axis)) / request.sources_per_target(axis);
  }
  constexpr double reads_worth_a_pass = 1.3;
  const bool overlap = reading != Reading::nested && reads_per_source > reads_worth_a_pass;

  List<Stage> stages;
  Stage stage;
  if (request.needs.premap == Premap::always ||
      (request.needs.premap == Premap::if_windows_overlap && overlap)) {
    const Axis& fastest = geometry.axes[2];
    const bool counts_vary = fastest.uneven() || fastest.start(0) < 0 ||
                             fastest.stop(fastest.output - 1) > fastest.input;
    const bool lanes_differ = request.needs.backward && request.needs.counts && counts_vary;
    stages.push_back({{}, request.narrow() && lanes_differ ? Reading::picked : Reading::direct});
  }
  if (!by_axis && !rows_first) {
    stages.push_back({{Progress::pooling, Progress::pooling, Progress::pooling}, reading});
    return stages;
  }
  // Logically last axis first: then each direct pass meets its taps in the order that settles ties.
  // A picked pass settles them in any order, so it can wait until the end.
  for (std::size_t n = spatial_axes; n-- > 0;) {
    const std::size_t a = geometry.logical(n);
    if (rows_first && a == 2) continue;
    stage.axes[a] = Progress::pooling;
    if (!untouched(geometry.axes[a])) stages.push_back(stage);
    stage.axes[a] = Progress::pooled;
  }
  if (rows_first) {
    stages.push_back({{Progress::pooled, Progress::pooled, Progress::pooling}, reading});
  }
  return stages;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
