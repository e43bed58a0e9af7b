// The ways to pool a tile, and what each is likely to cost. The unit is about one vector load and
// merge; the weights are rough, and were checked against timings on AVX-512.
#pragma once

#include <algorithm>
#include <cmath>

#include "poolfold/cpu/plan/pass.hpp"
#include "poolfold/cpu/plan/request.hpp"
#include "poolfold/simd/permute.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// How many parts (see Route::part) make a tile: enough to fill every lane of a group of blocks.
inline Index parts_per_tile(const Request& request) {
  return request.lanes * ceil_divide(Index{group_size}, request.geometry.inner);
}

/// The targets at either end of an axis that may be clipped, or belong to a window that is.
inline Index border_of(const Request& request, const Axis& axis) {
  const Index elements = axis.span() + larger(axis.pad, axis.pad_end) + axis.stride;
  const Index border = request.needs.backward ? 2 * elements : elements / axis.stride;
  return request.sums_as_if_wide() ? round_up(border, request.scan_period(axis)) : border;
}

/// Routes with the same SumOrder merge a window's elements in the same order, and so give the same
/// bits. `listed` is that of the direct and permuted readers, which follow a list of taps.
enum class SumOrder { any, listed, pairwise, scanned, direct_along_rows, in_parts, doubled };

/// One pass with `reading`, or one scanned or doubled pass for each axis.
struct Route {
  Reading reading = Reading::direct;
  /// If not 0, the dimensions before this one are transposed into lanes while later ones are
  /// pooled.
  std::size_t transposed_before = 0;
  double cost = 0;
  /// How a scanned route reads the fastest axis.
  Reading along_rows = Reading::scanned;
  /// If not 0, one long row is split into parts of this many targets, and each lane scans another
  /// part. The row's two ends take another route.
  Index part = 0;

  bool by_axes() const { return reading == Reading::scanned || reading == Reading::doubled; }
};

class Routes {
 public:
  explicit Routes(const Request& request) : request_(request) {}

  /// One sample decides the order of the sums, so that its bits do not depend on its batch. The
  /// whole call then takes the cheapest route that has this order.
  POOLFOLD_COLD Route best(bool may_split = true) const {
    if (request_.needs.every_tap) return {request_.narrow() ? Reading::permuted : Reading::direct};
    if (request_.needs.exact) return cheapest(SumOrder::any, may_split);
    Request sample = request_;
    sample.machine = {};
    sample.geometry.outer = request_.outer_per_sample;
    if (request_.sums_as_if_wide()) sample.geometry.inner = Index{group_size} * request_.lanes;
    return cheapest(order_of(Routes(sample).cheapest(SumOrder::any, may_split)), may_split);
  }

 private:
  SumOrder order_of(const Route& route) const {
    if (route.reading == Reading::pairwise) return SumOrder::pairwise;
    if (route.reading == Reading::doubled) return SumOrder::doubled;
    if (route.reading != Reading::scanned) return SumOrder::listed;
    if (route.along_rows == Reading::direct) return SumOrder::direct_along_rows;
    return route.part > 0 && !request_.sums_as_if_wide() ? SumOrder::in_parts : SumOrder::scanned;
  }

  POOLFOLD_COLD Route cheapest(SumOrder order, bool may_split) const {
    Route best{.cost = Limits<double>::most};
    const auto consider = [&](const Route& route) {
      if (route.cost < best.cost && (order == SumOrder::any || order_of(route) == order))
        best = route;
    };
    const bool narrow = request_.narrow();
    consider(pairwise());
    if (rows_ * columns_ <= most_listed_taps) consider(direct());
    if (narrow && rows_ <= most_listed_taps && columns_ <= most_listed_taps) consider(permuted());

    if (order != SumOrder::scanned && has_fixed_size()) return best;
    bool scannable = true;
    bool doubles = true;
    for (const Axis& axis : axes_) {
      scannable = scannable && larger(axis.size, request_.most_sources(axis)) <= most_listed_taps;
      doubles = doubles && !axis.uneven() && axis.dilation <= axis.input;
    }
    if (doubles && !scannable) consider(doubled());
    if (!scannable) return best;
    if (!narrow || request_.sums_as_if_wide()) consider(scanned());
    if (!narrow) return best;
    if (rows_ > 1) consider(directly_along_rows());
    if (plane_fits()) consider(transposed(1));
    consider(transposed(spatial_axes));
    if (may_split && rows_ == 1 && !axes_[2].uneven()) consider(in_parts());
    return best;
  }
  // All costs are for one row of targets.

  static double real(Index count) { return static_cast<double>(count); }
  double taps(const Axis& axis) const { return real(request_.most_sources(axis)); }
  double vectors(double elements) const { return std::ceil(elements / lanes_); }
  bool has_fixed_size() const {
    return rows_ <= FixedSize::most && columns_ <= FixedSize::most &&
           (simd::permutes_quickly || !request_.narrow());
  }

