#pragma once

#include <algorithm>

#include "poolfold/cpu/winner_places.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Zeroes dx, and adds each dy at its saved tap. A task owns whole feature maps, so the order of
/// the additions does not depend on the threads.
///
/// Neighbouring windows often share a winner, and each addition would wait for the last. So a task
/// takes turns among several maps: along `inner` if that is long, else along `outer`.
template <class T, bool sloped>
class Scatter {
 public:
  Scatter(const Backward<T>& call, TapReader taps) : call_(call), taps_(taps) {}

  void run() const {
    const Index tasks = ceil_divide(geometry_.outer, outer_maps_) * slices_;
    const int workers = call_.threads.workers(tasks, geometry_.inputs() + geometry_.outputs());
    call_.threads.run(workers, tasks, [&](Index first, Index end, int /*worker*/) {
      for (Index task = first; task < end; ++task) run_task(task);
    });
  }

 private:
  static constexpr Index most_outer_maps = 8;
  static constexpr Index most_inner_maps = 256;

  void run_task(Index task) const {
    const Index first_outer = task / slices_ * outer_maps_;
    const Index first_inner = task % slices_ * most_inner_maps;
    const Range outer{first_outer, (std::min)(outer_maps_, geometry_.outer - first_outer)};
    const Range inner{first_inner, (std::min)(most_inner_maps, geometry_.inner - first_inner)};
    clear(outer, inner);
    // The usual case gets a loop without tests.
    if (const std::size_t* table = places_.table(); table != nullptr && !taps_.wide) {
      add(
          outer, inner, [bytes = taps_.bytes](Index output) { return bytes[output]; },
          [table](std::size_t start, Index tap) { return start + table[tap]; });
    } else {
      add(
          outer, inner, [&](Index output) { return taps_[output]; },
          [&](std::size_t start, Index tap) { return places_.place(start, tap); });
    }
  }

  void clear(Range outer, Range inner) const {
    T* const dx = call_.dx + outer.first * inputs_;
    if (slices_ == 1) {
      std::fill_n(dx, outer.count * inputs_, T{});
      return;
    }
    for (Index pixel = 0; pixel < inputs_; pixel += geometry_.inner) {
      std::fill_n(dx + pixel + inner.first, inner.count, T{});
    }
  }

  template <class TapOf, class Place>
  void add(Range outer, Range inner, TapOf tap_of_output, Place place) const {
    const T* const dy = call_.dy;
    const T* const slopes = call_.record.coefficients.template data<T>();
    const Index tap_count = geometry_.product(&Axis::size);
    const Index turns = along_inner_ ? inner.count : outer.count;
    const Index rounds_end = along_inner_ ? inner.first + 1 : inner.end();
    const Index input_step = along_inner_ ? 1 : inputs_;
    const Index output_step = along_inner_ ? 1 : outputs_;
    places_.for_each_window([&](Index pixel, std::size_t start) POOLFOLD_LAMBDA {
      for (Index channel = inner.first; channel < rounds_end; ++channel) {
        Index output = outer.first * outputs_ + pixel * geometry_.inner + channel;
        Index map = outer.first * inputs_ + channel;
        for (Index turn = 0; turn < turns; ++turn, output += output_step, map += input_step) {
          const Index tap = tap_of_output(output);
          if (tap >= tap_count) continue;
          (call_.dx + map)[place(start, tap)] += sloped ? dy[output] * slopes[output] : dy[output];
        }
      }
    });
  }

  const Backward<T>& call_;
  TapReader taps_;
  const Geometry& geometry_ = call_.geometry;
  WinnerPlaces places_{geometry_, geometry_.memory_strides(&Axis::input)};
  Index inputs_ = geometry_.inputs() / geometry_.outer;  // For each `outer`.
  Index outputs_ = geometry_.outputs() / geometry_.outer;
  bool along_inner_ = geometry_.inner >= most_outer_maps;
  Index outer_maps_ = along_inner_ ? 1 : most_outer_maps;
  Index slices_ = ceil_divide(geometry_.inner, most_inner_maps);
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
