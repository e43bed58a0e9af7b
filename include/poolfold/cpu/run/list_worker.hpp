#pragma once

// One thread's share of a call on listed windows. It lists a chunk of windows, brings a block of
// feature maps into panels, runs the op's kernel on them, and takes the results to the tensors.
#include <algorithm>
#include <cmath>

#include "poolfold/cpu/run/gate.hpp"
#include "poolfold/cpu/run/list_layout.hpp"
#include "poolfold/cpu/run/panels.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// What both directions share.
template <class T>
class ListWorker {
 public:
  /// Whether some window was left out as unusual.
  bool has_alarm() const { return panels_.alarm; }

 protected:
  using Real = Compute<T>;
  using V = simd::Pack<Real>;

  POOLFOLD_COLD ListWorker(const Call& call, const Kernels<Real>& kernels, const ListLayout& layout)
      : call_(call), kernels_(kernels), layout_(layout) {
    Scratch& scratch = call.scratch();
    const bool interpolated = layout.listing.interpolated;
    panels_.lists = {scratch.take<Index>(layout.chunk_windows),
                     scratch.take<Element>(layout.chunk_elements),
                     scratch.take<Bilinear>(interpolated ? layout.chunk_elements : 0)};
    for (Panel<Real>* panel : {&panels_.y, &panels_.taps, &panels_.counts, &panels_.uniform})
      *panel = take(layout.chunk_windows, layout.pitch);
    panels_.coefficients = take(layout.chunk_windows, layout.pitch, kernels.coefficients);
    panels_.stack = take(layout.levels, layout.pitch, kernels.state_fields + 1);
    std::fill_n(panels_.stack.data, panels_.stack.field_stride * (kernels.state_fields + 1),
                Real{});
    panels_.weights_by_map = layout.weights_by_map;
    panels_.rows_follow = layout.in_bands;
    panels_.has_weights = call.has_weights;
    panels_.no_tap = call.saved.no_tap;
    if (layout.packs_x) x_ = take(layout.panel_rows, layout.width);
    if (layout.packs_weights) panels_.weights = take(layout.panel_rows, layout.width);
    if (!interpolated) return;
    elements_ = take(layout.chunk_elements, layout.pitch);
    zeros_ = scratch.take<Real>(layout.pitch);
    std::fill_n(zeros_, layout.pitch, Real{});
  }

  // An extra pack between the fields keeps them out of the same cache sets.
  Panel<Real> take(Index rows, Index pitch, Index fields = 1) const {
    const Index stride = round_up(rows * pitch, simd::most_lanes) + simd::most_lanes;
    return {call_.scratch().template take<Real>(stride * fields), pitch, 0, stride};
  }

  void go_to(Index sample, Index block) {
    if (sample != sample_ || block * layout_.width != first_map_) loaded_ = {0, -1};
    sample_ = sample;
    first_map_ = block * layout_.width;
    panels_.maps = smaller(layout_.width, layout_.maps - first_map_);
  }

  MapRange maps_of(const Maps& maps, Index group) const {
    return {maps, maps.origin(group, first_map_), panels_.maps};
  }

  // Makes the panels of x and of the weights hold these pixels.
  POOLFOLD_NOINLINE void load_pixels(Range pixels) {
    if (pixels.first == loaded_.first && pixels.count == loaded_.count) return;
    loaded_ = pixels;
    const auto load = [&]<class Stored>(Stored* data, const Maps& maps, bool packs, bool rectifies,
                                        Panel<Real>& panel) {
      if (!packs) {
        if constexpr (std::is_same_v<Stored, Real>)
          panel = {data + maps.origin(sample_, first_map_), maps.pixel_step()};
        return;
      }
      panel.first_row = pixels.first;
      transfer<Real>(Towards::panel, maps_of(maps, sample_), pixels, panel.data, panel.pitch,
                     [&](Index offset, Index count, Real* values) {
                       widen_run(data + offset, count, values, rectifies);
                     });
    };
    if (layout_.reads_x)
      load(static_cast<T*>(problem_.x->data), layout_.x, layout_.packs_x, problem_.rectifies, x_);
    if (call_.weights != nullptr)
      load(static_cast<Real*>(call_.weights->data), layout_.weights, layout_.packs_weights, false,
           panels_.weights);
    panels_.x = x_;
  }

