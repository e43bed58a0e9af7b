#pragma once

#include "poolfold/cpu/kernels/permuted.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Reads the commonest windows with everything that describes them in registers. Loads are what
/// limits such small windows, even loads of offsets. Where a block follows on from the last one,
/// the strips that they share are not read again.
template <FixedShape shape, class Source>
class FixedSizeReader : public Blocks<Source, 1> {
  static constexpr bool permuted = shape.is_permuted();
  static constexpr bool alternates = shape.vectors == FixedShape::alternate;
  static constexpr std::size_t loads = alternates ? 2 * (shape.taps - 1) : shape.vectors;
  // The vectors of a strip. The first also holds what the strip has been merged to.
  static constexpr std::size_t held = loads > 2 ? loads : 2;

 public:
  using Base = Blocks<Source, 1>;
  using typename Base::Int;
  using typename Base::State;
  using typename Base::States;
  using typename Base::V;

  static constexpr Walk walk = Walk::runs;

  POOLFOLD_INLINE FixedSizeReader(const Source& from, const Pattern& pattern)
      : Base(from, pattern), in_order_(pattern.fixed.in_order), advance_(pattern.fixed.advance) {
    unroll<shape.strips>([&](std::size_t strip) POOLFOLD_LAMBDA {
      strip_offsets_[strip] = pattern.fixed.strips[strip].offset;
      strip_numbers_[strip] = simd::splat<Int>(pattern.fixed.strips[strip].number);
      unroll<held>([&](std::size_t v) POOLFOLD_LAMBDA { strips_[strip][v] = State{}; });
    });
    if constexpr (permuted) {
      const RowLoad& load = pattern.columns->loads[0];
      low_ = simd::Prefix<V>(load.low_lanes);
      high_ = simd::Prefix<V>(load.high_lanes);
      unroll<shape.taps>([&](std::size_t tap) POOLFOLD_LAMBDA {
        from_[tap] = load_lanes<V>(load.permutations[tap]);
        numbers_[tap] = load_numbers<V>(load.permutations[tap].number);
      });
    } else {
      this->lanes =
          simd::Prefix<V>(simd::lanes<V>);  // Known to the compiler, so nothing is masked.
      unroll<shape.taps>([&](std::size_t tap) POOLFOLD_LAMBDA {
        offsets_[tap] = pattern.fixed.taps[tap].offset;
        numbers_[tap] = simd::splat<Int>(pattern.fixed.taps[tap].number);
      });
    }
  }

  template <class Reduction>
  POOLFOLD_INLINE void fold(const Reduction& reduction, States& total) {
    // Merging the rows as whole vectors saves permutations, but meets the taps out of order.
    constexpr bool rows_first = shape.vectors > 0 && shape.strips > 1 && ByColumns<Reduction>;
    const auto refresh = [&](std::size_t strip) POOLFOLD_LAMBDA {
      load(strip, strips_[strip]);
      if constexpr (!rows_first)
        strips_[strip][0] = fold_strip<true>(reduction, strip, strips_[strip]);
    };
    constexpr std::size_t shared = shape.strips - shape.fresh;
    if (shared > 0 && this->origins[0] == next_origin_) [[likely]] {
      unroll<shared>([&](std::size_t strip) POOLFOLD_LAMBDA {
        unroll<held>([&](std::size_t v)
                         POOLFOLD_LAMBDA { strips_[strip][v] = strips_[strip + shape.fresh][v]; });
      });
    } else {
      unroll<shared>(refresh);
    }
    unroll<shape.fresh>([&](std::size_t strip) POOLFOLD_LAMBDA { refresh(shared + strip); });
    next_origin_ = this->origins[0] + advance_;

    if constexpr (rows_first) {
      State merged[held];
      unroll<held>([&](std::size_t v)
                       POOLFOLD_LAMBDA { merged[v] = fold_strips<true>(reduction, v); });
      total[0] = fold_strip<false>(reduction, 0, merged);
    } else if constexpr (Unnumbered<Reduction> || shape.strips == 1) {
      total[0] = fold_strips<true>(reduction, 0);
    } else {
      total[0] = in_order_ ? fold_strips<true>(reduction, 0) : fold_strips<false>(reduction, 0);
    }
    if constexpr (alternates) total[0] = shuffle_fields<simd::FromNearby<V>>(total[0], total[0]);
  }

  static constexpr Index size() { return shape.strips * shape.taps; }

  /// Calls visit(block, state, tap numbers, lanes that have the tap), strip by strip.
  template <class Visit>
  POOLFOLD_INLINE void for_each(Visit visit) {
    unroll<shape.strips>([&](std::size_t strip) POOLFOLD_LAMBDA {
      State vectors[held]{};
      load(strip, vectors);
      unroll<shape.taps>([&](std::size_t tap)
                             POOLFOLD_LAMBDA { visit_tap(strip, tap, vectors, visit); });
    });
  }

  /// The same, in the order of the tap numbers. In column-major storage that goes down the columns.
  template <class Visit>
  POOLFOLD_INLINE void for_each_in_order(Visit visit) {
    if constexpr (permuted && shape.strips > 1) {
      if (!in_order_) {
        State vectors[shape.strips][held]{};
        unroll<shape.strips>([&](std::size_t strip)
                                 POOLFOLD_LAMBDA { load(strip, vectors[strip]); });
        return unroll<size()>([&](std::size_t n) POOLFOLD_LAMBDA {
          visit_tap(n % shape.strips, n / shape.strips, vectors[n % shape.strips], visit);
        });
      }
    }
    for_each(visit);
  }

 private:
  POOLFOLD_INLINE State read(std::size_t strip, Index offset, simd::Prefix<V> wanted) {
    return Base::read(0, strip_offsets_[strip] + offset, wanted);
  }

  POOLFOLD_INLINE void load(std::size_t strip, State (&vectors)[held]) {
    unroll<loads>([&](std::size_t v) POOLFOLD_LAMBDA {
      const auto offset = static_cast<Index>(v % 2 * simd::lanes<V> + v / 2);
      vectors[v] = permuted ? read(strip, offset, v == 0 ? low_ : high_)
                            : read(strip, alternates ? offset : offsets_[v], this->lanes);
    });
  }

  POOLFOLD_INLINE State element(std::size_t strip, std::size_t tap, State (&vectors)[held]) {
    if constexpr (permuted) {
      return permute_fields<shape.vectors == 2>(vectors[0], vectors[1], from_[tap]);
    } else if constexpr (alternates) {
      // A third tap comes from the pair that starts one element later, so that nothing past the
      // last window is read.
      return tap == 0 ? shuffle_fields<simd::EveryOtherNearby<0, V>>(vectors[0], vectors[1])
                      : shuffle_fields<simd::EveryOtherNearby<1, V>>(vectors[2 * tap - 2],
                                                                     vectors[2 * tap - 1]);
    } else if constexpr (shape.vectors > 0) {
      return vectors[tap];
    } else {
      return read(strip, offsets_[tap], this->lanes);
    }
  }

  template <class Visit>
  POOLFOLD_INLINE void visit_tap(std::size_t strip, std::size_t tap, State (&vectors)[held],
                                 Visit& visit) {
    visit(0, element(strip, tap, vectors), strip_numbers_[strip] + numbers_[tap], present(tap));
  }

  POOLFOLD_INLINE auto present([[maybe_unused]] std::size_t tap) const {
    if constexpr (permuted) {
      return from_[tap] >= 0;
    } else {
      return true;
    }
  }

  // Without `in_order`, an earlier tap of this strip may have the higher number.
  template <bool in_order, class Reduction>
  POOLFOLD_INLINE State fold_strip(const Reduction& reduction, std::size_t strip,
                                   State (&vectors)[held]) {
    State total{};
    unroll<shape.taps>([&](std::size_t tap) POOLFOLD_LAMBDA {
      State next = reduction.at_tap(element(strip, tap, vectors), numbers_[tap]);
      if (tap > 0)
        next = in_order ? reduction.merge(total, next) : reduction.merge_unordered(total, next);
      total = simd::select(present(tap), next, total);
    });
    return total;
  }

  template <bool in_order, class Reduction>
  POOLFOLD_INLINE State fold_strips(const Reduction& reduction, std::size_t vector) const {
    State total{};
    unroll<shape.strips>([&](std::size_t strip) POOLFOLD_LAMBDA {
      State next = reduction.at_tap(strips_[strip][vector], strip_numbers_[strip]);
      total = strip == 0 ? next
              : in_order ? reduction.merge(total, next)
                         : reduction.merge_unordered(total, next);
    });
    return total;
  }

  bool in_order_;
  Index advance_;
  Index next_origin_ = -1;
  Index strip_offsets_[shape.strips];
  Int strip_numbers_[shape.strips];
  State strips_[shape.strips][held];
  Index offsets_[shape.taps];
  Int from_[shape.taps];
  Int numbers_[shape.taps];
  simd::Prefix<V> low_{0};
  simd::Prefix<V> high_{0};
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
