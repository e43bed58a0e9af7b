#pragma once

// The plan of a call on listed windows: how many feature maps and windows are taken at once, and
// whether the kernels can read x where it lies.
#include <bit>

#include "poolfold/cpu/run/kernels.hpp"
#include "poolfold/window/placing.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

struct ListLayout {
  /// `is_real` says whether x holds the type that the call computes in.
  template <class Real>
  POOLFOLD_COLD ListLayout(const Call& call, const Kernels<Real>& kernels, bool backward,
                           bool is_real)
      : listing(call.problem.is_listed() ? call.problem.listing
                                         : listing_of(call.problem.geometry)),
        axes(call.problem.axes),
        samples(call.samples) {
    const Problem& problem = call.problem;
    // Lanes should run along the axis that lies fastest in memory. If that is the batch and all
    // samples have the same windows, channels and samples swap roles.
    const std::size_t fastest = problem.order.slowest_first[problem.input.rank - 1];
    if (listing.same_for_all_samples && axes.batches == 1 && axes.is_batch(fastest) &&
        problem.samples() > 1) {
      std::swap(axes.channel, axes.first_batch);
      samples = {0, problem.channels()};
    }
    maps = problem.input.size(axes.channel, axes.channels);
    pixels = problem.geometry.product(&Axis::input);
    windows = problem.geometry.product(&Axis::output);
    x = input_maps(problem, *problem.x, axes);
    y = output_maps(problem, problem.y, axes);
    saved = output_maps(problem, nullptr, axes);
    if (backward) dx = input_maps(problem, *problem.dx, axes);
    if (call.weights != nullptr) weights = input_maps(problem, *call.weights, axes);

    reads_x = kernels.reads_input || problem.rectifies;
    packs_x = reads_x && !(is_real && !problem.rectifies && x.is_linear() &&
                           (maps == 1 || x.channel_step() == 1));
    weights_by_map = call.weights != nullptr && maps > 1 && weights.channel_step() != 0;
    packs_weights = weights_by_map && weights.channel_step() != 1;
    overlaps_deeply = backward && !problem.is_listed() &&
                      problem.geometry.product<double>(&Axis::most_windows) > most_listed_taps;
    sums_in_dx = backward && is_real && !problem.accumulates &&
                 (kernels.total_fields == 1 || listing.interpolated) && dx.is_linear() &&
                 (maps == 1 || dx.channel_step() == 1);
    in_bands = listing.offsets != nullptr && listing.pixels == nullptr;
    choose_sizes(call, sizeof(Real),
                 (packs_x ? 1 : 0) + (packs_weights ? 1 : 0) +
                     (backward && !sums_in_dx ? kernels.total_fields : 0),
                 backward);
  }

  /// The end of the chunk of windows that starts at `first`.
  Index chunk_end(Index first, Index end) const {
    end = smaller(end, first + chunk_windows);
    if (listing.offsets == nullptr) return end;
    return std::upper_bound(listing.offsets + first + 1, listing.offsets + end + 1,
                            listing.offsets[first] + chunk_elements) -
           listing.offsets - 1;
  }

  /// The pixels that panels hold for some windows.
  Range pixels_of(Range chunk) const {
    return in_bands ? Range{listing.offsets[chunk.first],
                            listing.offsets[chunk.end()] - listing.offsets[chunk.first]}
                    : Range{0, pixels};
  }

  Listing listing;
  Axes axes;
  Range samples;
  Index maps;     ///< Of one sample.
  Index pixels;   ///< Of one map.
  Index windows;  ///< Of one map and group.
  Maps x;
  Maps y;
  Maps dx;
  Maps weights;
  Maps saved;

  bool reads_x;
  bool packs_x;
  bool weights_by_map;
  bool packs_weights;
  bool sums_in_dx;  ///< Backward, dx itself serves as the panel of totals.
  /// Windows follow each other through the pixels, so panels need hold only those of one chunk.
  bool in_bands;
  /// Backward, these are ordinary windows, but too many hold one pixel to gather on tiles.
  bool overlaps_deeply;

  Index width = 1;  ///< The feature maps that one task takes, here called a block.
  Index blocks = 1;
  Index pitch = 1;  ///< `width`, rounded up to whole packs.
  Index panel_rows = 0;
  Index chunk_windows = 1;
  Index chunk_elements = 1;
  Index piece_windows = 1;  ///< Of one task.
  Index pieces = 1;
  Index levels = 1;  ///< Of the stack of a pairwise sum.

 private:
  void choose_sizes(const Call& call, Index real_bytes, Index pixel_panels, bool backward) {
    const Machine& machine = call.settings.machine;
    const Index lanes = larger(simd::vector_bytes / real_bytes, Index{1});
    const Index most = larger(listing.most_elements, Index{1});
    chunk_elements = larger(most, tuning::listed_elements);
    panel_rows = in_bands ? smaller(pixels, chunk_elements) : pixels;

    const Index map_bytes =
        larger(pixel_panels * panel_rows, listing.interpolated ? most : 1) * real_bytes;
    width = larger(machine.cached_panel() / map_bytes,
                   smaller(tuning::fewest_panel_maps, machine.largest_panel() / map_bytes));
    width = smaller(width, tuning::panel_values / lanes / 2);
    // Unless windows can be shared out, threads need blocks to share.
    const bool shares_windows = in_bands || (!backward && (windows > 1 || listing.has_boxes));
    const Index wanted =
        shares_windows
            ? 1
            : ceil_divide(call.threads().workers(Limits<int>::most, call.problem.input.size()),
                          larger(samples.count, Index{1}));
    blocks = larger(ceil_divide(maps, larger(width / lanes, Index{1}) * lanes),
                    smaller(wanted, ceil_divide(maps, lanes)));
    pitch = round_up(ceil_divide(maps, blocks), lanes);
    width = smaller(pitch, maps);
    blocks = ceil_divide(maps, width);

    if (listing.interpolated) chunk_elements = larger(most, tuning::panel_values / pitch);
    chunk_windows = clamped(tuning::panel_values / pitch, Index{1}, larger(windows, Index{1}));
    if (listing.offsets == nullptr) chunk_windows = smaller(chunk_windows, chunk_elements / most);
    if (overlaps_deeply) chunk_windows = 1;  // Sums are set aside between chunks, at fixed places.
    piece_windows = larger(windows, Index{1});
    if (shares_windows && !listing.has_boxes) piece_windows = chunk_windows;
    pieces = larger(ceil_divide(windows, piece_windows), Index{1});
    levels =
        static_cast<Index>(std::bit_width(static_cast<std::uint64_t>(most / tuning::run_length))) +
        1;
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