  // Lists some windows of a group, and brings their elements into panels_.x if the op reads them.
  POOLFOLD_NOINLINE void load_windows(Index group, Range windows) {
    const Listing& listing = layout_.listing;
    const bool is_listed = (listing.same_for_all_samples || group == listed_group_) &&
                           windows.first == listed_.first && windows.count == listed_.count;
    if (!is_listed) listing.list(problem_, group, windows, panels_.lists);
    listed_group_ = group;
    listed_ = windows;
    panels_.windows = windows.count;
    load_pixels(layout_.pixels_of(windows));
    if (!listing.interpolated || !kernels_.reads_input) return;
    interpolate(panels_.lists.bilinear, listed_elements(), x_, elements_, panels_.maps, zeros_);
    panels_.x = elements_;
  }

  Index listed_elements() const { return panels_.lists.ends[panels_.windows - 1]; }

  // Between the panels by window and the saved arrays.
  POOLFOLD_NOINLINE void transfer_saved(Towards towards, Index group) {
    const SavedArrays& saved = call_.saved;
    const bool saves = towards == Towards::tensor;
    const auto move_reals = [&](Real* array, Real* rows) {
      transfer<Real>(towards, maps_of(layout_.saved, group), listed_, rows, layout_.pitch,
                     [&](Index offset, Index count, Real* values) {
                       widen_run(saves ? values : array + offset, count,
                                 saves ? array + offset : values);
                     });
    };
    for (Index f = 0; saved.coefficients != nullptr && f < kernels_.coefficients; ++f) {
      move_reals(static_cast<Real*>(saved.coefficients) + f * saved.coefficient_stride,
                 panels_.coefficients.at(0, 0, static_cast<std::size_t>(f)));
    }
    if (saved.counts != nullptr) move_reals(static_cast<Real*>(saved.counts), panels_.counts.data);
    if (saved.taps == nullptr) return;
    transfer<Real>(
        towards, maps_of(layout_.saved, group), listed_, panels_.taps.data, layout_.pitch,
        [&, taps = SavedTaps(saved)](Index offset, Index count, Real* values) {
          for (Index at = 0; at < count; at += simd::lanes<V>) {
            const auto lanes = simd::lanes_from<V>(at, count);
            if (saves)
              taps.store(offset + at,
                         simd::as<simd::Int<V>>(simd::load_lanes_of(values + at, lanes)), lanes);
            if (!saves) simd::store(values + at, simd::as<V>(taps.load<V>(offset + at)), lanes);
          }
        });
  }

  const Call& call_;
  const Problem& problem_ = call_.problem;
  const Kernels<Real>& kernels_;
  const ListLayout& layout_;
  Panels<Real> panels_;
  Panel<Real> x_;         // By pixel.
  Panel<Real> elements_;  // Interpolated from those.
  Real* zeros_ = nullptr;

  // What the panels hold.
  Index sample_ = -1;
  Index first_map_ = 0;
  Range loaded_{0, -1};
  Index listed_group_ = -1;
  Range listed_{0, -1};
};

template <class T>
class ForwardListWorker : public ListWorker<T> {
  using Base = ListWorker<T>;
  using Base::call_, Base::kernels_, Base::layout_, Base::listed_, Base::panels_, Base::problem_;
  using typename Base::Real;
  using typename Base::V;

 public:
  POOLFOLD_COLD ForwardListWorker(const Call& call, const Kernels<Real>& kernels,
                                  const ListLayout& layout)
      : Base(call, kernels, layout) {
    panels_.saves = call.saved.taps != nullptr || call.saved.coefficients != nullptr ||
                    call.saved.counts != nullptr;
    panels_.most_count = IntegerScalar<T> && kernels.redo != nullptr ? most_summed_in_float<T>
                                                                     : Limits<Real>::infinity;
    if (!problem_.is_listed())
      panels_.padded = padded_ = call.scratch().template take<Real>(layout.chunk_windows);
  }

