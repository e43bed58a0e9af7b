#pragma once

// The table through which the code that runs a call, which knows no rule, reaches the code of an
// op.
#include "poolfold/cpu/kernels/list_gradients.hpp"
#include "poolfold/cpu/kernels/tile.hpp"
#include "poolfold/cpu/run/scalar_window.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Whether an op's rule, which works in float, has an `in_double(typical)` that flags far fewer
/// windows.
template <class Op>
inline constexpr bool has_double_form = requires(const Op& op) {
  op.rule.in_double(1.0);
};

/// Real is the type that the call computes in. A function that an op does not need is null.
template <class Real>
struct Kernels {
  const void* op = nullptr;  ///< What each function takes first.
  Index coefficients = 0;
  Index state_fields = 1;  ///< The values in one state or, backward, in one message.
  Index total_fields = 1;
  bool reads_input = true;
  bool may_overflow = false;
  /// Tiles leave flagged windows to a later pass, which may redo their maps whole.
  bool leaves_flagged = false;
  Numbered draws = Numbered::nothing;

  // On tiles.
  Needs needs{};
  int lanes = 1;
  int lane_bytes = 1;
  void (*tile)(const void* op, const Tile&, Prefetcher&, Operands&, void* scratch,
               Index field_stride) = nullptr;

  // On listed windows.
  void (*lists)(const void* op, Panels<Real>&) = nullptr;
  void (*finish_lists)(const void* op, const Panels<Real>&, Range pixels) = nullptr;

  // On one window.
  Choice<double> (*redo)(const void* op, const ScalarWindow&, double uniform) = nullptr;
  bool (*is_unusual)(const void* op, Real dy, const SavedArrays&, Index output,
                     bool has_weights) = nullptr;
  void (*add_gradient)(const void* op, const ScalarWindow&, double dy, bool weighs,
                       double* totals) = nullptr;

  /// Turns each dy of a run into what its window's winner gets, where that differs.
  void (*to_winners)(const void* op, const SavedArrays&, Range outputs, Real* dy) = nullptr;
};

template <class Op>
POOLFOLD_COLD Choice<double> redo_window(const void* erased, const ScalarWindow& window,
                                         double uniform) {
  const Op& op = *static_cast<const Op*>(erased);
  if constexpr (Op::chooses) {
    const auto chosen = op.choose(window, uniform);
    return {chosen[0], ops::tap_of(chosen)};
  } else {
    return {ops::careful_output(op, window, window.counts(), uniform), 0};
  }
}

template <class Op, class V>
POOLFOLD_INLINE ops::SavedWindow<V, Op::coefficients> saved_window(const SavedArrays& saved,
                                                                   Index output) {
  ops::SavedWindow<V, Op::coefficients> window{};
  unroll<Op::coefficients>([&](std::size_t f) POOLFOLD_LAMBDA {
    window.coefficients[f] =
        simd::load<V>(static_cast<const simd::Scalar<V>*>(saved.coefficients) +
                      static_cast<Index>(f) * saved.coefficient_stride + output);
  });
  return window;
}

template <class Op, class Real>
POOLFOLD_COLD bool is_unusual_window(const void* op, Real dy, const SavedArrays& saved,
                                     Index output, bool has_weights) {
  const Real count =
      has_weights && saved.counts != nullptr ? static_cast<const Real*>(saved.counts)[output] : 1;
  return static_cast<const Op*>(op)->is_unusual(dy, saved_window<Op, Real>(saved, output),
                                                Counts<Real>{count, count});
}

template <class Op>
POOLFOLD_COLD void add_window_gradient(const void* op, const ScalarWindow& window, double dy,
                                       bool weighs, double* totals) {
  window.add_gradient(dy,
                      ops::careful_slope(static_cast<const Op*>(op)->rule, window, window.counts()),
                      weighs, totals);
}

template <class Op, class Real>
POOLFOLD_KERNEL void amounts_for_winners(const void* erased, const SavedArrays& saved,
                                         Range outputs, Real* dy) {
  using V = simd::Pack<Real>;
  const Op op = *static_cast<const Op*>(erased);
  const Counts<V> any{simd::splat<V>(1), simd::splat<V>(1)};
  for (Index at = 0; at < outputs.count; at += simd::lanes<V>) {
    const auto lanes = simd::lanes_from<V>(at, outputs.count);
    simd::store(dy + at,
                op.message(simd::load(dy + at, lanes),
                           saved_window<Op, V>(saved, outputs.first + at), any)[0],
                lanes);
  }
}

// Each of these compiles more code, so callers fill in only what their call may use.

template <class Real, class Op>
Kernels<Real> kernels_of(const Op& op) {
  Kernels<Real> kernels{&op, Op::coefficients,
                        simd::Fields<decltype(state_in_scratch<Real>(op))>::count};
  if constexpr (!Op::is_backward) {
    kernels.draws = Op::draws;
    kernels.may_overflow = Op::may_overflow;
    kernels.leaves_flagged = has_double_form<Op>;
    if constexpr (Op::has_careful_path || Op::may_overflow || Op::takes_weights ||
                  Op::draws != Numbered::nothing)
      kernels.redo = redo_window<Op>;
  } else {
    kernels.total_fields = simd::Fields<typename Op::template Total<Real>>::count;
    kernels.reads_input = Op::reads_input;
    if constexpr (Op::has_careful_path) {
      kernels.is_unusual = is_unusual_window<Op, Real>;
      kernels.add_gradient = add_window_gradient<Op>;
    }
    if constexpr (Op::has_tap && !Op::is_separable && (Op::coefficients > 0 || Op::uses_counts))
      kernels.to_winners = amounts_for_winners<Op, Real>;
  }
  return kernels;
}

template <class T, class Lane = Compute<T>, class Op>
Kernels<Compute<T>> kernels_on_tiles(const Op& op) {
  auto kernels = kernels_of<Compute<T>>(op);
  kernels.needs = TileKernel<Op, T, Lane>::needs;
  kernels.lanes = simd::lanes<simd::Pack<Lane>>;
  kernels.lane_bytes = sizeof(Lane);
  kernels.tile = TileKernel<Op, T, Lane>::run;
  return kernels;
}

template <class Real, class Op>
Kernels<Real> kernels_on_lists(const Op& op) {
  auto kernels = kernels_of<Real>(op);
  if constexpr (Op::is_backward) {
    kernels.lists = BackwardLists<Op, Real>::run;
    if constexpr (Op::reads_input && Op::is_separable)
      kernels.finish_lists = BackwardLists<Op, Real>::finish;
  } else {
    kernels.lists = ForwardLists<Op, Real>::run;
    kernels.state_fields = ForwardLists<Op, Real>::fields;
  }
  return kernels;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
