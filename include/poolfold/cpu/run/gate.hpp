// What a ReLU, a mask, weights and add_to do to x on its way in, and to dx on its way out.
#pragma once

#include <optional>

#include "poolfold/cpu/run/call.hpp"
#include "poolfold/cpu/run/copying.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// What happens to a run of values on its way into or out of a kernel.
template <class T>
struct Gate {
  const T* x = nullptr;  ///< If not null, a value becomes 0 where x is not positive.
  const Compute<T>* weights = nullptr;
  bool one_weight = false;  ///< The first weight serves the whole run.
  bool weighs = false;      ///< The weights multiply the values.
  Compute<T> absent = 0;    ///< What a value of weight 0 becomes.
  bool accumulates = false;
};

/// `to` may be `from`. Each test is made once for a group of packs, or the loop would be all jumps.
template <class From, class T>
POOLFOLD_INLINE void pass_gate(const From* from, Index count, T* to, const Gate<T>& gate) {
  using V = simd::Pack<Compute<T>>;
  const auto step = [&]<std::size_t packs>(Index first, simd::Prefix<V> lanes) POOLFOLD_LAMBDA {
    V values[packs];
    const auto each = [&](auto change) POOLFOLD_LAMBDA {
      unroll<packs>([&](std::size_t i) POOLFOLD_LAMBDA {
        change(values[i], first + static_cast<Index>(i) * simd::lanes<V>);
      });
    };
    each([&](V& value, Index at)
             POOLFOLD_LAMBDA { value = simd::load_as(from + at, lanes, from + count); });
    if (gate.x != nullptr)
      each([&](V& value, Index at) POOLFOLD_LAMBDA {
        value = simd::select(simd::load_as(gate.x + at, lanes, gate.x + count) <= 0, V{}, value);
      });
    const auto weigh = [&](V& value, V weight) POOLFOLD_LAMBDA {
      value = simd::select(weight == 0, simd::splat<V>(gate.absent),
                           gate.weighs ? simd::unfused(value * weight) : value);
    };
    if (gate.weights != nullptr && !gate.one_weight) {
      each([&](V& value, Index at)
               POOLFOLD_LAMBDA { weigh(value, simd::load(gate.weights + at, lanes)); });
    } else if (gate.weights != nullptr && *gate.weights != 1) {
      each([&](V& value, Index /*at*/)
               POOLFOLD_LAMBDA { weigh(value, simd::splat<V>(*gate.weights)); });
    }
    if (gate.accumulates)
      each([&](V& value, Index at)
               POOLFOLD_LAMBDA { value += simd::load_as(to + at, lanes, to + count); });
    each([&](V& value, Index at) POOLFOLD_LAMBDA { simd::store_as(to + at, value, lanes); });
  };
  constexpr Index group = Index{group_size} * simd::lanes<V>;
  Index at = 0;
  for (; at + group <= count; at += group)
    step.template operator()<group_size>(at, simd::Prefix<V>(simd::lanes<V>));
  for (; at < count; at += simd::lanes<V>)
    step.template operator()<1>(at, simd::lanes_from<V>(at, count));
}

/// What a Gate does under a mask alone, with none of its tests, to the elements from the dense
/// offset `first` on. `to` may be `from`.
template <class T>
POOLFOLD_KERNEL void replace_absent(const T* from, Index count, T* to, Compute<T> absent,
                                    const Strided<Compute<T>>& weights, Index first) {
  using V = simd::Pack<Compute<T>>;
  const Compute<T>* const all = weights.data();
  const bool one_weight = weights.runs().step() == 0;
  weights.runs().for_each(first, count, [&](Index done, Index offset, Index run) POOLFOLD_LAMBDA {
    const auto replace = [&](auto weight_at) POOLFOLD_LAMBDA {
      simd::for_each_pack<V>(run, [&](Index at, simd::Prefix<V> lanes) POOLFOLD_LAMBDA {
        const V value = simd::load_as(from + done + at, lanes, from + count);
        simd::store_as(to + done + at,
                       simd::select(weight_at(at, lanes) == 0, simd::splat<V>(absent), value),
                       lanes);
      });
    };
    if (!one_weight) {
      replace([&](Index at, simd::Prefix<V> lanes)
                  POOLFOLD_LAMBDA { return simd::load(all + offset + at, lanes); });
    } else if (to != from || all[offset] == 0) {
      replace([own = simd::splat<V>(all[offset])](Index, simd::Prefix<V>)
                  POOLFOLD_LAMBDA { return own; });
    }
  });
}

