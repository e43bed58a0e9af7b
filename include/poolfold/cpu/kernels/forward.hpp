#pragma once

// The Source, Reduction and Sink (see blocks.hpp and run_blocks.hpp) of any forward op.
#include "poolfold/cpu/kernels/operands.hpp"
#include "poolfold/cpu/kernels/saved_taps.hpp"
#include "poolfold/ops/families.hpp"
#include "poolfold/simd/storage.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Loads x, which holds T, into lanes of V, and makes each element's state.
template <class Op, class T, class Pack>
struct Terms {
  using V = Pack;
  static constexpr bool is_long = Op::cost == Cost::power;

  Terms(const Op& of, const Operands& operands)
      : op(of), x(static_cast<const T*>(operands.x)), end(static_cast<const T*>(operands.x_end)) {}

  POOLFOLD_INLINE auto read(Index offset, simd::Prefix<V> lanes) const {
    const V element = simd::load_as(x + offset, lanes, end);
    if constexpr (Op::chooses) {
      return element;
    } else {
      return term_of(op, element);
    }
  }

  Op op;
  const T* x;
  const T* end;
};

/// The windows of one block, as a whole-window rule sees them. What rules call is constexpr, or
/// nvcc would refuse the call from their device side.
template <class V, class Reader>
struct BlockWindow {
  using Value = V;

  Reader& reader;

  /// Calls visit(element, tap number) in logical order. Where a lane's window has fewer elements
  /// than the others, `absent` stands in, though never for the first.
  template <class Visit>
  POOLFOLD_INLINE constexpr void for_each(V absent, Visit visit) const {
    const auto visit_tap =
        [&](std::size_t /*block*/, V element, simd::Int<V> tap, auto present)
            POOLFOLD_LAMBDA { visit(simd::select(present, element, absent), tap); };
    if constexpr (requires { reader.for_each_in_order(visit_tap); }) {
      reader.for_each_in_order(visit_tap);
    } else {
      reader.for_each(visit_tap);
    }
  }
  /// How many calls that makes.
  POOLFOLD_INLINE constexpr Index size() const { return reader.size(); }
  /// Each lane's number of real elements.
  POOLFOLD_INLINE constexpr V count() const {
    V sum{};
    reader.for_each([&](std::size_t /*block*/, V /*element*/, auto /*tap*/, auto present)
                        POOLFOLD_LAMBDA { sum = simd::select(present, sum + 1, sum); });
    return sum;
  }
};

/// The Reduction of a whole-window rule. Any other forward op serves as its own Reduction.
template <class Op, class V>
struct Choosing {
  using Result = ops::Candidate<V>;
  static constexpr std::size_t blocks_at_once = 1;

  Op op;
  const Draws* draws;

  template <class Reader>
  POOLFOLD_INLINE void visit(Reader& reader, [[maybe_unused]] const Index* targets,
                             Result* result) const {
    V uniform{};
    if constexpr (Op::draws != Numbered::nothing) uniform = draws->uniform<V>(*targets);
    *result = op.choose(BlockWindow<V, Reader>{reader}, uniform);
  }
};

/// Finishes windows, and stores y and what backward needs.
template <class Op, class T, class V>
class Outputs {
  using Lane = simd::Scalar<V>;
  // A mask's counts are stored as Compute<T>. Lanes of another type pool integers, and read none.
  static constexpr bool in_reals = std::is_same_v<Lane, Compute<T>>;

 public:
  Outputs(const Op& op, Operands& operands)
      : op_(op),
        y_(static_cast<T*>(operands.y)),
        taps_(operands.saved),
        coefficients_(static_cast<Lane*>(operands.saved.coefficients)),
        coefficient_stride_(operands.saved.coefficient_stride),
        counts_(static_cast<const Lane*>(operands.counts)),
        uniform_(static_cast<const Lane*>(operands.uniform)),
        operands_(&operands) {}