  Route pairwise() const {
    constexpr double setting_up = 4;
    if (!request_.narrow()) {
      return {Reading::pairwise, 0,
              pixels_ * vectors(inner_) *
                  (rows_ * columns_ * (merge_ > 1 ? merge_ : 0.75) + 3 * setting_up +
                   (rows_ - 1) * 5 * copy_)};
    }
    const double chunk = axes_[2].dilation > 1 ? 1 : std::floor(lanes_ / inner_);
    const double halvings = std::ceil(std::log2(smaller(chunk, columns_)));
    const double across_lanes = inner_ == 1 && columns_ >= lanes_ ? halvings / 2 : 2 * halvings;
    return {Reading::pairwise, 0,
            pixels_ * (rows_ * (std::ceil(columns_ / chunk) + 1) * merge_ +
                       (rows_ - 1) * 4 * copy_ + across_lanes * permutation_ + setting_up)};
  }

  // Under a narrow `inner`, only unclipped windows at stride 1 share a vector.
  double direct_cost(double taps_read) const {
    const Axis& axis = axes_[2];
    const double clipped =
        request_.needs.backward ? 2 * real(axis.span() - 1) : real(axis.pad + axis.pad_end);
    const double apart = axis.stride == 1 ? smaller(clipped, pixels_) : pixels_;
    const double blocks = apart * vectors(inner_) + vectors((pixels_ - apart) * inner_);
    const bool unaligned = request_.narrow();
    return blocks * (taps_read * (unaligned ? merge_ + 0.7 : merge_) + 3);
  }
  Route direct() const {
    // Backward at a stride, most elements have fewer windows than the most.
    double read = 1;
    for (const Axis& axis : axes_) {
      const double mean = real(axis.size) * request_.sources_per_target(axis);
      read *= request_.needs.backward ? smaller(mean, taps(axis)) : taps(axis);
    }
    return {Reading::direct, 0, direct_cost(read)};
  }

  Route directly_along_rows() const {
    // With tap numbers the direct pass comes first, and reads every row (see choose_stages).
    const bool is_first = request_.needs.tap_numbers && !request_.geometry.reversed;
    const double rows_read =
        is_first ? request_.sources_per_target(axes_[0]) * request_.sources_per_target(axes_[1])
                 : 1;
    const double scanned_pixels = is_first ? pixels_ : real(axes_[2].*request_.source_length());
    return {Reading::scanned, 0,
            direct_cost(columns_) * rows_read +
                (scans(0, 2) + copy_) * vectors(scanned_pixels * inner_),
            Reading::direct};
  }

  Route permuted() const {
    const double sources = real(axes_[2].*request_.source_length()) * inner_;
    const double step = sources / pixels_;  // From one pixel's sources to the next one's.
    const double reach =
        (columns_ - 1) * real(request_.needs.backward ? 1 : axes_[2].dilation) * inner_;
    const double room = larger(2 * lanes_ - reach, lanes_);
    const double targets = clamped(std::ceil(room / step) * inner_, inner_, lanes_);
    const double blocks = std::ceil(pixels_ * inner_ / targets);
    const double extent = smaller(sources, sources / blocks + reach);
    const double loads =
        smaller(2 * columns_, extent <= 2 * lanes_ ? vectors(extent) : 2 * vectors(extent) - 2);
    const double cost = blocks * (rows_ * loads * (merge_ + 0.3) + columns_ * permutation_ + 4);
    // A fixed-size reader takes about a third of that.
    const double quick = share_of_fixed_size_blocks(extent);
    const bool is_regular = axes_[2].stride == 1 || request_.alternates();
    if (tuning::loads_beat_permutations && is_regular && sources >= reach + 2 * lanes_) {
      // All but the blocks at the borders need no permutation (see RowSplitter).
      const bool is_small = rows_ <= FixedSize::most && columns_ <= FixedSize::most;
      const double direct = (is_small ? 0.4 : 1) * (rows_ * columns_ * merge_ + 3);
      const double at_borders = smaller(blocks, 2 * vectors(reach / 2));
      const double permuted = cost / blocks * (1 - quick + quick / 3);
      return {Reading::permuted, 0, (blocks - at_borders) * direct + at_borders * permuted};
    }
    // Long uneven bins make nearly every block a pattern of its own.
    const double apart = axes_[2].uneven() && columns_ > FixedSize::most ? 2 : 1;
    return {Reading::permuted, 0, cost * (1 - quick + quick / 3) * apart};
  }

  // The share of permuted blocks that get a fixed-size reader, if each spans `extent` sources.
  double share_of_fixed_size_blocks(double extent) const {
    if (has_fixed_size()) return 1;
    const Needs& needs = request_.needs;
    const Axis& down = axes_[1];
    const bool has_reader =
        needs.fixed_size_readers && !needs.tap_numbers && simd::permutes_quickly;
    const bool fits = rows_ == FixedSize::largest && columns_ == FixedSize::largest &&
                      down.stride == 1 && down.dilation == 1 && extent <= 2 * lanes_;
    return has_reader && fits ? larger(0.0, 1 - (rows_ - 1) / real(down.input)) : 0;
  }