/// Whether any of those elements is absent.
template <class Real>
POOLFOLD_KERNEL bool has_absent(const Strided<Real>& weights, Index first, Index count) {
  using V = simd::Pack<Real>;
  bool found = false;
  weights.runs().for_each(first, count,
                          [&](Index /*done*/, Index offset, Index run) POOLFOLD_LAMBDA {
                            const Real* const own = weights.data() + offset;
                            Index at = 0;
                            const Index end = weights.runs().step() == 0 ? 1 : run;
                            for (; !found && at + simd::lanes<V> <= end; at += simd::lanes<V>)
                              found = simd::any(simd::load<V>(own + at) == 0);
                            for (; !found && at < end; ++at) found = own[at] == 0;
                          });
  return found;
}

/// Passes a Gate with the weights, if any, of the elements from the dense offset `first` on.
template <class From, class T>
POOLFOLD_KERNEL void pass_gate(const From* from, Index count, T* to, const Gate<T> gate,
                               const Strided<Compute<T>>* weights, Index first) {
  const Runs whole;
  // Weights are dense but for their broadcast axes, so a run of them has the step 0 or 1.
  const Compute<T>* const all = weights != nullptr ? weights->data() : gate.weights;
  const bool one_weight = weights != nullptr ? weights->runs().step() == 0 : gate.one_weight;
  (weights != nullptr ? weights->runs() : whole)
      .for_each(first, count, [&](Index done, Index offset, Index run) POOLFOLD_LAMBDA {
        pass_gate(from + done, run, to + done,
                  Gate<T>{gate.x != nullptr ? gate.x + done : nullptr,
                          all != nullptr ? all + offset : nullptr, one_weight, gate.weighs,
                          gate.absent, gate.accumulates});
      });
}

/// Takes the result of a gradient op from scratch to dx.
template <class T>
class GradientWriter {
  using Real = Compute<T>;

 public:
  POOLFOLD_COLD explicit GradientWriter(const Call& call)
      : call_(call), dx_(*call.problem.dx, call.problem.input, call.problem.order) {
    const Problem& problem = call.problem;
    if (problem.rectifies) x_.emplace(*problem.x, problem.input, problem.order);
    if (call.weights != nullptr) weights_.emplace(*call.weights, problem.input, problem.order);
  }

  /// `first` is a dense offset.
  POOLFOLD_NOINLINE void write(Index first, Index count, const Real* gradient) const {
    const bool accumulates = call_.problem.accumulates;
    for_each_piece(count, [&](Index done, Index piece) {
      const Index at = first + done;
      T spare_x[spare_elements];
      T spare_dx[spare_elements];
      const bool in_place = dx_.runs().is_contiguous(at, piece);
      if (!in_place && accumulates) dx_.gather(at, piece, spare_dx);
      const Gate<T> gate{.x = x_ ? x_->view(at, piece, spare_x) : nullptr,
                         .weighs = call_.weighs_gradient,
                         .accumulates = accumulates};
      pass_gate(gradient + done, piece, in_place ? dx_.at(at) : spare_dx, gate,
                weights_ ? &*weights_ : nullptr, at);
      if (!in_place) dx_.scatter(at, piece, spare_dx);
    });
  }

 private:
  const Call& call_;
  Strided<T> dx_;
  std::optional<Strided<T>> x_;
  std::optional<Strided<Real>> weights_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
