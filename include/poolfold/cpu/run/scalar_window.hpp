#pragma once

// One window, read element by element as double. It serves the rare windows that packs cannot, of
// any kind and in any tensor.
#include <algorithm>

#include "poolfold/cpu/run/addressing.hpp"
#include "poolfold/cpu/run/call.hpp"
#include "poolfold/ops/careful.hpp"
#include "poolfold/simd/storage.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Reads and writes single elements of a tensor, whose type only its maker knows.
struct Scalars {
  void* data = nullptr;
  Maps maps;
  double (*read)(const void* data, Index offset) = nullptr;
  void (*write)(void* data, Index offset, double value) = nullptr;

  template <class T>
  static Scalars of(const TensorRef& tensor, const Maps& maps) {
    return {tensor.data, maps,
            [](const void* from, Index offset) {
              return static_cast<double>(static_cast<const T*>(from)[offset]);
            },
            [](void* to, Index offset, double value) {
              simd::store_as(static_cast<T*>(to) + offset, value, simd::Prefix<double>(1));
            }};
  }

  double operator[](Index offset) const { return read(data, offset); }
};

/// x as rules see it: after any ReLU, and with its weights.
struct ScalarInput {
  const Problem& problem;
  Axes axes;
  Scalars x;
  Scalars weights;

  template <class T>
  POOLFOLD_COLD static ScalarInput of(const Call& call, const Axes& axes) {
    const Problem& problem = call.problem;
    ScalarInput input{
        problem, axes, Scalars::of<T>(*problem.x, input_maps(problem, *problem.x, axes)), {}};
    if (call.weights != nullptr)
      input.weights =
          Scalars::of<Compute<T>>(*call.weights, input_maps(problem, *call.weights, axes));
    return input;
  }
};

/// What rules call is constexpr, or nvcc would refuse the call from their device side.
class ScalarWindow {
 public:
  using Value = double;

  /// An element that is present. It has `between` if it is interpolated, and else its `pixel`.
  struct Item {
    double value;
    double weight;
    Element element;
    const Bilinear* between;
  };

  /// The window of an output pixel in the geometry or, if given, window number `output` of `lists`.
  POOLFOLD_COLD ScalarWindow(const ScalarInput& input, Index sample, Index channel, Index output,
                             const Lists* lists = nullptr)
      : input_(input),
        x_origin_(input.x.maps.origin(sample, channel)),
        weight_origin_(input.weights.maps.origin(sample, channel)) {
    if (lists != nullptr) {
      lists_ = *lists;
      listed_.first = output == 0 ? 0 : lists->ends[output - 1];
      listed_.count = lists->ends[output] - listed_.first;
      counts_.padded = static_cast<double>(listed_.count);
    }
    const Geometry& geometry = input.problem.geometry;
    for (std::size_t a = spatial_axes; lists == nullptr && a-- > 0;
         output /= geometry.axes[a].output) {
      const Axis& axis = geometry.axes[a];
      taps_[a] = axis.elements(output % axis.output);
      counts_.padded *= static_cast<double>(axis.padded_count(output % axis.output));
    }
    for_each_item([&](const Item& item) {
      if (size_++ == 0) first_tap_ = item.element.tap;
      counts_.real += item.weight;
    });
  }

  constexpr Index size() const { return size_; }
  constexpr double count() const { return static_cast<double>(size_); }
  Counts<double> counts() const { return counts_; }
  Index first_tap() const { return first_tap_; }

  /// Calls visit(element), as careful paths expect.
  template <class Visit>
  constexpr void for_each(Visit visit) const {
    for_each_item([&](const Item& item) { visit(item.value); });
  }
  template <class Visit>
  constexpr void for_each_weighted(Visit visit) const {
    for_each_item([&](const Item& item) { visit(item.value, item.weight); });
  }
  /// Calls visit(element, tap number), as whole-window rules expect.
  template <class Visit>
  constexpr void for_each(double /*absent*/, Visit visit) const {
    for_each_item([&](const Item& item) { visit(item.value, std::int64_t{item.element.tap}); });
  }

  /// Adds dy times each element's slope to the totals of its pixels.
  POOLFOLD_COLD void add_gradient(double dy, Callback<double(double, double)> slope, bool weighs,
                                  double* totals) const {
    for_each_item([&](const Item& item) {
      const double gradient = ops::careful_gradient(
          dy, weighs ? item.weight : 1, [&](double factor) { return slope(item.value, factor); });
      if (item.between == nullptr) totals[item.element.pixel] += gradient;
      for (std::size_t n = 0; item.between != nullptr && n < 4; ++n) {
        if (item.between->weights[n] != 0)
          totals[item.between->pixels[n]] += gradient * item.between->weights[n];
      }
    });
  }

 private:
  // In logical order.
  POOLFOLD_NOINLINE void for_each_item(Callback<void(const Item&)> visit) const {
    for (Index at = listed_.first; at < listed_.end(); ++at)
      visit_if_present(lists_.elements[at], visit);
    if (lists_.ends != nullptr) return;
    const Geometry& geometry = input_.problem.geometry;
    const PerSpatialAxis numbers =
        input_.problem.taps() < 0x1p62 ? geometry.logical_strides(&Axis::size) : PerSpatialAxis{};
    for (Index i = 0; i < taps_[geometry.logical(0)].count; ++i) {
      for (Index j = 0; j < taps_[1].count; ++j) {
        for (Index k = 0; k < taps_[geometry.logical(2)].count; ++k) {
          const PerSpatialAxis nth{geometry.reversed ? k : i, j, geometry.reversed ? i : k};
          Element element{0, 0};
          for (std::size_t a = 0; a < spatial_axes; ++a) {
            element.pixel =
                element.pixel * geometry.axes[a].input + taps_[a].first + nth[a] * taps_[a].step;
            element.tap += (taps_[a].first_number + nth[a]) * numbers[a];
          }
          visit_if_present(element, visit);
        }
      }
    }
  }

  void visit_if_present(Element element, Callback<void(const Item&)> visit) const {
    const auto value_at = [&](Index pixel) {
      const double value = input_.x[x_origin_ + input_.x.maps.offset_of(pixel)];
      return input_.problem.rectifies ? simd::at_least(value, 0.0) : value;
    };
    Item item{0, 1, element,
              input_.problem.listing.interpolated ? lists_.bilinear + element.pixel : nullptr};
    if (input_.weights.data != nullptr)
      item.weight = input_.weights[weight_origin_ + input_.weights.maps.offset_of(element.pixel)];
    if (item.weight == 0) return;
    if (item.between == nullptr) item.value = value_at(element.pixel);
    for (std::size_t n = 0; item.between != nullptr && n < 4; ++n) {
      if (item.between->weights[n] != 0)
        item.value += item.between->weights[n] * value_at(item.between->pixels[n]);
    }
    visit(item);
  }

  const ScalarInput& input_;
  Index x_origin_;
  Index weight_origin_;
  Array<Taps, spatial_axes> taps_{};
  Lists lists_{};
  Range listed_;
  Counts<double> counts_{0, 1};
  Index size_ = 0;
  Index first_tap_ = 0;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