  static Index tasks(const ListLayout& layout) {
    return layout.blocks *
           (layout.listing.has_boxes ? layout.listing.boxes : layout.samples.count * layout.pieces);
  }

  /// Tasks that follow each other share their panels where they can.
  void run(Index task) {
    const Listing& listing = layout_.listing;
    const Index piece = task % layout_.pieces;
    const Index place = listing.has_boxes
                            ? task % listing.boxes
                            : layout_.samples.first + task / layout_.pieces / layout_.blocks;
    const Index sample = listing.has_boxes ? listing.samples[place] : place;
    if (sample < layout_.samples.first || sample >= layout_.samples.end()) return;
    this->go_to(sample,
                listing.has_boxes ? task / listing.boxes : task / layout_.pieces % layout_.blocks);
    const Index end = smaller(layout_.windows, (piece + 1) * layout_.piece_windows);
    for (Index first = piece * layout_.piece_windows; first < end; first = listed_.end())
      pool(group_at(listing, place), {first, layout_.chunk_end(first, end) - first});
  }

 private:
  void pool(Index group, Range windows) {
    if (padded_ != nullptr && (windows.first != listed_.first || windows.count != listed_.count))
      count_padded(windows);
    this->load_windows(group, windows);
    if (kernels_.draws != Numbered::nothing) {
      transfer<Real>(Towards::panel, this->maps_of(layout_.saved, group), windows,
                     panels_.uniform.data, layout_.pitch,
                     [&](Index offset, Index count, Real* values) {
                       for (Index at = 0; at < count; at += simd::lanes<V>)
                         simd::store(values + at, draws_.template uniform<V>(offset + at),
                                     simd::lanes_from<V>(at, count));
                     });
    }
    kernels_.lists(kernels_.op, panels_);
    if (std::exchange(panels_.marked, false)) redo_marked();
    T* const y = static_cast<T*>(problem_.y->data);
    transfer<Real>(
        Towards::tensor, this->maps_of(layout_.y, group), windows, panels_.y.data, layout_.pitch,
        [&](Index offset, Index count, Real* values) { narrow_run(values, count, y + offset); });
    if (panels_.saves) this->transfer_saved(Towards::tensor, group);
  }

  void count_padded(Range windows) {
    for (Index window = 0; window < windows.count; ++window) {
      double count = 1;
      Index rest = windows.first + window;
      for (std::size_t a = spatial_axes; a-- > 0; rest /= problem_.geometry.axes[a].output) {
        count *= static_cast<double>(
            problem_.geometry.axes[a].padded_count(rest % problem_.geometry.axes[a].output));
      }
      padded_[window] = static_cast<Real>(count);
    }
  }

  POOLFOLD_COLD void redo_marked() {
    const ScalarInput input = ScalarInput::of<T>(call_, layout_.axes);
    const bool is_listed = problem_.is_listed();
    for (Index window = 0; window < panels_.windows; ++window) {
      for (Index map = 0; map < panels_.maps; ++map) {
        Real& y = *panels_.y.at(window, map);
        if (!ops::is_marked(y)) continue;
        const ScalarWindow elements(input, this->sample_, this->first_map_ + map,
                                    is_listed ? window : listed_.first + window,
                                    is_listed ? &panels_.lists : nullptr);
        const Choice<double> choice = kernels_.redo(
            kernels_.op, elements,
            kernels_.draws == Numbered::nothing ? 0 : *panels_.uniform.at(window, map));
        y = static_cast<Real>(IntegerScalar<T> ? simd::round(choice.value) : choice.value);
        *panels_.taps.at(window, map) = simd::as<Real>(static_cast<simd::Int<Real>>(choice.tap));
        if (kernels_.coefficients > 0)
          *panels_.coefficients.at(window, map) = ops::careful_mark<Real>();
      }
    }
  }

  Real* padded_ = nullptr;
  Draws draws_{problem_, kernels_.draws, problem_.key};
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