  // The cost of scanning axes [first, end), fastest first, for each vector of final targets.
  double scans(std::size_t first, std::size_t end) const {
    double cost = 0;
    double targets = 1;
    for (std::size_t a = first; a < end; ++a) {
      if (untouched(axes_[a])) continue;
      const double spacing = request_.sources_per_target(axes_[a]);
      cost += targets * (smaller(taps(axes_[a]), 2 * spacing + 1) * merge_ + 3 * copy_);
      targets *= spacing;
    }
    return cost;
  }

  Route scanned() const {
    int pooled = 0;
    for (const Axis& axis : axes_) pooled += untouched(axis) ? 0 : 1;
    return {Reading::scanned, 0,
            pixels_ * vectors(inner_) * (scans(0, spatial_axes) + (pooled == 1 ? 2 * copy_ : 0))};
  }

  // Each axis takes two passes for each digit of its size, over all its positions, padding
  // included.
  Route doubled() const {
    double cost = 0;
    double positions = inner_ / lanes_;
    for (const Axis& axis : axes_) {
      if (untouched(axis)) continue;
      const double own =
          real(larger(axis.input, (axis.output - 1) * axis.stride + 1) + axis.span());
      const double targets = real(axis.*request_.target_length());
      cost += positions * own / targets * (3 * std::log2(real(axis.size)) * merge_ + 2 * copy_);
      positions *= request_.sources_per_target(axis);
    }
    return {Reading::doubled, 0, pixels_ * (cost + 2 * copy_ * positions)};
  }

  // Whether a vector's worth of whole planes stays in the second-level cache.
  bool plane_fits() const {
    const Geometry& geometry = request_.geometry;
    const Index plane = larger(geometry.inputs(), geometry.outputs()) / geometry.outer;
    return plane * request_.lanes * request_.lane_bytes <=
           request_.machine.largest_transposed_maps();
  }

  Route in_parts() const {
    const Axis& axis = axes_[2];
    const Index within = axis.*request_.target_length() - 2 * border_of(request_, axis);
    // Neighbouring parts both read what their windows share.
    const Index wanted = larger(4 * axis.span(), Index{64});
    const Index tiles = larger(within / (wanted * parts_per_tile(request_)), Index{1});
    const Index granule = request_.sums_as_if_wide() ? request_.scan_period(axis) : axis.stride;
    const Index part = within / (tiles * parts_per_tile(request_)) / granule * granule;
    if (part < granule) return pairwise();
    Route route = transposed(spatial_axes, parts_per_tile(request_));
    route.cost *= 1 + real(axis.span()) / real(part);
    route.part = part;
    return route;
  }

  // Scans after a transposition. Each lane then holds one "line": all from `dimension` on.
  Route transposed(std::size_t dimension, Index parts = 0) const {
    const std::size_t first = dimension - 1;
    double lines = real(request_.geometry.outer);
    double lines_per_row = 1;
    double rows_per_line = 1;
    double sources = inner_;
    double targets = inner_;
    for (std::size_t a = 0; a < spatial_axes; ++a) {
      const double source_length = real(axes_[a].*request_.source_length());
      const double target_length = real(axes_[a].*request_.target_length());
      (a < first ? lines : sources) *= source_length;
      if (a < first) lines_per_row *= source_length / target_length;
      if (a >= first) targets *= target_length;
      if (a >= first && a < 2) rows_per_line *= target_length;
    }
    if (parts > 0) lines = real(parts);
    const double idle = vectors(lines) * lanes_ / lines;
    const double in_transpositions = (vectors(sources) + vectors(targets)) * 2.5 * copy_;
    const double in_scans = targets / lanes_ * scans(first, spatial_axes) *
                            larger(1.0, group_size / (vectors(lines) * inner_ * rows_per_line));
    const double line = sources / lanes_ * copy_ + idle * (in_transpositions + in_scans);
    const double last = larger(scans(0, first), 2 * copy_) * vectors(pixels_ * inner_);
    // Whole small planes mostly stay in the first-level cache, and rows of large ones do not.
    return {Reading::scanned, dimension,
            (line * lines_per_row / rows_per_line + last) * (dimension == 1 ? 1 : 1.3)};
  }

  const Request& request_;
  const Array<Axis, spatial_axes>& axes_ = request_.geometry.axes;
  double lanes_ = request_.lanes;
  double inner_ = real(request_.geometry.inner);
  double pixels_ = real(axes_[2].*request_.target_length());
  double rows_ = taps(axes_[0]) * taps(axes_[1]);
  double columns_ = taps(axes_[2]);
  // Tap numbers are a second field, and make a merge several instructions.
  double merge_ = request_.needs.tap_numbers ? 2.5 : 1;
  double copy_ = request_.needs.tap_numbers ? 3 : 1.5;
  double permutation_ = (request_.needs.tap_numbers ? 6 : 1.7) * tuning::permutation_cost;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
