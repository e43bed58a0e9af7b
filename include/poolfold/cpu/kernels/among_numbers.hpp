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
  static constexpr bool is_after_nan = true;
};

/// Whether a NaN on either side of a merge raises the flag. It does not under Valgrind, for one,
/// nor if a user's rule compares bits.
template <class V, class Op>
POOLFOLD_COLD bool signals_nan(const Op& op) {
  const auto signals = [&](bool nan_is_first) {
    const volatile simd::Scalar<simd::Int<V>> bits[]{nan_is_first ? -1 : 0, nan_is_first ? 0 : -1};
    const simd::FlagWatch<simd::Flag::invalid> watch;
    const auto term = [&](int n) {
      return op.term(simd::as<V>(simd::splat<simd::Int<V>>(bits[n])));
    };
    auto merged = op.merge(term(0), term(1));
    [[maybe_unused]] const volatile V kept = simd::field(merged, 0);
    return watch.is_raised();
  };
  return signals(true) && signals(false);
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
