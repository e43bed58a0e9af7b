#pragma once

// Picks the code for a gradient op: a gather on tiles, a scatter, or lists.
#include "poolfold/cpu/run/forward.hpp"
#include "poolfold/cpu/run/scatter.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// For windows that are not listed. Returns whether some window was left to the careful path.
template <class T, class Op>
bool differentiate_geometry(const Call& call, const Op& op) {
  using Real = Compute<T>;
  const Problem& problem = call.problem;
  if constexpr (Op::has_tap) {
    if (!better_gathered(problem.geometry, call.saved, simd::lanes<simd::Pack<Real>>,
                         Op::uses_counts)) {
      Problem for_winners = problem;
      if constexpr (Op::uses_counts) {  // A mix, of which every element gets a share first.
        Tiles<T>(call, kernels_on_tiles<T>(ops::shares_of(op))).run();
        for_winners.accumulates = true;
      }
      Scatter<T>(call.with(for_winners), kernels_of<Real>(op)).run();
      return false;
    }
  } else if constexpr (!Op::is_separable) {
    if (problem.geometry.product<double>(&Axis::most_windows) > most_listed_taps) {
      return run_lists<T, true>(call, kernels_on_lists<Real>(op));
    }
  }
  return Tiles<T>(call, kernels_on_tiles<T>(op)).run();
}

/// Without `listed`, the call has no listed windows.
template <class T, bool listed, class Op>
void run_backward(const Call& call, const Op& op) {
  [[maybe_unused]] bool alarm = false;
  bool on_lists = false;
  if constexpr (listed) {
    // Only the kernels of lists see an element's weight, which a factored gradient needs.
    on_lists =
        call.problem.is_listed() || (Op::reads_input && Op::is_separable && call.has_weights);
    if (on_lists) alarm = run_lists<T, true>(call, kernels_on_lists<Compute<T>>(op));
  }
  if (!on_lists) alarm = differentiate_geometry<T>(call, op);
  if constexpr (has_double_form<Op>) {
    const auto differentiate_map = [&]<class Rule>(Call map, const Rule& rule) {
      // Forward has saved nothing in double, so it runs again.
      const SavedLayout layout(map.problem, ops::saved_fields<double, Rule>());
      map.saved =
          layout.arrays_in(map.scratch().take<std::byte>(static_cast<Index>(layout.bytes())));
      Problem forward = map.problem;
      const TensorRef y =
          forward.order.tensor(map.scratch().take<double>(forward.output.size()), forward.output);
      forward.y = &y;
      pool_tiles<double>(map.with(forward), ops::training_op(rule, 0), {});
      run_backward<double, false>(map, ops::gradient_op(rule, 0));
    };
    const auto with_rule = [&](const Call& map, double largest) {
      differentiate_map(map, op.rule.in_double(largest));
    };
    const InDouble in_double = with_rule;
    if (alarm) add_careful_gradients<T>(call, kernels_of<Compute<T>>(op), &in_double);
  } else if constexpr (Op::has_careful_path) {
    if (alarm) add_careful_gradients<T>(call, kernels_of<Compute<T>>(op), nullptr);
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
