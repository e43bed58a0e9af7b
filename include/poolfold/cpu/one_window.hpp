#pragma once

#include "poolfold/rules/concepts.hpp"
#include "poolfold/window/geometry.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// The window of one output, read element by element as double. For the rare windows that packs
/// cannot serve.
template <class T>
class OneWindow {
 public:
  POOLFOLD_COLD OneWindow(const Geometry& geometry, const T* x, Index output)
      : geometry_(geometry), x_(x), origin_(output % geometry.inner) {
    Index rest = output / geometry.inner;
    for (std::size_t a = spatial_axes; a-- > 0; rest /= geometry.axes[a].output) {
      const Axis& axis = geometry.axes[a];
      taps_[a] = axis.elements(rest % axis.output);
      counts_.real *= static_cast<double>(taps_[a].count);
      counts_.padded *= static_cast<double>(axis.padded_count(rest % axis.output));
    }
    origin_ += rest * geometry.product(&Axis::input) * geometry.inner;
  }

  Counts<double> counts() const { return counts_; }

  /// Calls visit(offset in the input, place on each axis), in logical order.
  template <class Visit>
  void for_each_place(Visit visit) const {
    const PerSpatialAxis strides = geometry_.memory_strides(&Axis::input);
    const std::size_t slowest = geometry_.logical(0);
    const std::size_t fastest = geometry_.logical(2);
    PerSpatialAxis at{};
    for (at[slowest] = 0; at[slowest] < taps_[slowest].count; ++at[slowest]) {
      for (at[1] = 0; at[1] < taps_[1].count; ++at[1]) {
        for (at[fastest] = 0; at[fastest] < taps_[fastest].count; ++at[fastest]) {
          Index offset = origin_;
          for (std::size_t a = 0; a < spatial_axes; ++a) {
            offset += (taps_[a].first + at[a] * taps_[a].step) * strides[a];
          }
          visit(offset, at);
        }
      }
    }
  }

  /// Calls visit(element), as careful paths expect.
  template <class Visit>
  void for_each(Visit visit) const {
    for_each_place([&](Index offset, const PerSpatialAxis& /*at*/) { visit(double{x_[offset]}); });
  }

  /// Calls visit(element, tap number), as whole-window rules expect.
  template <class Visit>
  void for_each(double /*absent*/, Visit visit) const {
    const PerSpatialAxis strides = geometry_.logical_strides(&Axis::size);
    for_each_place([&](Index offset, const PerSpatialAxis& at) {
      std::int64_t number = 0;
      for (std::size_t a = 0; a < spatial_axes; ++a) {
        number += (taps_[a].first_number + at[a]) * strides[a];
      }
      visit(double{x_[offset]}, number);
    });
  }

 private:
  const Geometry& geometry_;
  const T* x_;
  Index origin_;
  std::array<Taps, spatial_axes> taps_;
  Counts<double> counts_{1, 1};
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
