#pragma once

// Tile kernels know only the plan's offsets. This is how other strides, a mask or a ReLU reach them
// without a kernel of their own. A tensor whose gaps the plan can step over is used where it lies.
// Any other is staged: each tile's part is copied to or from scratch, and changed on the way.
#include <optional>

#include "poolfold/core/overlap.hpp"
#include "poolfold/cpu/run/gate.hpp"
#include "poolfold/cpu/run/kernels.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// What a forward call on tiles may bring beside its tensors.
struct Extras {
  /// With a mask: the value that stands for an absent element, and each window's count, which
  /// is broadcast like the mask.
  double neutral = 0;
  const TensorRef* counts = nullptr;
  /// What each feature map has drawn, which is broadcast over its outputs.
  const TensorRef* uniform = nullptr;
};

template <class T>
class Staging {
  using Real = Compute<T>;
  using V = simd::Pack<Real>;

 public:
  /// Decides what to stage, and changes `request` to match.
  POOLFOLD_COLD Staging(const Call& call, const Kernels<Real>& kernels, const Extras& extras,
                        Request& request)
      : call_(call),
        extras_(extras),
        backward_(kernels.needs.backward),
        y_(*problem_.y, problem_.output, problem_.order) {
    if (kernels.reads_input || problem_.rectifies)
      x_.emplace(*problem_.x, problem_.input, problem_.order);
    if (backward_) dx_.emplace(*problem_.dx, problem_.input, problem_.order);
    if (call.weights != nullptr) weights_.emplace(*call.weights, problem_.input, problem_.order);
    if (extras.counts != nullptr) counts_.emplace(*extras.counts, problem_.output, problem_.order);
    if (extras.uniform != nullptr)
      uniform_.emplace(*extras.uniform, problem_.output, problem_.order);
    decide(request);
    if (stages_dx_) writer_.emplace(call);
  }

  /// Takes each worker's scratch.
  void reserve(const Plan& plan, int workers) {
    plan_ = &plan;
    const auto room = [](Index span) {
      return round_up(span + simd::most_bytes, simd::cache_line_bytes);
    };
    input_room_ = room(backward_ ? plan.target_span() : plan.source_span());
    output_room_ = room(backward_ ? plan.source_span() : plan.target_span());
    Scratch& scratch = call_.scratch();
    if (stages_x_) x_copies_ = scratch.take<T>(input_room_ * workers);
    if (stages_y_) y_copies_ = scratch.take<T>(output_room_ * workers);
    if (stages_dx_) dx_copies_ = scratch.take<Real>(input_room_ * workers);
    if (counts_ || uniform_) beside_y_ = scratch.take<Real>(output_room_ * workers);
  }

  /// Points `operands` at the tensors of one repeat of the plan, where they lie.
  void locate(Index repeat, Operands& operands) const {
    const auto locate_in = [&](const Strided<T>& tensor, Index size) {
      return before(tensor.at(repeat * size), repeat * size);
    };
    if (x_) operands.x = locate_in(*x_, inputs_);
    if (dx_) operands.dx = locate_in(*dx_, inputs_);
    operands.y = locate_in(y_, outputs_);
  }

  /// Copies what the tile reads, and points `operands` at the copies.
  POOLFOLD_NOINLINE void enter(const Tile& tile, int worker, Operands& operands) const {
    const Index input = backward_ ? tile.target : tile.source;
    const Index output = backward_ ? tile.source : tile.target;
    if (stages_x_ && !(only_masks_ && is_all_present(tile))) {
      T* const copy = x_copies_ + worker * input_room_;
      for_each_input(tile, [&](Index first, Index count) {
        copy_input(first, count, copy + (first - input));
      });
      operands.x = before(copy, input);
      operands.x_end = copy + input_room_;
    }
    if (stages_y_) {
      T* const copy = y_copies_ + worker * output_room_;
      if (backward_)
        for_each_output(tile, [&](Index first, Index count) {
          y_.gather(first, count, copy + (first - output));
        });
      operands.y = before(copy, output);
      operands.y_end = copy + output_room_;
    }
    if (stages_dx_) {
      operands.dx = before(dx_copies_ + worker * input_room_, input);
      operands.dx_is_wide = true;
      operands.rectifies = operands.accumulates = false;  // The writer does that.
    }
    if (counts_ || uniform_) {
      const bool is_saved = counts_ && call_.saved.counts != nullptr;
      Real* const values = is_saved ? static_cast<Real*>(call_.saved.counts)
                                    : before(beside_y_ + worker * output_room_, output);
      for_each_output(tile, [&](Index first, Index count) {
        (counts_ ? counts_ : uniform_)->gather(first, count, values + first);
      });
      (counts_ ? operands.counts : operands.uniform) = values;
    }
  }

