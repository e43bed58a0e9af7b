// Turns a route into the passes that a tile takes.
#pragma once

#include "poolfold/cpu/plan/routes.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Whether an axis is pooled by a later stage, by this one, or by an earlier one.
enum class Progress { waiting, pooling, pooled };

/// The outline of one pass. It has nothing to do with staging (run/staging.hpp).
struct Stage {
  Array<Progress, spatial_axes> axes{};
  Reading reading = Reading::mapped;
  bool transposed = false;
};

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

/// Whether the tile starts with the extra pass that Premap describes.
POOLFOLD_COLD inline bool maps_first(const Request& request, Reading reading) {
  if (request.needs.premap != Premap::if_windows_overlap) {
    return request.needs.premap == Premap::always;
  }
  // A permuted block maps a vector once for all its taps along the fastest axis.
  double reads_per_source = 1;
  for (std::size_t a = 0; a < (reading == Reading::permuted ? 2 : spatial_axes); ++a) {
    const Axis& axis = request.geometry.axes[a];
    reads_per_source *=
        static_cast<double>(request.most_sources(axis)) / request.sources_per_target(axis);
  }

  // A scan would read, and so map, each element twice.
  return reading == Reading::scanned ||
         (reading != Reading::pairwise && reads_per_source > tuning::reads_worth_a_pass);
}

/// Only the first stage reads the tensors, and only the last writes them. Neither is transposed.
POOLFOLD_COLD inline List<Stage> choose_stages(const Request& request, Route route) {
  const Geometry& geometry = request.geometry;
  List<Stage> stages;
  const bool doubles = route.reading == Reading::doubled;
  if (doubles || maps_first(request, route.reading)) stages.push_back({});
  if (!route.by_axes()) {
    stages.push_back({{Progress::pooling, Progress::pooling, Progress::pooling}, route.reading});
    return stages;
  }
  Stage stage{{}, Reading::scanned};
  for (std::size_t n = spatial_axes; n-- > 0;) {
    // With the logically last axis first, each scan meets its taps in the order that settles ties.
    // Otherwise a direct pass along the rows goes last, since middle passes have no direct reader
    // and a premap may take the first place.
    const std::size_t a = request.needs.tap_numbers             ? geometry.logical(n)
                          : route.along_rows == Reading::direct ? spatial_axes - 1 - n
                                                                : n;
    stage.reading = a == spatial_axes - 1 && !doubles ? route.along_rows : route.reading;
    stage.axes[a] = Progress::pooling;
    stage.transposed = route.transposed_before > 0 && a + 1 >= route.transposed_before;
    if (!untouched(geometry.axes[a])) {
      if (stage.transposed && stages.empty()) stages.push_back({});
      stages.push_back(stage);
    }
    stage.axes[a] = Progress::pooled;
  }
  if (stages.size() == 1 || stages.back().transposed || doubles) stages.push_back({stage.axes});
  return stages;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
