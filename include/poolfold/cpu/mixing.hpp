// Trains mixing rules. Forward, one sweep runs both rules. Where a map has drawn the folding one,
// the saved tap is the number past the last, which the selecting rule's gradient passes over.
#pragma once

#include "poolfold/cpu/draws.hpp"
#include "poolfold/cpu/folding_gradient.hpp"
#include "poolfold/cpu/selecting_gradient.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

inline constexpr int numbers_for_mixing = 1;

inline std::int32_t folded_mark(const Geometry& geometry) {
  return static_cast<std::int32_t>(geometry.product(&Axis::size));
}

/// Both rules, as Source, Reduction and Sink. A state is a Candidate followed by the fold's state.
template <class Fold, class Select, class T>
struct BothRules {
  using V = simd::Pack<T>;
  using State = std::array<V, 3>;

  Fold fold;
  Contest<Select> contest;
  const T* x;
  T* y;
  TapWriter taps;
  T fold_probability;
  std::int32_t mark;

  POOLFOLD_INLINE static Candidate<V> candidate(State state) { return {state[0], state[1]}; }
  POOLFOLD_INLINE static State join(Candidate<V> winner, V folded) {
    return {winner[0], winner[1], folded};
  }

  POOLFOLD_INLINE State read(Index offset, simd::Prefix<V> lanes) const {
    const V element = simd::load(x + offset, lanes);
    return {element, V{}, fold.map(element)};
  }
  POOLFOLD_INLINE State merge(State a, State b) const {
    return join(contest.merge(candidate(a), candidate(b)), fold.merge(a[2], b[2]));
  }
  POOLFOLD_INLINE State merge_unordered(State a, State b) const {
    return join(contest.merge_unordered(candidate(a), candidate(b)), fold.merge(a[2], b[2]));
  }
  POOLFOLD_INLINE State at_tap(State state, simd::Int<V> number) const {
    return join(contest.at_tap(candidate(state), number), state[2]);
  }

  static constexpr bool reads_target = true;
  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, State state,
                             Counts<V> counts) const {
    const auto folds = simd::load(y + offset, lanes) < fold_probability;
    simd::store(y + offset, simd::select(folds, fold.finish(state[2], counts), state[0]), lanes);
    taps.store(offset,
               simd::select(folds, simd::splat<simd::Int<V>>(mark), tap_of(candidate(state))),
               lanes);
  }
};

template <MixingRule Rule, class T>
void mix_forward(const Rule& rule, const Forward<T>& call) {
  const BothRules<decltype(rule.folding()), decltype(rule.selecting()), T> both{
      rule.folding(),
      {rule.selecting()},
      call.x,
      call.y,
      reserve_taps(*call.record, call.geometry, numbers_for_mixing),
      static_cast<T>(rule.folding_probability()),
      folded_mark(call.geometry)};
  draw_into_output(call, DrawPer::feature_map);
  sweep<Needs{.counts = true, .tap_numbers = true, .small_readers = false}>(call, both, both, both);
}

template <class Rule, class T>
struct FoldedShares : Shares<Rule, T> {
  using V = simd::Pack<T>;

  TapReader taps;
  std::int32_t mark;

  POOLFOLD_INLINE V read(Index offset, simd::Prefix<V> lanes) const {
    return simd::select(taps.load<V>(offset) == mark, Shares<Rule, T>::read(offset, lanes), V{});
  }
};

template <class T>
struct AddedOutput {
  using V = simd::Pack<T>;
  static constexpr bool reads_target = true;

  T* total;

  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, V amount,
                             Counts<V> /*counts*/) const {
    simd::store(total + offset, simd::load(total + offset, lanes) + amount, lanes);
  }
};

template <MixingRule Rule, class T>
void mix_backward(const Rule& rule, const Backward<T>& call) {
  const TapReader taps = saved_taps(call.record, call.geometry, numbers_for_mixing);
  send_to_winners<false>(call, taps);
  const FoldedShares<decltype(rule.folding()), T> shares{
      {rule.folding(), call.dy}, taps, folded_mark(call.geometry)};
  sweep<sharing_needs>(call, shares, Merging<AddFields>{}, AddedOutput<T>{call.dx});
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
