#pragma once

#include <cstdint>
#include <random>
#include <type_traits>
#include <utility>

#include "poolfold/cpu/run.hpp"
#include "poolfold/operand.hpp"
#include "poolfold/saved.hpp"

namespace poolfold::inline POOLFOLD_TARGET {

template <class G>
concept RandomGenerator = std::uniform_random_bit_generator<std::remove_reference_t<G>>;

/// A rule over a window: an immutable value, safe to share between threads.
///
///     const pf::Pool pool{pf::Max{}, pf::Window<2>{.size = 3, .stride = 2, .pad = 1}};
///     auto y = pool(x);                       // inference
///     pf::Saved saved;
///     auto out = pool.forward(x, saved);      // training
///     auto dx = pool.backward(x, dy, saved);
///
/// Each call has a twin that writes into a tensor or map of the right shape, and allocates nothing
/// once warm. Bad arguments throw std::invalid_argument before anything is written.
template <class Rule, WindowKind Windows>
class Pool {
  using Traits = RuleTraits<Rule>;
  static_assert(Traits::is_rule, "a Pool takes a rule, such as Max{}, or a std::variant of rules");

  template <class X>
  using Of = Operand<std::remove_cvref_t<X>, Windows::rank>;
  template <class X>
  using Result = typename Of<X>::template Owner<typename Of<X>::Scalar>;

 public:
  Pool(Rule rule, const Windows& window, Layout layout = Layout::channels_first)
      : rule_(std::move(rule)), window_(window.resolved()), layout_(layout) {
    visit_rule(rule_, [](const auto& held) {
      if constexpr (requires { held.check(); }) held.check();
    });
  }

  const Rule& rule() const { return rule_; }
  const Windows& window() const { return window_; }
  Layout layout() const { return layout_; }

  /// A copy that runs on an Eigen::ThreadPoolDevice's threads, whose pool must outlive its calls.
  /// On an Eigen::DefaultDevice it stays on the caller's thread.
  template <class Device>
  Pool on(const Device& device) const {
    static_assert(
        std::is_same_v<Device, Eigen::DefaultDevice> || requires { device.getPool(); },
        "on() takes an Eigen::ThreadPoolDevice or an Eigen::DefaultDevice");
    Pool bound = *this;
    bound.threads_ = cpu::Threads::of(device);
    return bound;
  }

  /// Takes a tensor's `dimensions()`, or a std::array.
  template <class Dimensions>
  auto output_shape(const Dimensions& dimensions) const {
    constexpr int rank = rank_of<Dimensions>();
    require_rank<rank>();
    return dimensions_of<rank>(place(window_, Shape::of(dimensions, rank), layout_, false).output);
  }

  // Inference.

  template <class X>
  Result<X> operator()(const X& x) const {
    return with_new_output(x, [&](const auto& input, auto& y) { (*this)(input, y); });
  }
  template <class X, class Y>
  void operator()(const X& x, Y&& y) const {
    with_forward_call(x, y, [&](const Placement& /*placement*/, auto call) {
      if (call.geometry.maps() > 0) cpu::infer(rule_, call);
    });
  }

  // Training. A random rule takes one key from `generator`; other rules leave it untouched.

  template <class X, RandomGenerator... Generator>
  Result<X> forward(const X& x, Saved& saved, Generator&&... generator) const {
    return with_new_output(
        x, [&](const auto& input, auto& y) { forward(input, y, saved, generator...); });
  }
  template <class X, class Y, RandomGenerator... Generator>
  void forward(const X& x, Y&& y, Saved& saved, Generator&&... generator) const {
    static_assert(sizeof...(Generator) <= 1, "forward takes one generator");
    static_assert(sizeof...(Generator) > 0 || !Traits::is_random,
                  "this rule is random: train it with forward(x, saved, generator)");
    with_forward_call(x, y, [&](const Placement& placement, auto call) {
      cpu::check_training(rule_, call);
      visit_rule(rule_, [&]<class Held>(const Held& /*rule*/) {
        if constexpr (RuleTraits<Held>::is_random) {
          call.key = (0 + ... + std::uniform_int_distribution<std::uint64_t>{}(generator));
        }
      });
      call.record = &saved.record_;
      saved.origin_.reset();  // A failed allocation leaves it empty, not half written.
      if (call.geometry.maps() > 0) cpu::train(rule_, call);
      saved.origin_ = origin<X>(placement);
    });
  }

  // Gradients. They overwrite dx.

  template <class X, class Dy>
  Result<X> backward(const X& x, const Dy& dy, const Saved& saved) const {
    const auto& input = in_memory<Windows::rank>(x);
    Result<X> dx = make<X>(Of<X>::shape(input));
    backward(input, dy, saved, dx);
    return dx;
  }
  template <class X, class Dy, class Dx>
  void backward(const X& x, const Dy& dy, const Saved& saved, Dx&& dx) const {
    require_alike<X, Dy>();
    const auto& input = in_memory<Windows::rank>(x);
    run_backward(view("x", input), dy, saved, dx);
  }

  // The same without x, for rules that need only its shape.