  /// Copies what the tile has written.
  POOLFOLD_NOINLINE void leave(const Tile& tile, const Operands& operands,
                               const Callback<Index(Index)>& first_tap_of) const {
    if (stages_dx_) {
      for_each_input(tile, [&](Index first, Index count) {
        writer_->write(first, count, static_cast<Real*>(operands.dx) + first);
      });
    }
    if (clears_dx_) {
      for_each_input(tile, [&](Index first, Index count) {
        T* const dx = dx_->data() + first;
        replace_absent(dx, count, dx, 0, *weights_, first);
      });
    }
    const bool mends = counts_ && (extras_.neutral != 0 || call_.saved.taps != nullptr);
    if (backward_ || (!mends && !stages_y_)) return;
    for_each_output(tile, [&](Index first, Index count) {
      if (mends) mend_absent({first, count}, operands, first_tap_of);
      if (stages_y_) y_.scatter(first, count, static_cast<const T*>(operands.y) + first);
    });
  }

 private:
  // The address from which `offset` leads to `place`. It may lie in no array, so it is made as a
  // number.
  template <class Element>
  static Element* before(Element* place, Index offset) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<Element*>(reinterpret_cast<std::uintptr_t>(place) -
                                      static_cast<std::uintptr_t>(offset) * sizeof(Element));
  }

  void decide(Request& request) {
    const Geometry simple = simplify(request.geometry, request.needs);
    const PerDimension input_lengths = lengths_of(simple, &Axis::input);
    const PerDimension output_lengths = lengths_of(simple, &Axis::output);
    Index outer =
        call_.samples.count < problem_.samples() ? request.outer_per_sample : simple.outer;
    // The tensor's strides, if a plan can take them and their stretches are long enough.
    const auto strides_of = [&](const Strided<T>& tensor,
                                const PerDimension& lengths) -> std::optional<Runs::Nested> {
      auto nested = tensor.runs().nested_in(lengths);
      if (!nested || nested->strides[inner_dimension] != 1) return std::nullopt;
      // Under a narrow `inner`, lanes run from one pixel on to the next.
      if (request.narrow() && nested->strides[row_dimension] != simple.inner) return std::nullopt;
      if (nested->outer < outer &&
          nested->outer * dense_strides(lengths)[0] < tuning::shortest_stretch)
        return std::nullopt;
      return nested;
    };
    const auto is_dense = [](const std::optional<Runs::Nested>& nested,
                             const PerDimension& lengths) {
      return nested && nested->strides == dense_strides(lengths);
    };
    const auto y = strides_of(y_, output_lengths);
    const auto x =
        x_ && (backward_ || !call_.gates()) ? strides_of(*x_, input_lengths) : std::nullopt;
    const auto lies_densely = [&](const std::optional<Strided<T>>& tensor, const TensorRef* of) {
      return !tensor || problem_.order.is_dense(*of);
    };
    const bool masks_dense = call_.weights != nullptr && !call_.has_weights &&
                             lies_densely(x_, problem_.x) && lies_densely(dx_, problem_.dx);
    only_masks_ = masks_dense && !backward_ && !problem_.rectifies;
    clears_dx_ = masks_dense && backward_ && !problem_.accumulates;
    const auto dx = backward_ && (call_.weights == nullptr || clears_dx_)
                        ? strides_of(*dx_, input_lengths)
                        : std::nullopt;
    const auto& leading = backward_ ? dx : x;
    const bool plan_steps = leading && (!x_ || (x && x->strides == leading->strides));
    if (plan_steps && !is_dense(leading, input_lengths)) request.input_strides = leading->strides;
    stages_y_ = !is_dense(y, output_lengths);
    stages_x_ = x_ && !plan_steps && !is_dense(x, input_lengths);
    stages_dx_ = backward_ && !plan_steps && !is_dense(dx, input_lengths);
    clears_dx_ = clears_dx_ && !stages_dx_;
    if (!stages_y_) outer = smaller(outer, y->outer);
    if (x_ && !stages_x_) outer = smaller(outer, x->outer);
    if (backward_ && !stages_dx_) outer = smaller(outer, dx->outer);

    request.geometry.outer = outer;
    request.repeats =
        call_.samples.count * (simple.outer / problem_.geometry.outer_samples) / outer;
    if (problem_.geometry.batch_inside) request.repeats = simple.outer / outer;
    request.copies_sources = backward_ ? stages_y_ : stages_x_;
    request.may_stream = false;
    inputs_ = request.geometry.inputs();
    outputs_ = request.geometry.outputs();
    // Prefetching follows the plan's offsets, which fit a staged tensor only if it is dense.
    const auto fetch_if_found = [&](bool staged, const TensorRef* tensor, Fetched which) {
      if (staged && !problem_.order.is_dense(*tensor)) request.fetched &= ~(1U << which);
    };
    fetch_if_found(stages_x_, problem_.x, backward_ ? beside_written : read_tensor);
    fetch_if_found(stages_y_, problem_.y, backward_ ? read_tensor : written_tensor);
    fetch_if_found(stages_dx_, problem_.dx, written_tensor);
  }

  void for_each_input(const Tile& tile, Callback<void(Index, Index)> visit) const {
    for_each_in(tile, backward_, visit);
  }
  void for_each_output(const Tile& tile, Callback<void(Index, Index)> visit) const {
    for_each_in(tile, !backward_, visit);
  }
  POOLFOLD_NOINLINE void for_each_in(const Tile& tile, bool targets,
                                     Callback<void(Index, Index)> visit) const {
    for_each_stretch(targets ? tile.target : tile.source,
                     targets ? tile.program->targets : tile.program->sources,
                     targets ? plan_->target_strides() : plan_->source_strides(), visit);
  }

  // What stands for an absent element. An integer's range ends before infinity.
  Real neutral() const {
    if constexpr (IntegerScalar<T>)
      return static_cast<Real>(
          clamped<double>(extras_.neutral, Limits<T>::lowest, Limits<T>::most));
    return static_cast<Real>(extras_.neutral);
  }

  bool is_all_present(const Tile& tile) const {
    bool all = true;
    for_each_input(
        tile, [&](Index first, Index count) { all = all && !has_absent(*weights_, first, count); });
    return all;
  }

  void copy_input(Index first, Index count, T* copy) const {
    if (backward_ || !call_.gates()) return x_->gather(first, count, copy);
    const T* const from = x_->view(first, count, copy);
    if (!problem_.rectifies) return replace_absent(from, count, copy, neutral(), *weights_, first);
    pass_gate(from, count, copy, {.x = from, .absent = neutral()}, weights_ ? &*weights_ : nullptr,
              first);
  }

  // The op has taken absent elements for neutral ones. That is wrong in a window with no other, and
  // where one of them has won a tie with a real element of the same value.
  POOLFOLD_KERNEL void mend_absent(Range outputs, const Operands& operands,
                                   const Callback<Index(Index)>& first_tap_of) const {
    const SavedTaps taps(call_.saved);
    const V absent = simd::splat<V>(neutral());
    T* const y = static_cast<T*>(operands.y);
    for (Index at = outputs.first; at < outputs.end(); at += simd::lanes<V>) {
      const auto lanes = simd::lanes_from<V>(at, outputs.end());
      const V value = simd::load_as(y + at, lanes, y + outputs.end());
      if (!simd::any(value == absent)) continue;
      const auto empty =
          simd::load_lanes_of(static_cast<const Real*>(operands.counts) + at, lanes) == 0;
      simd::store_as(y + at, simd::select(empty, V{}, value), lanes);
      if (taps.bytes == nullptr) continue;
      taps.store(
          at,
          simd::select(empty, simd::splat<simd::Int<V>>(call_.saved.no_tap), taps.load(at, lanes)),
          lanes);
      const auto tied = value == absent && !empty;
      for (int lane = 0; simd::any(tied) && lane < lanes.count; ++lane) {
        if (simd::lane(tied, lane)) taps.set(at + lane, first_tap_of(at + lane));
      }
    }
  }

  const Call& call_;
  const Problem& problem_ = call_.problem;
  const Extras& extras_;
  bool backward_;
  const Plan* plan_ = nullptr;
  Strided<T> y_;
  std::optional<Strided<T>> x_;
  std::optional<Strided<T>> dx_;
  std::optional<Strided<Real>> weights_;
  std::optional<Strided<Real>> counts_;
  std::optional<Strided<Real>> uniform_;
  std::optional<GradientWriter<T>> writer_;
  bool stages_x_ = false;
  bool stages_y_ = false;
  bool stages_dx_ = false;
  bool only_masks_ = false;  // x is staged only for its mask, and so only where that hides some.
  bool clears_dx_ = false;  // The kernels write dx, and its absent elements are cleared afterwards.
  // Of one repeat of the plan.
  Index inputs_ = 0;
  Index outputs_ = 0;
  // Each worker's scratch.
  Index input_room_ = 0;
  Index output_room_ = 0;
  T* x_copies_ = nullptr;
  T* y_copies_ = nullptr;
  Real* dx_copies_ = nullptr;
  Real* beside_y_ = nullptr;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
