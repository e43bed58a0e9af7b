#pragma once

// Runs an op on listed windows, in either direction.
#include <atomic>
#include <memory>

#include "poolfold/cpu/run/list_worker.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// A task owns a block of a sample's feature maps, or a band of them, and takes its windows in
/// order. So the order of the additions does not depend on the threads.
template <class T>
class BackwardListWorker : public ListWorker<T> {
  using Base = ListWorker<T>;
  using Base::call_, Base::kernels_, Base::layout_, Base::listed_, Base::panels_, Base::problem_;
  using typename Base::Real;

 public:
  POOLFOLD_COLD BackwardListWorker(const Call& call, const Kernels<Real>& kernels,
                                   const ListLayout& layout)
      : Base(call, kernels, layout) {
    const bool interpolated = layout.listing.interpolated;
    pixel_fields_ = interpolated ? 1 : kernels.total_fields;
    if (!layout.sums_in_dx) totals_ = this->take(layout.panel_rows, layout.width, pixel_fields_);
    if (interpolated)
      element_totals_ = this->take(layout.chunk_elements, layout.pitch, kernels.total_fields);
    if (layout.listing.boxes < 2 && !layout.overlaps_deeply) return;
    terms_ = call.scratch().template take<std::uint32_t>(layout.pixels);
    full_ = call.scratch().template take<Index>(layout.pixels);
    set_aside_ = call.scratch().template take<Real*>(layout.pixels);
    // A pixel needs a row to set its total aside only after most_listed_taps terms, so few do.
    const double terms = static_cast<double>(larger(layout.listing.boxes, Index{1})) *
                         static_cast<double>(layout.windows) *
                         static_cast<double>(layout.listing.most_elements) * (interpolated ? 4 : 1);
    next_aside_ = this->take(
        static_cast<Index>(smaller(static_cast<double>(layout.pixels), terms / most_listed_taps)),
        layout.width * pixel_fields_);
  }

  static Index tasks(const ListLayout& layout) {
    return layout.blocks * layout.samples.count * layout.pieces;
  }

  void run(Index task) {
    const Index piece = task % layout_.pieces;
    const Index sample = layout_.samples.first + task / layout_.pieces / layout_.blocks;
    this->go_to(sample, task / layout_.pieces % layout_.blocks);
    if (layout_.sums_in_dx)
      totals_ = {
          static_cast<Real*>(problem_.dx->data) + layout_.dx.origin(sample, this->first_map_),
          layout_.dx.pixel_step()};
    const Range windows{
        piece * layout_.piece_windows,
        smaller(layout_.piece_windows, layout_.windows - piece * layout_.piece_windows)};
    if (layout_.in_bands) return run_bands(windows);
    clear_totals({0, layout_.pixels});
    const Range groups = groups_of(layout_.listing, sample);
    const bool counts_terms = groups.count > 1 || layout_.overlaps_deeply;
    if (counts_terms)
      std::fill_n(terms_, layout_.pixels, 0), std::fill_n(set_aside_, layout_.pixels, nullptr);
    for (Index place = groups.first; place < groups.end(); ++place) {
      for (Index first = 0; first < windows.end(); first = listed_.end()) {
        send(group_at(layout_.listing, place),
             {first, layout_.chunk_end(first, windows.end()) - first});
        if (counts_terms) count_terms();
        if (layout_.overlaps_deeply) set_long_sums_aside();
      }
      set_long_sums_aside();
    }
    for (Index pixel = 0; next_aside_.first_row < 0 && pixel < layout_.pixels; ++pixel) {
      if (set_aside_[pixel] != nullptr) add_row(pixel, true);
    }
    next_aside_.first_row = 0;
    write({0, layout_.pixels});
  }

 private:
  void run_bands(Range windows) {
    const auto write_zeros = [&](Index first, Index end) {
      for (; first < end; first += layout_.panel_rows) {
        const Range pixels{first, smaller(layout_.panel_rows, end - first)};
        clear_totals(pixels);
        write(pixels);
      }
    };
    if (windows.first == 0) write_zeros(0, layout_.listing.offsets[0]);
    for (Index first = windows.first; first < windows.end(); first = listed_.end()) {
      const Range chunk{first, layout_.chunk_end(first, windows.end()) - first};
      clear_totals(layout_.pixels_of(chunk));
      send(this->sample_, chunk);
      write(layout_.pixels_of(chunk));
    }
    if (windows.end() == layout_.windows)
      write_zeros(layout_.listing.offsets[layout_.windows], layout_.pixels);
  }

  void clear(const Panel<Real>& panel, Range rows, Index fields) const {
    const Index together = panel.pitch == panels_.maps ? rows.count : 1;
    for (std::size_t f = 0; f < static_cast<std::size_t>(fields); ++f) {
      for (Index row = rows.first; row < rows.end(); row += together)
        std::fill_n(panel.at(row, 0, f), together * panels_.maps, Real{});
    }
  }
  void clear_totals(Range pixels) {
    if (!layout_.sums_in_dx) totals_.first_row = pixels.first;
    clear(totals_, pixels, pixel_fields_);
  }

