// The CPU back end's entry points. They pick the code for a rule's family.
#pragma once

#include <algorithm>
#include <cmath>

#include "poolfold/cpu/mixing.hpp"
#include "poolfold/cpu/whole_window.hpp"
#include "poolfold/cpu/winner_places.hpp"
#include "poolfold/error.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// The largest finite magnitude among a few elements from all over the input. Backward sees the
/// same input as forward, and so the same value.
template <class T>
double typical_magnitude(const T* x, Index count) {
  constexpr Index samples = 31;
  double largest = 0;
  for (Index at = count / samples / 2; at < count; at += count / samples | 1) {
    if (std::isfinite(x[at])) largest = (std::max)(largest, double{std::abs(x[at])});
  }
  return largest;
}

/// Calls `action` with the rule that does the work, past any variant or preparation.
template <class Rule, template <class> class Call, class T, class Action>
void visit_prepared(const Rule& rules, const Call<T>& call, Action action) {
  visit_rule(rules, [&]<class Held>(const Held& rule) {
    if constexpr (PreparedRule<Held>) {
      visit_rule(rule.template prepare<T>(typical_magnitude(call.x, call.geometry.inputs())),
                 action);
    } else {
      action(rule);
    }
  });
}

template <class Rules, class T>
void infer(const Rules& rules, const Forward<T>& call) {
  visit_prepared(rules, call, [&]<class Rule>(const Rule& rule) {
    if constexpr (FoldingRule<Rule>) {
      fold_forward(rule, call);
    } else {
      select_values(rule, call);
    }
  });
}

/// Refuses what `train` cannot do.
template <class Rules, class T>
void check_training(const Rules& rules, const Forward<T>& call) {
  const auto taps = call.geometry.template product<double>(&Axis::size);
  if (taps <= most_numbered_taps) return;
  visit_prepared(rules, call, [&]<class Rule>(const Rule& /*rule*/) {
    if constexpr (!FoldingRule<Rule> || RuleTraits<Rule>::is_random) {
      refuse("a window has ", taps, " taps; training with a rule that picks one allows ",
             most_numbered_taps);
    }
  });
}

template <class Rules, class T>
void train(const Rules& rules, const Forward<T>& call) {
  visit_prepared(rules, call, [&]<class Rule>(const Rule& rule) {
    if constexpr (MixingRule<Rule>) {
      mix_forward(rule, call);
    } else if constexpr (WholeWindowRule<Rule>) {
      choose_in_windows(rule, call);
    } else if constexpr (FoldingRule<Rule>) {
      fold_forward(rule, call);
    } else {
      select_winners(rule, call);
    }
  });
}

template <class Rules, class T>
void differentiate(const Rules& rules, const Backward<T>& call) {
  visit_prepared(rules, call, [&]<class Rule>(const Rule& rule) {
    if constexpr (MixingRule<Rule>) {
      mix_backward(rule, call);
    } else if constexpr (WholeWindowRule<Rule> || SelectingRule<Rule>) {
      send_to_winners<HasSlope<Rule>>(call, saved_taps(call.record, call.geometry));
    } else {
      fold_backward(rule, call);
    }
  });
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