  template <class State>
  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, State state,
                             Counts<V> counts) const {
    V uniform{};
    if constexpr (Op::draws == Numbered::feature_maps)
      uniform = simd::load(uniform_ + offset, lanes);
    const auto finish = [&](Counts<V> own) POOLFOLD_LAMBDA {
      return op_.finish(state, own, uniform, coefficients_ != nullptr);
    };
    // Under a mask, an empty window gives what one neutral element would.
    const auto present = [&]() POOLFOLD_LAMBDA {
      return Counts<V>{simd::at_least(simd::load(counts_ + offset, lanes), simd::splat<V>(1)),
                       counts.padded};
    };
    // A short `finish` is compiled apart for the unmasked case, whose counts are constant, so that
    // the compiler can hoist the work on them out of the loop.
    const bool is_masked = Op::has_neutral && Op::uses_counts && in_reals && counts_ != nullptr;
    if (Op::cost == Cost::power && is_masked) counts = present();
    ops::Pooled<V, Op::coefficients> pooled;
    if (Op::cost != Cost::power && is_masked) [[unlikely]] {
      pooled = finish(present());
    } else {
      pooled = finish(counts);
    }
    simd::store_as<Op::only_compares>(y_ + offset, pooled.y, lanes);
    if constexpr (Op::has_tap) {
      if (!Op::chooses || taps_.bytes != nullptr) taps_.store(offset, pooled.tap, lanes);
    }
    if (Op::coefficients > 0 && coefficients_ != nullptr) {
      unroll<Op::coefficients>([&](std::size_t f) POOLFOLD_LAMBDA {
        simd::store(coefficient(f, offset), pooled.coefficients[f], lanes);
      });
    }

    if constexpr (Op::has_careful_path) {
      const auto unsafe = op_.unsafe(state, pooled.y);
      if (simd::any(unsafe)) [[unlikely]]
        redo(*this, offset, lanes.count, unsafe);
    }
  }

 private:
  POOLFOLD_INLINE Lane* coefficient(std::size_t f, Index offset) const {
    return coefficients_ + static_cast<Index>(f) * coefficient_stride_ + offset;
  }

  template <class Mask>
  POOLFOLD_COLD static void redo(Outputs self, Index offset, int lanes, Mask unsafe) {
    for (int lane = 0; lane < lanes; ++lane) {
      if (!simd::lane(unsafe, lane)) continue;
      T* const y = self.y_ + offset + lane;
      if (self.operands_->redo != nullptr) {
        simd::store_as(y, (*self.operands_->redo)(offset + lane), simd::Prefix<double>(1));
      } else {
        std::memset(static_cast<void*>(y), 0xFF, sizeof(T));  // A NaN in every floating type.
        self.operands_->alarm = true;
      }
      if (self.coefficients_ != nullptr)
        *self.coefficient(0, offset + lane) = ops::careful_mark<Lane>();
    }
  }

  Op op_;
  T* y_;
  SavedTaps taps_;
  Lane* coefficients_;
  Index coefficient_stride_;
  const Lane* counts_;
  const Lane* uniform_;
  Operands* operands_;
};

/// The Sink of a mean of bytes, which were summed in lanes of 16 bits.
template <class Op, class T, class V>
class MeansOfWords {
  using Real = simd::Pack<float>;

 public:
  MeansOfWords(const Op& op, Operands& operands) : op_(op), y_(static_cast<T*>(operands.y)) {}

  /// What the rule makes of a sum of 1, in the even lanes and in the odd ones.
  POOLFOLD_INLINE Array<Real, 2> prepare(Counts<V> counts) const {
    return simd::make_fields<Array<Real, 2>>([&](std::size_t odd) POOLFOLD_LAMBDA {
      const Counts<Real> own{simd::floats_of(counts.real, odd == 1),
                             simd::floats_of(counts.padded, odd == 1)};
      return op_.rule.finish(simd::splat<Real>(1), own);
    });
  }
  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, V sums,
                             Array<Real, 2> reciprocals) const {
    simd::store_as(y_ + offset, simd::divide_words(sums, reciprocals), lanes);
  }

 private:
  Op op_;
  T* y_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
