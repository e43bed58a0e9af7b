#pragma once

#include "poolfold/core/callback.hpp"
#include "poolfold/core/saved_layout.hpp"
#include "poolfold/cpu/kernels/draws.hpp"
#include "poolfold/ops/op.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// What the kernels of a tile read and write. x and dx share their offsets, and so do y and the
/// saved arrays. A staged tensor is a copy of just this tile, and its pointer is moved back by the
/// tile's offset, so that the same offsets reach the copy.
struct Operands {
  const void* x = nullptr;
  const void* x_end = nullptr;  ///< All memory before this may be read.
  void* y = nullptr;            ///< Backward, dy.
  const void* y_end = nullptr;
  void* dx = nullptr;
  bool dx_is_wide = false;   ///< dx holds the type of the lanes, not that of the tensors.
  bool rectifies = false;    ///< dx is 0 where x is not positive.
  bool accumulates = false;  ///< The gradient is added to dx.
  SavedArrays saved{};
  const void* counts = nullptr;  ///< Of each window, if some elements are absent.
  bool has_weights = false;
  const void* uniform = nullptr;  ///< For each output, what its feature map has drawn.
  const Draws* draws = nullptr;
  /// Gives the output at an offset by the careful path. If null, a flagged output is left as NaN.
  const Callback<double(Index)>* redo = nullptr;
  bool alarm = false;  ///< Some window was left to a later careful pass.
};

/// What scratch holds for each source: its state, or backward its message. Only its type is used.
template <class V, class Op>
auto state_in_scratch([[maybe_unused]] const Op& op) {
  if constexpr (Op::is_backward) {
    return op.message(V{}, ops::SavedWindow<V, Op::coefficients>{}, Counts<V>{});
  } else if constexpr (Op::chooses) {
    return V{};
  } else {
    return op.term(V{});
  }
}

/// A state, rounded before it is merged. Fusing a product into the merge would change the last bit,
/// and the compiler would do that in some kernels only.
template <class State>
POOLFOLD_INLINE State unfused_fields(State state) {
  return simd::make_fields<State>(
      [&](std::size_t f) POOLFOLD_LAMBDA { return simd::unfused(simd::field(state, f)); });
}

template <class Op, class V>
POOLFOLD_INLINE auto term_of(const Op& op, V element) {
  // Maxima and plain sums multiply nothing, and their loads should fold into their merges.
  if constexpr (Op::has_tap || Op::may_overflow || !Op::uses_counts) {
    return op.term(element);
  } else {
    return unfused_fields(op.term(element));
  }
}

/// What a window sends. One that needs the careful path sends nothing, and sets `alarm`.
template <class Op, class V>
POOLFOLD_INLINE auto message_of(const Op& op, V dy, ops::SavedWindow<V, Op::coefficients> saved,
                                Counts<V> counts, [[maybe_unused]] bool has_weights,
                                [[maybe_unused]] bool& alarm) {
  auto message = op.message(dy, saved, counts);
  if constexpr (Op::has_careful_path) {
    if (Op::coefficients > 0 || has_weights) {
      const auto unusual = op.is_unusual(dy, saved, counts);
      if (simd::any(unusual)) [[unlikely]] {
        alarm = true;
        message = simd::select(unusual, op.template no_message<V>(), message);
      }
    }
  }
  if constexpr (Op::uses_counts || Op::coefficients > 0) return unfused_fields(message);
  return message;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
