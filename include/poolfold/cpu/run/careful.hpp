#pragma once

// Passes that go through the outputs after the kernels, and redo some windows in double: a few one
// by one, and a feature map that has many of them whole.
#include <algorithm>

#include "poolfold/cpu/run/copying.hpp"
#include "poolfold/cpu/run/kernels.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Runs a call on one dense feature map of double, given its largest finite magnitude.
using InDouble = Callback<void(const Call&, double largest)>;

/// Takes feature maps one by one, so that no two threads touch the same one.
class CarefulPass {
 public:
  struct Map {
    Index sample;
    Index channel;
  };
  /// An output: its offsets in y and in the saved arrays.
  struct Output {
    Index offset;
    Index saved;
  };
  using Wanted = Callback<bool(Output)>;
  using Action = Callback<void(Output, const ScalarWindow&)>;

  /// `in_double` may be null.
  POOLFOLD_COLD CarefulPass(const Call& call, const ScalarInput& input, const Wanted& wanted,
                            const InDouble* in_double)
      : call_(call),
        input_(input),
        wanted_(wanted),
        in_double_(problem_.may_be_empty() ? nullptr : in_double),
        y_(output_maps(problem_, problem_.y, problem_.axes)),
        saved_(output_maps(problem_, nullptr, problem_.axes)) {
    if (!problem_.is_listed()) return;
    elements_ = call.scratch().take<Element>(workers_ * problem_.listing.most_elements);
    if (problem_.listing.interpolated)
      bilinear_ = call.scratch().take<Bilinear>(workers_ * problem_.listing.most_elements);
  }

  int workers() const { return workers_; }

  /// Gives each map to `by_windows` or, on this thread, to `whole`.
  POOLFOLD_COLD void for_each_map(Callback<void(Map, int worker)> by_windows,
                                  Callback<void(Map)> whole) const {
    bool* const goes_whole = call_.scratch().take<bool>(maps_);
    const auto map_at = [&](Index n) {
      return Map{call_.samples.first + n / problem_.channels(), n % problem_.channels()};
    };
    call_.threads().run(workers_, maps_, [&](Index first, Index end, int worker) {
      for (Index n = first; n < end; ++n) {
        double taps = 0;
        if (in_double_ != nullptr)
          for_each_wanted(map_at(n), [&](Index /*pixel*/, Output /*output*/) { taps += taps_; });
        goes_whole[n] = taps > tuning::taps_worth_a_map(pixels_);
        if (!goes_whole[n] && (in_double_ == nullptr || taps > 0)) by_windows(map_at(n), worker);
      }
    });
    for (Index n = 0; n < maps_; ++n) {
      if (goes_whole[n]) whole(map_at(n));
    }
  }

  /// Calls visit(output pixel, output) for the wanted windows of a map, or of one of its boxes.
  POOLFOLD_NOINLINE void for_each_wanted(Map map, Callback<void(Index, Output)> visit) const {
    const Output origin{y_.origin(map.sample, map.channel), saved_.origin(map.sample, map.channel)};
    for (Index pixel = 0; pixel < outputs_; ++pixel) {
      const Output output{origin.offset + y_.offset_of(pixel),
                          origin.saved + saved_.offset_of(pixel)};
      if (wanted_(output)) visit(pixel, output);
    }
  }

  /// Calls `action` on those windows of a map that are wanted, and not empty.
  POOLFOLD_COLD void for_each_window(Map map, int worker, Action action) const {
    const Listing& listing = problem_.listing;
    const Range groups = groups_of(listing, map.sample);
    Index end = 0;
    const Lists lists{&end, elements_ + worker * listing.most_elements,
                      bilinear_ == nullptr ? nullptr : bilinear_ + worker * listing.most_elements};
    for (Index place = groups.first; place < groups.end(); ++place) {
      const Index group = group_at(listing, place);
      for_each_wanted({group, map.channel}, [&](Index pixel, Output output) {
        if (problem_.is_listed()) listing.list(problem_, group, {pixel, 1}, lists);
        const ScalarWindow window = problem_.is_listed()
                                        ? ScalarWindow(input_, map.sample, map.channel, 0, &lists)
                                        : ScalarWindow(input_, map.sample, map.channel, pixel);
        if (window.size() > 0) action(output, window);
      });
    }
  }

  /// Runs a copy of a map in double. Forward, y is written; backward, it is dy, and dx is written.
  POOLFOLD_NOINLINE void run_in_double(Map map, double* y, double* dx) const {
    call_.report("map in double");
    const Scratch::Frame frame(call_.scratch());
    double* const x = call_.scratch().take<double>(pixels_);
    const Index origin = input_.x.maps.origin(map.sample, map.channel);
    double largest = 0;
    for (Index pixel = 0; pixel < pixels_; ++pixel) {
      const double value = input_.x[origin + input_.x.maps.offset_of(pixel)];
      x[pixel] = problem_.rectifies ? simd::at_least(value, 0.0) : value;
      if (simd::is_finite(value)) largest = larger(largest, simd::abs(x[pixel]));
    }
    Problem own;
    static_cast<Placement&>(own) = problem_;
    for (std::size_t d = 0; d < own.input.rank; ++d) {
      if (!own.axes.is_spatial(d)) own.input.lengths[d] = own.output.lengths[d] = 1;
    }
    own.count_maps();
    own.geometry.batch_inside = false;
    const Array<TensorRef, 3> tensors{own.order.tensor(x, own.input),
                                      own.order.tensor(y, own.output),
                                      own.order.tensor(dx, own.input)};
    own.x = &tensors[0];
    own.y = &tensors[1];
    own.dx = &tensors[2];
    (*in_double_)({own, call_.settings, call_.workspace}, largest);
  }

