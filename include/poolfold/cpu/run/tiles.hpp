#pragma once

// Runs an op on windows that the geometry describes: finds the plan, and shares its tiles among
// threads.
#include <atomic>

#include "poolfold/cpu/run/staging.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// The window of the output at a dense offset.
POOLFOLD_COLD inline ScalarWindow window_at(const ScalarInput& input, Index offset) {
  const Problem& problem = input.problem;
  const Axes& axes = problem.axes;
  const Shape position = problem.order.position_of(offset, problem.output);
  Index sample = 0;
  for (std::size_t d = axes.first_batch; axes.is_batch(d); ++d)
    sample = sample * problem.output.lengths[d] + position.lengths[d];
  const Index pixel = offset / problem.geometry.inner % problem.geometry.product(&Axis::output);
  return {input, sample, axes.channels > 0 ? position.lengths[axes.channel] : 0, pixel};
}

template <class T>
class Tiles {
  using Real = Compute<T>;

 public:
  Tiles(const Call& call, const Kernels<Real>& kernels, const Extras& extras = {})
      : call_(call), kernels_(kernels), extras_(extras) {}

  /// Returns whether some window may still need the careful path.
  POOLFOLD_NOINLINE bool run() {
    describe();
    Request request = make_request();
    return is_plain() && kernels_.draws != Numbered::outputs ? run_plan(request)
                                                             : run_with_extras(request);
  }

 private:
  // Out of line, so that a small plain call does not pay for setting up these large objects.
  POOLFOLD_NOINLINE bool run_with_extras(Request& request) {
    const Draws draws(problem_, kernels_.draws, problem_.key);
    operands_.draws = &draws;
    if (is_plain()) return run_plan(request);
    Staging<T> staging(call_, kernels_, extras_, request);
    staging_ = &staging;
    return run_plan(request);
  }

  POOLFOLD_NOINLINE bool run_plan(const Request& request) {
    const Scratch::Frame frame(call_.scratch());
    const Plan& plan = call_.workspace.plan_for(request);
    call_.report(staging_ != nullptr ? "staged tiles" : "tiles", &plan);

    const Index tasks = request.repeats * plan.tiles();
    const Index elements = request.geometry.inputs() + request.geometry.outputs();
    const int workers = call_.threads().workers(tasks, request.repeats * elements);
    if (staging_ != nullptr) staging_->reserve(plan, workers);
    // An extra cache line between the fields of a state keeps them out of the same cache sets.
    const Index line = simd::cache_line_bytes;
    const Index field_bytes =
        plan.scratch_elements() == 0
            ? 0
            : round_up(plan.scratch_elements() * kernels_.lane_bytes, line) + line;
    const Index room = 2 * kernels_.state_fields * field_bytes;
    auto* const scratch = call_.scratch().template take<std::byte>(room * workers);
    call_.threads().run(workers, tasks, [&](Index first, Index end, int worker) {
      run_tiles(plan, request, {first, end - first}, worker, scratch + room * worker,
                field_bytes / kernels_.lane_bytes);
    });
    return alarm_;
  }
  void describe() {
    const auto end_of = [](const TensorRef& tensor, Index size) -> const void* {
      if (tensor.dense) return static_cast<const T*>(tensor.data) + size;
      return static_cast<const char*>(tensor.data) +
             (bounds_of(tensor)[1] - reinterpret_cast<std::uintptr_t>(tensor.data));
    };
    if (kernels_.reads_input || problem_.rectifies) {
      operands_.x = problem_.x->data;
      operands_.x_end = end_of(*problem_.x, problem_.geometry.inputs());
    }
    operands_.y = problem_.y->data;
    operands_.y_end = end_of(*problem_.y, problem_.geometry.outputs());
    if (backward_) operands_.dx = problem_.dx->data;
    operands_.rectifies = backward_ && problem_.rectifies;
    operands_.accumulates = problem_.accumulates;
    operands_.saved = call_.saved;
    operands_.has_weights = call_.has_weights;
  }

  // In the order of Fetched.
  Array<const void*, fetched_tensors> fetched(const Operands& operands) const {
    const void* const coefficients = operands.saved.coefficients;
    if (backward_) return {operands.y, coefficients, operands.dx, operands.x};
    return {operands.x, nullptr, operands.y, coefficients};
  }

  Request make_request() const {
    const auto tensors = fetched(operands_);
    unsigned present = 0;
    unroll<fetched_tensors>([&](std::size_t tensor) POOLFOLD_LAMBDA {
      present |= tensors[tensor] != nullptr ? 1U << tensor : 0U;
    });
    const Geometry& geometry = problem_.geometry;
    return {
        .needs = kernels_.needs,
        .lanes = kernels_.lanes,
        .lane_bytes = kernels_.lane_bytes,
        .stored_bytes = sizeof(T),
        .fetched = present,
        .may_stream =
            simd::can_stream && !problem_.accumulates &&
            2 * int{sizeof(T)} * kernels_.lanes >= simd::cache_line_bytes &&
            reinterpret_cast<std::uintptr_t>(tensors[written_tensor]) % simd::cache_line_bytes == 0,
        .adds = problem_.accumulates,
        .machine = call_.settings.machine,
        .geometry = geometry,
        .outer_per_sample =
            geometry.outer_samples == 1 ? geometry.outer : geometry.outer / geometry.outer_samples};
  }

  bool is_plain() const {
    const Arrangement& order = problem_.order;
    return call_.weights == nullptr && (backward_ || !problem_.rectifies) &&
           extras_.uniform == nullptr && call_.samples.count == problem_.samples() &&
           order.is_dense(*problem_.y) && (operands_.x == nullptr || order.is_dense(*problem_.x)) &&
           (!backward_ || order.is_dense(*problem_.dx));
  }

  // A task is one tile of one repeat of the plan. Only Staging makes a plan repeat.
  void run_tiles(const Plan& plan, const Request& request, Range tasks, int worker, void* scratch,
                 Index field_stride) {
    const auto window = [&](Index output, auto use) {
      const ScalarInput input = ScalarInput::of<T>(call_, problem_.axes);
      return use(window_at(input, output));
    };
    const auto careful = [&](Index output) {
      return window(output, [&](const ScalarWindow& own) {
        return kernels_.redo(kernels_.op, own, 0).value;
      });
    };
    const auto first_tap = [&](Index output) {
      return window(output, [](const ScalarWindow& own) { return own.first_tap(); });
    };
    const Callback<double(Index)> redo = careful;

    const simd::FlagWatch<simd::Flag::overflow> watch(kernels_.may_overflow);
    Operands located = operands_;
    if (!kernels_.leaves_flagged) located.redo = &redo;
    const Index skipped = staging_ != nullptr ? call_.samples.first * request.outer_per_sample /
                                                    request.geometry.outer
                                              : 0;
    for (Index task = tasks.first; task < tasks.end();) {
      const Index repeat = request.repeats == 1 ? 0 : task / plan.tiles();
      const Index end = smaller(tasks.end(), (repeat + 1) * plan.tiles());
      Block shift{0, 0};
      if (staging_ != nullptr) {
        staging_->locate(skipped + repeat, located);
        shift = {(skipped + repeat) * request.geometry.inputs(),
                 (skipped + repeat) * request.geometry.outputs()};
        if (backward_) std::swap(shift.source, shift.target);
      }
      const auto tensors = fetched(located);
      PerDimension pieces = plan.pieces_of(task - repeat * plan.tiles());
      const auto take_tile = [&] {
        const Tile tile = plan.take_tile(pieces);
        return Tile{tile.program, tile.source + shift.source, tile.target + shift.target};
      };
      for (Tile next = take_tile(); task < end; ++task) {
        const Tile tile = next;
        Prefetcher ahead;
        if (task + 1 < end) next = take_tile();
        for (std::size_t tensor = 0; task + 1 < end && tensor < fetched_tensors; ++tensor) {
          const Index origin =
              (tensor < written_tensor ? next.source : next.target) * request.fetched_bytes(tensor);
          ahead.add(reinterpret_cast<std::uintptr_t>(tensors[tensor]) +
                        static_cast<std::uintptr_t>(origin),
                    next.program->footprints[tensor]);
        }
        if (staging_ == nullptr) {
          kernels_.tile(kernels_.op, tile, ahead, located, scratch, field_stride);
          continue;
        }
        Operands staged = located;
        staging_->enter(tile, worker, staged);
        kernels_.tile(kernels_.op, tile, ahead, staged, scratch, field_stride);
        staging_->leave(tile, staged, first_tap);
        located.alarm = staged.alarm;
      }
    }
    if (plan.streams()) simd::finish_streams();
    if (located.alarm || watch.is_raised()) alarm_ = true;
  }

  const Call& call_;
  const Problem& problem_ = call_.problem;
  const Kernels<Real>& kernels_;
  Extras extras_;
  bool backward_ = kernels_.needs.backward;
  Operands operands_;
  Staging<T>* staging_ = nullptr;
  std::atomic<bool> alarm_{false};
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
