#pragma once

#include <array>
#include <cstddef>

#include "poolfold/window/axis.hpp"

namespace poolfold::inline POOLFOLD_TARGET {

inline constexpr std::size_t spatial_axes = 3;
using PerSpatialAxis = std::array<Index, spatial_axes>;

/// A call as kernels see it. Whatever the rank, layout and storage order, memory is
/// [outer][axes...][inner], and one (outer, inner) pair is one feature map.
struct Geometry {
  Index outer = 1;
  std::array<Axis, spatial_axes> axes{};  ///< Slowest in memory first.
  Index inner = 1;
  /// Column-major storage: the logically last axis is the slowest in memory.
  bool reversed = false;
  /// The batch size if samples alternate faster in memory than channels, else 1.
  Index interleaved_samples = 1;

  bool operator==(const Geometry&) const = default;

  Index maps() const { return outer * inner; }
  Index inputs() const { return maps() * product(&Axis::input); }
  Index outputs() const { return maps() * product(&Axis::output); }

  /// Which of `axes` is the nth in logical order.
  std::size_t logical(std::size_t n) const { return reversed ? spatial_axes - 1 - n : n; }

  /// Weights that flatten a position in logical, row-major order. `&Axis::size` numbers the taps
  /// of a window, and ties go to the lowest number.
  PerSpatialAxis logical_strides(Index Axis::*length) const {
    PerSpatialAxis strides{};
    Index stride = 1;
    for (std::size_t n = spatial_axes; n-- > 0; stride *= axes[logical(n)].*length) {
      strides[logical(n)] = stride;
    }
    return strides;
  }

  PerSpatialAxis memory_strides(Index Axis::*length) const {
    return {axes[1].*length * (axes[2].*length) * inner, axes[2].*length * inner, inner};
  }

  /// Multiplies a field or method of the axes. As a double it cannot overflow.
  template <class Result = Index, class Member>
  Result product(Member member) const {
    Result result = 1;
    for (const Axis& axis : axes) {
      if constexpr (std::is_member_function_pointer_v<Member>) {
        result *= static_cast<Result>((axis.*member)());
      } else {
        result *= static_cast<Result>(axis.*member);
      }
    }
    return result;
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET
