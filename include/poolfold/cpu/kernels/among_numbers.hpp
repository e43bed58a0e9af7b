#pragma once

// A maximum that minds NaN takes three times the instructions of one that does not. So kernels
// first run an op's `among_numbers` form, and let the processor's `invalid` flag tell them whether
// its comparisons met a NaN. Only then is the work redone with the op itself.
#include "poolfold/core/tensor.hpp"
#include "poolfold/ops/op.hpp"
#include "poolfold/simd/flags.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

template <class Op>
concept HasQuickerForm = requires(const Op& op) {
  op.among_numbers();
};

/// An op that runs only after a NaN was met. Its kernels take one block at a time, which compiles
/// quickest.
template <class Op>
struct AfterNan : Op {
  static constexpr std::size_t blocks_at_once = 1;
};
template <class Op>
inline constexpr bool is_after_nan = false;
template <class Op>
inline constexpr bool is_after_nan<AfterNan<Op>> = true;

/// Whether a NaN on either side of either merge raises the flag. An emulator may not keep the flag,
/// and a user's rule may compare bits.
template <class V, class Op>
POOLFOLD_COLD bool signals_nan(const Op& op) {
  using Int = simd::Int<V>;
  for (int trial = 0; trial < 4; ++trial) {
    // All ones are a NaN. Being volatile keeps the merge within the watch.
    const volatile simd::Scalar<Int> bits[]{-(trial % 2), trial % 2 - 1};
    const simd::FlagWatch<simd::Flag::invalid> watch;
    const auto a = op.term(simd::as<V>(simd::splat<Int>(bits[0])));
    const auto b = op.term(simd::as<V>(simd::splat<Int>(bits[1])));
    auto merged = trial < 2 ? op.merge(a, b) : op.merge_unordered(a, b);
    [[maybe_unused]] const volatile V kept = simd::field(merged, 0);
    if (!watch.is_raised()) return false;
  }
  return true;
}

/// Calls run(form of the op), once or twice. A second run must overwrite all that the first wrote.
/// V is the type of the op's values, and T that of the tensor which they come from.
template <class V, class T, class Op, class Run>
POOLFOLD_INLINE void run_among_numbers(const Op& op, Run run) {
  if constexpr (HasQuickerForm<Op> && IntegerScalar<T>) {
    run(op.among_numbers());
  } else if constexpr (HasQuickerForm<Op> && simd::comparisons_signal) {
    static const bool is_safe = signals_nan<V>(op.among_numbers());
    if (is_safe) {
      const simd::FlagWatch<simd::Flag::invalid> watch;
      run(op.among_numbers());
      if (!watch.is_raised()) return;
    }
    run(AfterNan<Op>{op});
  } else {
    run(op);
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
