#pragma once

#include <cfenv>

#include "poolfold/core/config.hpp"

#if defined(POOLFOLD_AVX512) || defined(POOLFOLD_AVX2) || defined(POOLFOLD_SSE2)
#define POOLFOLD_X86_FLAGS
#endif

namespace poolfold::inline POOLFOLD_TARGET::simd {

/// The floating-point exceptions that kernels rely on. IEEE 754 raises `invalid` when `<` or `>`
/// meets a NaN, and x86's maximum and minimum do the same.
enum class Flag { overflow, invalid };

/// Notices whether any arithmetic on this thread raises a flag during its life, at no cost to the
/// arithmetic. A flag that was set before is set again afterwards.
template <Flag flag>
class FlagWatch {
 public:
  /// One that is not `active` notices nothing.
  explicit FlagWatch(bool active = true) : active_(active), was_set_(active && is_set()) {
    if (was_set_) set(false);
  }
  FlagWatch(const FlagWatch&) = delete;
  FlagWatch& operator=(const FlagWatch&) = delete;
  ~FlagWatch() {
    if (was_set_) set(true);
  }

  /// The arithmetic must lie in a function that is not inlined, or the compiler may move it past
  /// this.
  bool is_raised() const { return active_ && is_set(); }

 private:
#if defined(POOLFOLD_X86_FLAGS)
  // The standard functions also handle the x87 unit, which takes as long as a small call.
  static constexpr unsigned bit = flag == Flag::overflow ? _MM_EXCEPT_OVERFLOW : _MM_EXCEPT_INVALID;
  static bool is_set() { return (_mm_getcsr() & bit) != 0; }
  static void set(bool on) { _mm_setcsr(on ? _mm_getcsr() | bit : _mm_getcsr() & ~bit); }
#elif defined(FE_OVERFLOW) && defined(FE_INVALID)
  static constexpr int bit = flag == Flag::overflow ? FE_OVERFLOW : FE_INVALID;
  static bool is_set() { return std::fetestexcept(bit) != 0; }
  static void set(bool on) { on ? std::feraiseexcept(bit) : std::feclearexcept(bit); }
#else
  // Without the flag, anything may have happened.
  static bool is_set() { return true; }
  static void set(bool /*on*/) {}
#endif

  bool active_;
  bool was_set_;
};

/// Whether comparisons of packs may be counted on to raise `invalid`. Elsewhere compilers are free
/// to pick instructions that do not.
#if defined(POOLFOLD_X86_FLAGS)
inline constexpr bool comparisons_signal = true;
#else
inline constexpr bool comparisons_signal = false;
#endif

}  // namespace poolfold::inline POOLFOLD_TARGET::simd

#undef POOLFOLD_X86_FLAGS