  template <class Dy>
  Result<Dy> backward(const Dy& dy, const Saved& saved) const {
    Result<Dy> dx = make<Dy>(saved.input_shape(Of<Dy>::rank));
    backward(dy, saved, dx);
    return dx;
  }
  template <class Dy, class Dx>
  void backward(const Dy& dy, const Saved& saved, Dx&& dx) const {
    static_assert(!Traits::reads_input,
                  "this rule's gradient needs x: call backward(x, dy, saved)");
    run_backward({}, dy, saved, dx);
  }

  /// The winners, flat and row-major within their feature maps, shaped like the output.
  template <class X>
  auto indices(const X& x, const Saved& saved) const {
    static_assert(Traits::has_indices,
                  "only rules that pick one element, such as Max, have indices");
    visit_rule(rule_, []<class Held>(const Held& /*rule*/) {
      if constexpr (!RuleTraits<Held>::has_indices) {
        refuse("the rule ", Held::name, " has no indices");
      }
    });
    const Placement placement = place_over<X>(Of<X>::shape(in_memory<Windows::rank>(x)));
    const cpu::Record& record = saved.record_for(origin<X>(placement));
    auto winners = Of<X>::template make<std::int64_t>(placement.output);
    if (winners.size() > 0) {
      cpu::write_indices(placement.geometry, threads_, record, winners.data());
    }
    return winners;
  }

 private:
  template <int rank>
  static constexpr void require_rank() {
    static_assert(rank >= Windows::rank && rank <= Windows::rank + 2,
                  "a tensor has the window's axes and, at most, a channel and a batch axis");
  }

  template <class X, class Other>
  static constexpr void require_alike() {
    static_assert(std::is_same_v<typename Of<X>::Scalar, typename Of<Other>::Scalar>,
                  "the tensors of a call must have one scalar type");
    static_assert(Of<X>::rank == Of<Other>::rank, "the tensors of a call must have one rank");
    static_assert(Of<X>::column_major == Of<Other>::column_major || Of<X>::rank == 1,
                  "the tensors of a call must have one storage order");
  }

  template <class X>
  static Result<X> make(const Shape& shape) {
    return Of<X>::template make<typename Of<X>::Scalar>(shape);
  }

  template <class X>
  static View<const typename Of<X>::Scalar> view(const char* name, const X& x) {
    return {name, x.data(), Of<X>::shape(x)};
  }

  template <class Y>
  static View<typename Of<Y>::Scalar> output_view(const char* name, Y& y) {
    static_assert(is_contiguous<std::remove_const_t<Y>>,
                  "an output must be a tensor, matrix or array, or a map of one without strides");
    static_assert(!std::is_const_v<std::remove_pointer_t<decltype(y.data())>>,
                  "an output cannot be const");
    return {name, y.data(), Of<Y>::shape(y)};
  }

  template <class X>
  Placement place_over(const Shape& input) const {
    require_rank<Of<X>::rank>();
    using T = typename Of<X>::Scalar;
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                  "poolfold pools float and double");
    return place(window_, input, layout_, Of<X>::column_major);
  }

  template <class X>
  Saved::Origin origin(const Placement& placement) const {
    Saved::Origin call{{},
                       0,
                       sizeof(typename Of<X>::Scalar) == 4 ? "float" : "double",
                       Of<X>::column_major,
                       placement};
    visit_rule(rule_, [&](const auto& rule) {
      call.rule = rule.name;
      if constexpr (requires { rule.parameter(); }) call.parameter = rule.parameter();
    });
    return call;
  }

  template <class X, class Fill>
  Result<X> with_new_output(const X& x, Fill fill) const {
    const auto& input = in_memory<Windows::rank>(x);
    Result<X> y = make<X>(place_over<X>(Of<X>::shape(input)).output);
    fill(input, y);
    return y;
  }

  template <class X, class Y, class Run>
  void with_forward_call(const X& x, Y& y, Run run) const {
    require_alike<X, Y>();
    const auto& stored = in_memory<Windows::rank>(x);
    const auto input = view("x", stored);
    const auto output = output_view("y", y);
    const Placement placement = place_over<X>(input.shape);
    input.require_shape(placement.input);
    output.require_shape(placement.output);
    output.require_apart_from(input);
    run(placement, cpu::Forward<typename Of<X>::Scalar>{placement.geometry, threads_, input.data,
                                                        output.data});
  }

  template <class Dy, class Dx>
  void run_backward(const std::optional<View<const typename Of<Dy>::Scalar>>& x, const Dy& dy,
                    const Saved& saved, Dx& dx) const {
    require_alike<Dy, Dx>();
    const auto& stored = in_memory<Windows::rank>(dy);
    const auto upstream = view("dy", stored);
    const auto gradient = output_view("dx", dx);
    const Placement placement = place_over<Dy>(x ? x->shape : saved.input_shape(Of<Dy>::rank));
    const cpu::Record& record = saved.record_for(origin<Dy>(placement));
    upstream.require_shape(placement.output);
    gradient.require_shape(placement.input);
    gradient.require_apart_from(upstream);
    if (x) {
      x->require_shape(placement.input);
      gradient.require_apart_from(*x);
    }
    if (placement.geometry.maps() == 0) return;
    cpu::differentiate(rule_, cpu::Backward<typename Of<Dy>::Scalar>{
                                  placement.geometry, threads_, x ? x->data : nullptr,
                                  upstream.data, record, gradient.data});
  }

  Rule rule_;
  Windows window_;
  Layout layout_;
  cpu::Threads threads_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET
