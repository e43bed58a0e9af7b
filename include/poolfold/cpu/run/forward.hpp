#pragma once

// Picks the code for a forward op: tiles wherever they can serve, and otherwise lists.
#include "poolfold/cpu/order/routes.hpp"
#include "poolfold/cpu/run/careful.hpp"
#include "poolfold/cpu/run/lists.hpp"
#include "poolfold/cpu/run/tiles.hpp"
#include "poolfold/ops/rectified.hpp"
#include "poolfold/rules/sum.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Whether a whole-window rule should run on tiles: the plan's tables of taps must stay small, and
/// the lanes busy. Otherwise it runs on listed windows.
POOLFOLD_COLD inline bool lists_its_taps(const Geometry& geometry, Index most_taps) {
  // Along a whole map a pack would hold only one window, whereas lists give each channel a lane.
  bool whole_maps = geometry.inner == 1 && geometry.outer > geometry.outer_samples;
  for (const Axis& axis : geometry.axes) whole_maps = whole_maps && axis.whole();
  const auto taps = geometry.product<double>(&Axis::most_elements);
  if (whole_maps || taps <= most_listed_taps) return !whole_maps;
  double entries = taps;
  for (const Axis& axis : geometry.axes) {
    const Index beyond = larger(axis.stop(axis.output - 1) - axis.input, Index{0});
    const Index kinds =
        axis.uneven() ? 2
                      : 1 + ceil_divide(axis.pad, axis.stride) + ceil_divide(beyond, axis.stride);
    entries *= static_cast<double>(smaller(kinds, axis.output));
  }
  const Axis& fastest = geometry.axes[2];
  const bool fills_lanes = geometry.inner > 2 || 4 * fastest.output >= fastest.input;
  return fills_lanes && taps <= static_cast<double>(most_taps) &&
         entries <= tuning::most_table_entries;
}

/// Under a mask such windows are faster as lists, which skip an absent pixel whole and read the
/// channels of the others in place.
inline bool has_wide_global_windows(const Geometry& geometry) {
  return !geometry.batch_inside && geometry.inner >= simd::most_lanes &&
         geometry.product(&Axis::output) == 1;
}

/// Integers stay in narrow lanes where the op allows, so that a pack holds more of them.
template <class T, class Op>
bool pool_tiles(const Call& call, const Op& op, const Extras& extras) {
  const auto in_lanes_of = [&]<class Lane>(Lane /*any*/) {
    return Tiles<T>(call, kernels_on_tiles<T, Lane>(op), extras).run();
  };
  if constexpr (sums_in_words<Op, T>) {
    using Word = std::conditional_t<std::is_signed_v<T>, std::int16_t, std::uint16_t>;
    if (call.problem.taps() <= most_summed_in_words && extras.counts == nullptr)
      return in_lanes_of(Word{});
  }
  if constexpr (IntegerScalar<T> && Op::may_overflow) {
    if (call.problem.taps() > most_summed_in_float<T>) return in_lanes_of(double{});
  }
  constexpr bool keeps_type =
      IntegerScalar<T> && Op::only_compares && !Op::has_tap && simd::permutes_integers<T>;
  return in_lanes_of(std::conditional_t<keeps_type, T, Compute<T>>{});
}

/// Each window's number of elements, broadcast like the mask: the sum of its ones.
template <class Real>
POOLFOLD_NOINLINE TensorRef count_present(const Call& call) {
  Problem of_mask;
  static_cast<Placement&>(of_mask) = call.problem;
  of_mask.input = call.weights->shape;
  for (std::size_t d = 0; d < of_mask.input.rank; ++d) {
    if (!of_mask.axes.is_spatial(d)) of_mask.output.lengths[d] = of_mask.input.lengths[d];
  }
  of_mask.count_maps();
  of_mask.geometry.batch_inside = false;  // Sums of ones are exact in any order.
  const TensorRef counts =
      of_mask.order.tensor(call.scratch().take<Real>(of_mask.output.size()), of_mask.output);
  of_mask.x = call.weights;
  of_mask.y = &counts;
  pool_tiles<Real>({of_mask, call.settings, call.workspace}, ops::Fold<Sum>{}, {});
  return counts;
}

/// A uniform number for each feature map.
template <class Real>
POOLFOLD_NOINLINE TensorRef draw_for_maps(const Call& call) {
  using V = simd::Pack<Real>;
  Placement maps = call.problem;
  for (std::size_t d = maps.axes.first_spatial; maps.axes.is_spatial(d); ++d)
    maps.output.lengths[d] = 1;
  const Draws draws(maps, Numbered::feature_maps, call.problem.key);
  Real* const values = call.scratch().take<Real>(maps.output.size());
  for (Index at = 0; at < maps.output.size(); at += simd::lanes<V>)
    simd::store(values + at, draws.uniform<V>(at));
  return maps.order.tensor(values, maps.output);
}

/// An op as cheap as a maximum or a plain sum. Staging a ReLU would double its time.
template <class Op, class Real>
inline constexpr bool is_bound_by_loads =
    !Op::chooses && !Op::is_rare && Op::cost == Cost::trivial &&
    simd::Fields<decltype(state_in_scratch<Real>(std::declval<Op>()))>::count ==
        (Op::has_tap ? 2 : 1);

/// Returns whether some output may have overflowed, or was left to mend_outputs.
template <class T, bool listed, class Rule, bool rectifies, class Op>
bool pool_windows(const Call& call, const Op& op) {
  using Real = Compute<T>;
  const Problem& problem = call.problem;
  if constexpr (listed || Op::chooses) {
    bool on_tiles = !problem.is_listed() && call.weights == nullptr;
    if constexpr (Op::chooses) {
      on_tiles = on_tiles && lists_its_taps(problem.geometry, smaller(Op::most_float_taps,
                                                                      tuning::most_visited_taps));
      if constexpr (OrderStatistic<Rule>) {
        const auto rank_of = [&](Index count) -> Index { return op.rule.rank(count); };
        if (pool_order_statistic<T>(call, rank_of, on_tiles)) return false;
      }
    } else if constexpr (HasNeutral<Rule> && listed) {
      const bool fits_float =
          !(IntegerScalar<T> && Op::may_overflow) || problem.taps() <= most_summed_in_float<T>;
      if (!problem.is_listed() && call.weights != nullptr && !call.has_weights && fits_float &&
          !has_wide_global_windows(problem.geometry)) {
        const Scratch::Frame frame(call.scratch());
        const TensorRef counts = count_present<Real>(call);
        return pool_tiles<T>(call, op, {.neutral = Rule::neutral, .counts = &counts});
      }
    }
    if (!on_tiles) return run_lists<T, false>(call, kernels_on_lists<Real>(op));
  }
  if constexpr (Op::draws == Numbered::feature_maps) {
    const Scratch::Frame frame(call.scratch());
    const TensorRef uniform = draw_for_maps<Real>(call);
    return pool_tiles<T>(call, op, {.uniform = &uniform});
  } else if constexpr (rectifies && is_bound_by_loads<Op, Real> && !IntegerScalar<T>) {
    Problem fused = problem;
    fused.rectifies = false;
    return pool_tiles<T>(call.with(fused), ops::Rectified<Op>{op}, {});
  } else {
    return pool_tiles<T>(call, op, {});
  }
}

/// `op` is one of Rule's. Without `listed`, the call has no presence and no listed windows.
/// With `rectifies`, it is known to have a ReLU.
template <class T, bool listed, class Rule, bool rectifies = false, class Op>
void run_forward(const Call& call, const Op& op) {
  [[maybe_unused]] const bool alarm = pool_windows<T, listed, Rule, rectifies>(call, op);
  if constexpr (has_double_form<Op>) {
    const auto pool_map = [&](const Call& map, double largest) {
      pool_tiles<double>(map, ops::inference_op(op.rule.in_double(largest)), {});
    };
    const InDouble in_double = pool_map;
    if (alarm) mend_outputs<T>(call, kernels_of<Compute<T>>(op), &in_double);
  } else if constexpr (Op::may_overflow && !IntegerScalar<T>) {
    if (alarm) mend_outputs<T>(call, kernels_of<Compute<T>>(op), nullptr);
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