 private:
  const Call& call_;
  const Problem& problem_ = call_.problem;
  const ScalarInput& input_;
  const Wanted& wanted_;
  const InDouble* in_double_;
  Maps y_;
  Maps saved_;
  Index maps_ = call_.samples.count * problem_.channels();
  Index pixels_ = problem_.geometry.product(&Axis::input);
  Index outputs_ = problem_.geometry.product(&Axis::output);
  double taps_ = problem_.geometry.product<double>(&Axis::most_elements);
  int workers_ = call_.threads().workers(maps_, problem_.input.size());
  Element* elements_ = nullptr;
  Bilinear* bilinear_ = nullptr;
};

/// Redoes the outputs that are not finite. Only their sums may have overflowed, and a kernel leaves
/// a NaN for a flagged window that it does not redo itself.
template <class T>
POOLFOLD_COLD void mend_outputs(const Call& call, const Kernels<Compute<T>>& kernels,
                                const InDouble* in_double) {
  using Output = CarefulPass::Output;
  const Problem& problem = call.problem;
  call.report("careful");
  const Scratch::Frame frame(call.scratch());
  const ScalarInput input = ScalarInput::of<T>(call, problem.axes);
  T* const y = static_cast<T*>(problem.y->data);
  const auto is_wanted = [&](Output output) {
    // Compared as bits, since -ffast-math may drop a test for NaN.
    using Bits = simd::Bits<Compute<T>>;
    const auto infinity = simd::as<Bits>(Limits<Compute<T>>::infinity);
    return (simd::as<Bits>(static_cast<Compute<T>>(y[output.offset])) & infinity) == infinity;
  };
  const CarefulPass::Wanted wanted = is_wanted;
  const CarefulPass pass(call, input, wanted, in_double);
  const Draws draws(problem, kernels.draws, problem.key);
  // A NaN keeps its bits, since whether this pass runs depends on the other samples.
  const auto write = [&](Output output, double value) {
    if (simd::is_number(value)) simd::store_as(y + output.offset, value, simd::Prefix<double>(1));
  };
  pass.for_each_map(
      [&](CarefulPass::Map map, int worker) {
        pass.for_each_window(map, worker, [&](Output output, const ScalarWindow& window) {
          write(output,
                kernels.redo(kernels.op, window, draws.uniform<double>(output.saved)).value);
        });
      },
      [&](CarefulPass::Map map) {
        const Scratch::Frame own(call.scratch());
        auto* const values = call.scratch().take<double>(problem.geometry.product(&Axis::output));
        pass.run_in_double(map, values, nullptr);
        pass.for_each_wanted(map,
                             [&](Index pixel, Output output) { write(output, values[pixel]); });
      });
}

/// Adds to dx the gradient of the windows that the kernels have left out as unusual.
template <class T>
POOLFOLD_COLD void add_careful_gradients(const Call& call, const Kernels<Compute<T>>& kernels,
                                         const InDouble* in_double) {
  using Output = CarefulPass::Output;
  const Problem& problem = call.problem;
  call.report("careful");
  const Scratch::Frame frame(call.scratch());
  const ScalarInput input = ScalarInput::of<T>(call, problem.axes);
  const auto dy = [&](Output output) {
    return static_cast<Compute<T>>(static_cast<const T*>(problem.y->data)[output.offset]);
  };
  const auto is_wanted = [&](Output output) {
    return kernels.is_unusual(kernels.op, dy(output), call.saved, output.saved, call.has_weights);
  };
  const CarefulPass::Wanted wanted = is_wanted;
  const CarefulPass pass(call, input, wanted, in_double);
  const Scalars dx = Scalars::of<T>(*problem.dx, input_maps(problem, *problem.dx, problem.axes));
  const Index pixels = problem.geometry.product(&Axis::input);
  double* const all_totals = call.scratch().take<double>(pass.workers() * pixels);

  const auto add_to_dx = [&](CarefulPass::Map map, const double* totals) {
    const Index x_origin = input.x.maps.origin(map.sample, map.channel);
    const Index dx_origin = dx.maps.origin(map.sample, map.channel);
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      const bool is_held =
          problem.rectifies && input.x[x_origin + input.x.maps.offset_of(pixel)] <= 0;
      const Index at = dx_origin + dx.maps.offset_of(pixel);
      if (totals[pixel] != 0 && !is_held) dx.write(dx.data, at, dx[at] + totals[pixel]);
    }
  };
  pass.for_each_map(
      [&](CarefulPass::Map map, int worker) {
        double* const totals = all_totals + worker * pixels;
        bool begun = false;
        pass.for_each_window(map, worker, [&](Output output, const ScalarWindow& window) {
          if (!std::exchange(begun, true)) std::fill_n(totals, pixels, 0.0);
          kernels.add_gradient(kernels.op, window, dy(output), call.weighs_gradient, totals);
        });
        if (begun) add_to_dx(map, totals);
      },
      [&](CarefulPass::Map map) {
        const Scratch::Frame own(call.scratch());
        const Index outputs = problem.geometry.product(&Axis::output);
        auto* const left_out = call.scratch().take<double>(outputs);
        std::fill_n(left_out, outputs, 0.0);
        pass.for_each_wanted(map,
                             [&](Index pixel, Output output) { left_out[pixel] = dy(output); });
        pass.run_in_double(map, left_out, all_totals);
        add_to_dx(map, all_totals);
      });
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
