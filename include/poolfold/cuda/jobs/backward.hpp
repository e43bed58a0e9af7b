#pragma once

#include "poolfold/cuda/jobs/careful.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cuda {

/// Runs a gradient op. Its sources are windows, and its results the elements of dx.
template <class Op, class T, class Elements = PlainElements<T>, class Dx = T>
class BackwardJob {
  static constexpr std::size_t coefficients = Op::coefficients;
  // The message is dy times a number that the counts decide, so one division serves all lanes.
  static constexpr bool scales_dy = Op::uses_counts && !Op::has_tap && coefficients == 0;

 public:
  using Scalar = T;
  using Real = Compute<T>;
  using SavedWindow = ops::SavedWindow<Real, coefficients>;
  using Message =
      decltype(std::declval<const Op&>().message(Real{}, SavedWindow{}, Counts<Real>{}));
  using Total = typename Op::template Total<Real>;
  using Source = Aligned<Message>;
  using Share = std::conditional_t<scales_dy, Real, Counts<Real>>;
  using Result = Real;

  static constexpr Direction direction = Direction::backward;
  static constexpr bool is_sparse = false;
  static constexpr bool is_rare = Op::is_rare;
  static constexpr bool counts_sources = Op::uses_counts;
  static constexpr bool reads_own = Op::reads_input;
  static constexpr bool has_tap = Op::has_tap;
  static constexpr bool walks = Op::is_separable;
  static constexpr bool chooses = false;
  // Without coefficients, only weights can make a window unusual.
  static constexpr bool has_cold_path = Op::has_careful_path && coefficients > 0;
  static constexpr bool redoes = has_cold_path;

  template <std::size_t n>
  struct Fetched {
    Packed<T, n> dy;
    /// Wide taps are fetched only one at a time, which spares the usual case their registers.
    Packed<std::uint8_t, n> taps;
    Array<Lanes<Real, n>, coefficients> saved;
  };

  template <class... Lists>
  BackwardJob(const Op& op, const Problem& problem, const Tensors<T, Dx>& tensors,
              const SavedArrays& saved, const Lists&... lists)
      : op_(op),
        elements_(problem, tensors, lists...),
        saved_(saved),
        gates_(problem.rectifies),
        accumulates_(problem.accumulates),
        dy_(tensors.dy),
        dx_(tensors.written),
        full_count_(problem.geometry.product<Real>(&Axis::size)),
        full_share_(share_for({full_count_, full_count_})) {
    for (const Axis& axis : problem.geometry.axes) {
      all_full_ =
          all_full_ && !axis.uneven() && axis.pad == 0 && axis.stop(axis.output - 1) <= axis.input;
    }
  }

  POOLFOLD_FUNCTION const T* x() const { return elements_.x; }

  bool tensors_aligned() const { return are_aligned(x(), dy_, dx_); }
  bool aligned() const { return tensors_aligned() && !(has_tap && saved_.wide_taps); }

  /// What a window's saved values take in registers, if they are fetched alone or side by side.
  static constexpr std::size_t saved_bytes(bool alone) {
    return coefficients * sizeof(Real) + (!has_tap ? 0 : alone ? 4 : 1);
  }

  template <std::size_t n, class Word>
  POOLFOLD_FUNCTION Fetched<n> fetch(Index origin, Word offset) const {
    if constexpr (has_tap && n == 1) {
      return fetch_with<1>(
          origin, offset,
          {{static_cast<Narrow>(saved_tap(saved_, origin + static_cast<Index>(offset)))}});
    } else {
      return fetch_short<n>(origin, offset);
    }
  }
  /// The same where tap numbers are known to be bytes.
  template <std::size_t n, class Word>
  POOLFOLD_FUNCTION Fetched<n> fetch_short(Index origin, Word offset) const {
    Packed<std::uint8_t, n> taps{};
    if constexpr (has_tap)
      taps = taps.at(static_cast<const std::uint8_t*>(saved_.taps) + origin + offset);
    return fetch_with<n>(origin, offset, taps);
  }

  template <std::size_t n>
  POOLFOLD_FUNCTION static Fetched<n> ready(const Fetched<n>& fetched) {
    return fetched;
  }

  POOLFOLD_FUNCTION Share share_for(Counts<Real> counts) const {
    if constexpr (scales_dy) {
      return op_.message(Real{1}, SavedWindow{}, counts);
    } else {
      return counts;
    }
  }

  Share whole_share() const { return full_share_; }
  /// Only windows that lack an element cost a division.
  template <class FindCounts>
  POOLFOLD_FUNCTION Share share(FindCounts find_counts) const {
    if (all_full_) return full_share_;
    const Counts<Real> counts = find_counts();
    return counts.real == full_count_ ? full_share_ : share_for(counts);
  }

  /// An unusual window sends NaN or infinity, which spoils the totals of just the elements that
  /// need more care.
  template <std::size_t n>
  POOLFOLD_FUNCTION Source source(const Fetched<n>& fetched, std::size_t lane, Share share) const {
    Real dy = fetched.dy[lane];
    if constexpr (scales_dy) {
      return {dy * share};
    } else {
      SavedWindow window = window_in(fetched, lane);
      if constexpr (has_cold_path && Op::is_separable) {
        // A mark or an overflow shows by itself.
        for (const Real coefficient : window.coefficients) {
          const bool is_tiny = simd::abs(dy * coefficient) < Limits<Real>::least_normal;
          const bool has_factors = std::fmin(simd::abs(coefficient), simd::abs(dy)) > 0;
          dy = is_tiny && has_factors ? Limits<Real>::not_a_number : dy;
        }
      } else if constexpr (has_cold_path) {
        // The op would skip a window that still has its mark.
        if (op_.is_unusual(dy, window, share))
          window.coefficients[0] = dy = Limits<Real>::not_a_number;
      }
      return {op_.message(dy, window, share)};
    }
  }
  /// Adding to -0, unlike adding to 0, changes nothing and so takes no instruction.
  POOLFOLD_FUNCTION Total term(const Source& source, Narrow number, Real own) const {
    return op_.collect(simd::make_fields<Total>([](std::size_t /*f*/) { return -Real{0}; }),
                       source.value, static_cast<simd::Int<Real>>(number), own);
  }
  POOLFOLD_FUNCTION static Total merge(Total a, Total b) { return simd::add_fields(a, b); }
  POOLFOLD_FUNCTION static Total merge_unordered(Total a, Total b) { return merge(a, b); }

  POOLFOLD_FUNCTION Real finish(Total total, Counts<Real> /*counts*/, Index /*input*/,
                                Real own) const {
    return op_.finish(total, own);
  }

  /// Applies any ReLU, and adds to dx if asked. A flagged result adds nothing until it is redone.
  template <std::size_t n>
  POOLFOLD_FUNCTION Narrow store_results(Index input, Lanes<Real, n> results) const {
    const Narrow flagged = flagged_lanes<BackwardJob>(results);
    if (gates_ || accumulates_) adjust(input, results);
    store<n>(dx_ + input, [&](std::size_t i) { return results[i]; });
    return flagged;
  }

  POOLFOLD_FUNCTION static bool is_flagged(Real result) { return !simd::is_finite(result); }
  POOLFOLD_FUNCTION static Real value_of(Real result) { return result; }

  /// Gathers an element's windows again, in double.
  POOLFOLD_FUNCTION void redo(Index input) const {
    const auto own = static_cast<Real>(x()[input]);
    if (gates_ && own <= 0) return;
    double total = 0;
    POOLFOLD_ROLLED
    for (Index n = 0, output = 0; (output = elements_.exact.nth_window(input, n)) >= 0; ++n) {
      const SavedWindow window = window_in(fetch<1>(output, 0), 0);
      const double slope =
          has_careful_slope<decltype(op_.rule), false> && ops::is_marked(window.coefficients[0])
              ? careful_slope(output, own)
              : plain_slope(window, {}, own);
      total += static_cast<Real>(dy_[output]) * slope;
    }
    if (accumulates_) total += static_cast<Real>(dx_[input]);
    dx_[input] = static_cast<T>(static_cast<Real>(total));
  }

 protected:
  template <std::size_t n>
  POOLFOLD_FUNCTION static SavedWindow window_in(const Fetched<n>& fetched, std::size_t lane) {
    SavedWindow window{static_cast<std::int32_t>(fetched.taps[lane]), {}};
    for_lanes<coefficients>(
        [&](std::size_t f) { window.coefficients[f] = fetched.saved[f][lane]; });
    return window;
  }

  /// The derivative of an output by an element, for a window that forward has flagged, times a
  /// factor.
  POOLFOLD_FUNCTION double careful_slope([[maybe_unused]] Index output, [[maybe_unused]] double own,
                                         [[maybe_unused]] double factor = 1) const {
    if constexpr (has_careful_slope<decltype(op_.rule),
                                    !std::same_as<Elements, PlainElements<T>>>) {
      using Slope = decltype(find_slope(op_.rule, elements_, output));
      const auto* const kept = static_cast<const Slope*>(saved_.further);
      return (kept != nullptr ? kept[output] : find_slope(op_.rule, elements_, output))(own,
                                                                                        factor);
    } else {
      return 0;
    }
  }
  /// The same for any other window.
  POOLFOLD_FUNCTION double plain_slope([[maybe_unused]] const SavedWindow& window,
                                       [[maybe_unused]] Counts<Real> counts,
                                       [[maybe_unused]] double own, double factor = 1) const {
    if constexpr (coefficients == 0) {
      return op_.rule.share(1.0, Counts<double>{counts.real, counts.padded}) * factor;
    } else {
      return ops::slope_times(op_.rule, own,
                              simd::make_fields<ops::CoefficientsOf<decltype(op_.rule), double>>(
                                  [&](std::size_t f) -> double { return window.coefficients[f]; }),
                              factor);
    }
  }

  Op op_;
  Elements elements_;
  SavedArrays saved_;
  bool gates_;  ///< The gradient is 0 where x is not above 0.

 private:
  template <std::size_t n, class Word>
  POOLFOLD_FUNCTION Fetched<n> fetch_with(Index origin, Word offset,
                                          Packed<std::uint8_t, n> taps) const {
    Fetched<n> fetched{Packed<T, n>::at(dy_ + origin + offset), taps, {}};
    for_lanes<coefficients>([&](std::size_t f) {
      fetched.saved[f] = load<n>(coefficient_array<Real>(saved_, f) + origin + offset);
    });
    return fetched;
  }

  template <std::size_t n>
  POOLFOLD_FUNCTION void adjust(Index input, Lanes<Real, n>& results) const {
    if (gates_) {
      const auto own = Packed<T, n>::at(x() + input);
      for_lanes<n>([&](std::size_t i) { results[i] = own[i] <= 0 ? 0 : results[i]; });
    }
    if (accumulates_) {
      const auto before = Packed<Dx, n>::at(dx_ + input);
      for_lanes<n>([&](std::size_t i) {
        results[i] = static_cast<Real>(before[i]) +
                     (has_cold_path && is_flagged(results[i]) ? 0 : results[i]);
      });
    }
  }

  bool accumulates_;
  const T* dy_;
  Dx* dx_;
  Real full_count_;
  Share full_share_;
  bool all_full_ = true;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cuda
