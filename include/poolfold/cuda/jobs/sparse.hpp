// The jobs of calls with absent elements, weights or listed windows. They run in the general kernel
// alone, so these features do not multiply the tuned ones.
#pragma once

#include "poolfold/cuda/jobs/backward.hpp"
#include "poolfold/cuda/jobs/forward.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cuda {

template <class Op, class T, class Y = T>
class SparseForwardJob : ForwardJob<Op, T, SparseElements<T>, Y> {
  using Base = ForwardJob<Op, T, SparseElements<T>, Y>;

 public:
  using Base::Base;
  using Base::chooses;
  using Base::direction;
  using Real = Compute<T>;

  struct Total {
    typename Base::Total state;
    Real count;
  };

  static constexpr bool is_sparse = true;

  const SourceLists& lists() const { return this->elements_.lists; }

  /// Calls add(term) for the elements in part(box of the output).
  template <class Part, class Add>
  POOLFOLD_FUNCTION void gather(const ExactWindows& windows, Index output, Part part,
                                Add add) const {
    auto window = this->elements_.template window<Real>(output, windows);
    window.box = part(window.box);
    window.template walk<1>([&](Real element, Real weight, Narrow tap) {
      auto state = this->op_.term(element);
      if constexpr (Op::takes_weights) state = this->op_.weigh(state, weight);
      add(Total{this->at_tap(state, tap), weight});
    });
  }
  POOLFOLD_FUNCTION Total merge_unordered(const Total& a, const Total& b) const {
    return {Base::merge_unordered(a.state, b.state), a.count + b.count};
  }

  POOLFOLD_FUNCTION void conclude(const ExactWindows& windows, Index output,
                                  const Total& total) const {
    if (this->saved_.counts != nullptr)
      static_cast<Real*>(this->saved_.counts)[output] = total.count;
    if (total.count == 0) return write_empty(output);
    const Box<Wide> box = this->elements_.template window<Real>(output, windows).box;
    const Counts<Real> counts{total.count,
                              this->elements_.template padded_count<Real>(box, windows)};
    auto result = this->finish(total.state, counts, output, 0);
    if constexpr (Op::takes_weights) {
      // Under weights, any rule's sums may leave the range, and halves' too.
      const bool overflows =
          !simd::is_finite(result.value[0]) && this->elements_.weights != nullptr;
      if (overflows || ops::is_extreme_weight(total.count)) Base::mark(result);
    }
    this->template store_results<1>(output, {result});
    if constexpr (Base::redoes || Op::takes_weights) {
      if (Base::is_flagged(result)) redo_lanes(static_cast<const Base&>(*this), output, 1);
    }
  }

  POOLFOLD_FUNCTION void choose_for(Index output) const {
    if (this->elements_.window(output).count() == 0) return write_empty(output);
    Base::choose_for(output);
  }

 private:
  POOLFOLD_FUNCTION void write_empty(Index output) const {
    typename Base::Result result{};
    if constexpr (Op::has_tap)
      result.value[1] = simd::as<Real>(simd::Int<Real>{this->saved_.no_tap});
    this->template store_results<1>(output, {result});
  }
};

/// With `by_weight` it gives the gradient by the weights, which neither they nor a ReLU scale.
template <class Op, class T, bool by_weight = false>
class SparseBackwardJob
    : BackwardJob<Op, T, SparseElements<T>, std::conditional_t<by_weight, double, T>> {
  using Dx = std::conditional_t<by_weight, double, T>;
  using Base = BackwardJob<Op, T, SparseElements<T>, Dx>;

 public:
  using Base::chooses;
  using Base::direction;
  using Real = Compute<T>;
  using Total = Real;

  static constexpr bool is_sparse = true;

  SparseBackwardJob(const Op& op, const Problem& problem, const Tensors<T, Dx>& tensors,
                    const SavedArrays& saved, const SourceLists& forward,
                    const SourceLists& backward)
      : Base(op, problem, tensors, saved, forward), lists_(backward) {
    this->gates_ = problem.rectifies && !by_weight;
  }

  const SourceLists& lists() const { return lists_; }

  /// Calls add(term) for the windows in part(box of the input).
  template <class Part, class Add>
  POOLFOLD_FUNCTION void gather(const ExactWindows& windows, Index input, Part part,
                                Add add) const {
    const SparseElements<T>& elements = this->elements_;
    const Real weight = elements.weight(input);
    if (weight == 0) return;
    const bool listed = elements.is_listed();
    const Index origin = listed ? lists_.origin(input) : 0;
    const Box<Wide> box =
        part(listed ? lists_.box(input) : windows.box<Direction::backward>(input));
    Real own = Op::reads_input ? element_from(elements.x[input], elements.rectifies) : 0;
    box.walk<1>([](Wide offset) { return static_cast<Index>(offset); },
                [&](Index offset, const Place<Wide>& place) {
                  const Index output = listed ? origin + lists_.offsets[offset] : offset;
                  const Index tap = listed ? lists_.taps[offset]
                                           : windows.number<Direction::backward>(box, place);
                  Real factor = by_weight ? 1 : weight;
                  if (lists_.factors != nullptr) {
                    factor = static_cast<Real>(lists_.factors[offset]);
                    if constexpr (Op::reads_input) {
                      const auto first = static_cast<Index>(elements.lists.box(output).origin);
                      own = elements.read(elements.lists.origin(output), first + tap)[0];
                    }
                  }
                  Counts<Real> counts{};
                  if constexpr (Op::uses_counts) {
                    if (!listed) counts = windows.counts<Real>(box.positions(place));
                    if (listed)
                      counts.padded = static_cast<Real>(elements.lists.box(output).size());
                    const auto* const saved = static_cast<const Real*>(this->saved_.counts);
                    if (saved != nullptr) counts.real = saved[output];
                  }
                  add(gradient(output, counts, tap, own, factor));
                });
  }
  POOLFOLD_FUNCTION static Real merge_unordered(Real a, Real b) { return a + b; }

  POOLFOLD_FUNCTION void conclude(const ExactWindows& /*windows*/, Index input, Real total) const {
    this->template store_results<1>(input, {total});
  }

 private:
  // What one window gives to the element at a tap, times `factor`.
  POOLFOLD_FUNCTION Real gradient(Index output, Counts<Real> counts, Index tap, Real own,
                                  Real factor) const {
    const auto fetched = this->template fetch<1>(output, 0);
    const Real dy = fetched.dy[0];
    const auto saved = Base::window_in(fetched, 0);
    const Op& op = this->op_;
    const auto total = op.collect(typename Base::Total{}, op.message(dy, saved, counts),
                                  static_cast<simd::Int<Real>>(tap), own);
    Real fast = 0;
    if constexpr (Op::reads_input && Op::is_separable) {
      fast = op.finish(total, own, factor);
    } else {
      fast = op.finish(total, own) * factor;
    }
    if constexpr (Op::has_careful_path) {
      // Without its weight, a gradient may overflow although it fits.
      const bool is_marked = Op::coefficients == 0 ? ops::is_extreme_weight(counts.real)
                                                   : ops::is_marked(saved.coefficients[0]);
      if (op.is_unusual(dy, saved, counts) || !simd::is_finite(fast)) {
        return static_cast<Real>(ops::careful_gradient(dy, factor, [&](double times) {
          return is_marked ? this->careful_slope(output, own, times)
                           : this->plain_slope(saved, counts, own, times);
        }));
      }
    }
    return fast;
  }

  SourceLists lists_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cuda
