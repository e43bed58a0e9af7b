// The gradient of a folding rule is itself a fold: each input sums a term from every window that
// holds it. Gathering, unlike scattering, writes dx once and needs no lock.
#pragma once

#include "poolfold/cpu/folding.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

struct AddFields {
  template <class State>
  POOLFOLD_INLINE static State merge(State a, State b) {
    return simd::make_fields<State>(
        [&](std::size_t f) POOLFOLD_LAMBDA { return simd::field(a, f) + simd::field(b, f); });
  }
};

/// dy, as the rule shares it among a window's elements.
template <class Rule, class T>
struct Shares {
  using State = simd::Pack<T>;

  Rule rule;
  const T* dy;

  POOLFOLD_INLINE State read(Index offset, simd::Prefix<State> lanes) const {
    return simd::load(dy + offset, lanes);
  }
  POOLFOLD_INLINE State with_counts(State amount, Counts<State> counts) const {
    return rule.share(amount, counts);
  }
};

inline constexpr Needs sharing_needs{.backward = true, .counts = true, .premap = Premap::always};

/// dy times the saved coefficients.
template <class Terms, class T>
struct WeightedTerms {
  using State = Terms;
  using V = simd::Pack<T>;

  const T* dy;
  const T* coefficients;
  Index outputs;

  POOLFOLD_INLINE State read(Index offset, simd::Prefix<V> lanes) const {
    const V upstream = simd::load(dy + offset, lanes);
    return simd::make_fields<State>([&](std::size_t f) POOLFOLD_LAMBDA {
      return upstream * simd::load(coefficients + static_cast<Index>(f) * outputs + offset, lanes);
    });
  }
};

template <class Rule, class T>
struct GradientOutput {
  using V = simd::Pack<T>;

  Rule rule;
  const T* x;
  T* dx;

  template <class Terms>
  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, Terms total,
                             Counts<V> /*counts*/) const {
    simd::store(dx + offset, rule.gradient(simd::load(x + offset, lanes), total), lanes);
  }
};

/// Adds the gradients of the windows that the forward pass redid.
template <class Rule, class T>
POOLFOLD_COLD void add_careful_gradients(const Rule& rule, const Backward<T>& call) {
  const Geometry& geometry = call.geometry;
  const Index outputs = geometry.outputs();
  const T* coefficients = call.record.coefficients.template data<T>();
  const auto marked = [&](Index output) {
    for (Index f = 0; f < Index{simd::Fields<Coefficients<Rule, T>>::count}; ++f) {
      using Bits = simd::Int<T>;
      if (simd::as<Bits>(coefficients[f * outputs + output]) != simd::as<Bits>(careful_mark<T>)) {
        return false;
      }
    }
    return true;
  };
  const Index per_outer = outputs / geometry.outer;
  const int workers = call.threads.workers(geometry.outer, outputs);
  call.threads.run(workers, geometry.outer, [&](Index first, Index end, int /*worker*/) {
    for (Index output = first * per_outer; output < end * per_outer; ++output) {
      if (!marked(output)) continue;
      const OneWindow<T> window(geometry, call.x, output);
      const auto gradient = rule.careful_gradient(window, window.counts());
      window.for_each_place([&](Index input, const PerSpatialAxis& /*at*/) {
        call.dx[input] += static_cast<T>(call.dy[output] * gradient(call.x[input]));
      });
    }
  });
}

template <FoldingRule Rule, class T>
void fold_backward(const Rule& rule, const Backward<T>& call) {
  using V = simd::Pack<T>;
  if constexpr (HasCoefficients<Rule>) {
    const WeightedTerms<Coefficients<Rule, V>, T> terms{
        call.dy, call.record.coefficients.template data<T>(), call.geometry.outputs()};
    sweep<Needs{.backward = true,

                .premap = Premap::always,
                .small_readers = cost_of<Rule> != Cost::power}>(
        call, terms, Merging<AddFields>{}, GradientOutput<Rule, T>{rule, call.x, call.dx},
        terms.coefficients);
    if constexpr (HasCarefulPath<Rule>) {
      if (call.record.has_careful_windows) add_careful_gradients(rule, call);
    }
  } else {
    sweep<sharing_needs>(call, Shares<Rule, T>{rule, call.dy}, Merging<AddFields>{},
                         StateArrays<V>{call.dx, 0});
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