  // Adds the messages of some windows to the totals of their pixels.
  void send(Index group, Range windows) {
    this->load_windows(group, windows);
    const T* const dy = static_cast<const T*>(problem_.y->data);
    transfer<Real>(
        Towards::panel, this->maps_of(layout_.y, group), windows, panels_.y.data, layout_.pitch,
        [&](Index offset, Index count, Real* values) { widen_run(dy + offset, count, values); });
    this->transfer_saved(Towards::panel, group);
    const bool interpolated = layout_.listing.interpolated;
    const Range elements{0, this->listed_elements()};
    if (interpolated) clear(element_totals_, elements, kernels_.total_fields);
    panels_.totals = interpolated ? element_totals_ : totals_;
    kernels_.lists(kernels_.op, panels_);
    if (!interpolated) return;
    if (finishes_) kernels_.finish_lists(kernels_.op, panels_, elements);
    spread_to_pixels(panels_.lists.bilinear, elements.count, element_totals_, totals_,
                     panels_.maps);
  }

  // Any number of windows may hold one pixel, and a long sum in float loses digits. So a pixel's
  // total is set aside whenever it has taken enough terms, and starts again from 0.
  void count_terms() {
    const auto count = [&](Index pixel) {
      if (++terms_[pixel] == most_listed_taps) full_[full_count_++] = pixel;
    };
    for (Index at = 0, end = this->listed_elements(); at < end; ++at) {
      if (!layout_.listing.interpolated) count(panels_.lists.elements[at].pixel);
      for (std::size_t n = 0; layout_.listing.interpolated && n < 4; ++n)
        count(panels_.lists.bilinear[at].pixels[n]);
    }
  }

  void set_long_sums_aside() {
    for (; full_count_ > 0; --full_count_) {
      const Index pixel = full_[full_count_ - 1];
      terms_[pixel] = 0;
      if (set_aside_[pixel] == nullptr) {
        set_aside_[pixel] = next_aside_.at(0, 0);
        std::fill_n(set_aside_[pixel], next_aside_.pitch, Real{});
        --next_aside_.first_row;
      }
      add_row(pixel, false);
    }
  }

  // Moves a pixel's totals to those that are set aside, or `back`.
  void add_row(Index pixel, bool back) {
    for (Index f = 0; f < pixel_fields_; ++f) {
      Real* const total = totals_.at(pixel, 0, static_cast<std::size_t>(f));
      Real* const aside = set_aside_[pixel] + f * layout_.width;
      for (Index map = 0; map < panels_.maps; ++map)
        (back ? total : aside)[map] += std::exchange((back ? aside : total)[map], 0);
    }
  }

  // Turns totals into gradients, and writes those to dx.
  POOLFOLD_NOINLINE void write(Range pixels) {
    this->load_pixels(pixels);
    panels_.x = this->x_;
    panels_.totals = totals_;
    if (finishes_ && !layout_.listing.interpolated)
      kernels_.finish_lists(kernels_.op, panels_, pixels);
    for (Index pixel = pixels.first; call_.gates() && pixel < pixels.end(); ++pixel) {
      const Gate<Real> gate{problem_.rectifies ? panels_.x.at(pixel, 0) : nullptr,
                            call_.weights != nullptr ? panels_.weights.at(pixel, 0) : nullptr,
                            !layout_.weights_by_map, call_.weighs_gradient && !finishes_};
      pass_gate(totals_.at(pixel, 0), panels_.maps, totals_.at(pixel, 0), gate, nullptr, 0);
    }
    if (layout_.sums_in_dx) return;
    T* const dx = static_cast<T*>(problem_.dx->data);
    transfer<Real>(Towards::tensor, this->maps_of(layout_.dx, this->sample_), pixels, totals_.data,
                   totals_.pitch, [&](Index offset, Index count, Real* values) {
                     narrow_run(values, count, dx + offset, problem_.accumulates);
                   });
  }

  bool finishes_ = kernels_.finish_lists != nullptr;
  Index pixel_fields_;
  Panel<Real> totals_;
  Panel<Real> element_totals_;
  std::uint32_t* terms_ = nullptr;  // How many terms each pixel's total has taken.
  Index* full_ = nullptr;           // The pixels whose totals are due to be set aside.
  Index full_count_ = 0;
  Real** set_aside_ = nullptr;
  Panel<Real> next_aside_;  // Its row 0 is the first free one.
};

/// Returns whether some window may still need the careful path.
template <class T, bool backward>
POOLFOLD_NOINLINE bool run_lists(const Call& call, const Kernels<Compute<T>>& kernels) {
  using Worker = std::conditional_t<backward, BackwardListWorker<T>, ForwardListWorker<T>>;
  call.report("lists");
  const Scratch::Frame frame(call.scratch());
  const ListLayout layout(call, kernels, backward, std::is_same_v<T, Compute<T>>);
  const Index tasks = Worker::tasks(layout);
  const Index elements =
      call.problem.input.size() +
      call.problem.output.size() * smaller(layout.listing.most_elements, Index{16});
  const int count = call.threads().workers(tasks, elements);
  // Workers update their own members, so each gets its own cache lines.
  struct alignas(simd::cache_line_bytes) Padded {
    Worker worker;
  };
  auto* const workers = call.scratch().take<Padded>(count);
  for (int worker = 0; worker < count; ++worker)
    new (workers + worker) Padded{{call, kernels, layout}};
  std::atomic<bool> alarm{false};
  call.threads().run(count, tasks, [&](Index first, Index end, int worker) {
    const simd::FlagWatch<simd::Flag::overflow> watch(kernels.may_overflow);
    for (Index task = first; task < end; ++task) workers[worker].worker.run(task);
    if (workers[worker].worker.has_alarm() || watch.is_raised()) alarm = true;
  });
  return alarm;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
