// Trains mixing rules. The selecting rule runs everywhere. Where a map has drawn the folding rule,
// the saved tap becomes the number past the last one, and the fold takes over.
#pragma once

#include "poolfold/cpu/draws.hpp"
#include "poolfold/cpu/folding_gradient.hpp"
#include "poolfold/cpu/selecting_gradient.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

struct FoldedOutputs {
  static constexpr int spare_numbers = 1;

  TapReader taps;
  std::int32_t mark;

  FoldedOutputs(const Record& record, const Geometry& geometry)
      : taps(saved_taps(record, geometry, spare_numbers)),
        mark(static_cast<std::int32_t>(geometry.product(&Axis::size))) {}

  template <class V>
  POOLFOLD_INLINE V select(Index offset, V if_folded, V otherwise) const {
    return simd::select(taps.load<V>(offset) == mark, if_folded, otherwise);
  }
};

template <class Rule, class T>
struct MixedOutput {
  using V = simd::Pack<T>;

  Rule rule;
  T* y;
  FoldedOutputs folded;

  template <class State>
  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, State state,
                             Counts<V> counts) const {
    const V selected = simd::load(y + offset, lanes);
    simd::store(y + offset, folded.select(offset, rule.finish(state, counts), selected), lanes);
  }
};

template <class Rule, class T>
struct MixedShares : Shares<Rule, T> {
  using V = simd::Pack<T>;

  FoldedOutputs folded;

  POOLFOLD_INLINE V read(Index offset, simd::Prefix<V> lanes) const {
    return folded.select(offset, Shares<Rule, T>::read(offset, lanes), V{});
  }
};

template <class T>
struct AddedOutput {
  using V = simd::Pack<T>;

  static constexpr bool accumulates = true;

  T* total;

  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, V amount,
                             Counts<V> /*counts*/) const {
    simd::store(total + offset, simd::load(total + offset, lanes) + amount, lanes);
  }
};

template <MixingRule Rule, class T>
void mix_forward(const Rule& rule, const Forward<T>& call) {
  using V = simd::Pack<T>;
  using Fold = decltype(rule.folding());
  const TapWriter taps = reserve_taps(*call.record, call.geometry, FoldedOutputs::spare_numbers);
  const FoldedOutputs folded(*call.record, call.geometry);
  select_winners(rule.selecting(), call, taps);

  const auto probability = static_cast<T>(rule.folding_probability());
  draw<V>(call.geometry, call.threads, call.key, DrawPer::feature_map,
          [=](Index offset, simd::Prefix<V> lanes, V uniform) POOLFOLD_LAMBDA {
            const auto mark = simd::splat<simd::Int<V>>(folded.mark);
            taps.store(offset, simd::select(uniform < probability, mark, taps.load<V>(offset)),
                       lanes);
          });

  sweep<folding_needs<Fold>>(call, MappedInput<Fold, T>{rule.folding(), call.x},
                             Merging<Fold>{{}, rule.folding()},
                             MixedOutput<Fold, T>{rule.folding(), call.y, folded});
}

template <MixingRule Rule, class T>
void mix_backward(const Rule& rule, const Backward<T>& call) {
  using Fold = decltype(rule.folding());
  const FoldedOutputs folded(call.record, call.geometry);
  send_to_winners<false>(call, folded.taps);
  sweep<sharing_needs>(call, MixedShares<Fold, T>{{rule.folding(), call.dy}, folded},
                       Merging<AddFields>{}, AddedOutput<T>{call.dx});
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
