#pragma once

// The kernels of listed windows. Each lane is another feature map, so every lane has the same list,
// and is merged in the same order whatever its neighbours are.
#include <utility>

#include "poolfold/cpu/kernels/among_numbers.hpp"
#include "poolfold/cpu/kernels/operands.hpp"
#include "poolfold/cpu/tuning.hpp"
#include "poolfold/ops/families.hpp"
#include "poolfold/simd/memory.hpp"
#include "poolfold/window/listing.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// A value for each of some rows, which are pixels or windows, and each of some feature maps. The
/// maps of a row lie side by side.
template <class Real>
struct Panel {
  Real* data = nullptr;
  Index pitch = 0;
  Index first_row = 0;
  Index field_stride = 0;

  POOLFOLD_INLINE Real* at(Index row, Index map, std::size_t field = 0) const {
    return data + (row - first_row) * pitch + map + static_cast<Index>(field) * field_stride;
  }
  template <class State, class V>
  POOLFOLD_INLINE State load(Index row, Index map, simd::Prefix<V> lanes) const {
    return simd::make_fields<State>(
        [&](std::size_t f) POOLFOLD_LAMBDA { return simd::load_lanes_of(at(row, map, f), lanes); });
  }
  template <class State, class V>
  POOLFOLD_INLINE void store(Index row, Index map, State state, simd::Prefix<V> lanes) const {
    unroll<simd::Fields<State>::count>([&](std::size_t f) POOLFOLD_LAMBDA {
      simd::store(at(row, map, f), simd::field(state, f), lanes);
    });
  }
};

/// All that a list kernel reads and writes, for some windows of some feature maps.
template <class Real>
struct Panels {
  Index windows = 0;
  Index maps = 0;
  Lists lists{};
  const Real* padded =
      nullptr;  ///< Each window's padded count, unless that is the length of its list.

  // By pixel.
  Panel<Real> x;
  Panel<Real> weights;          ///< May be null.
  bool weights_by_map = false;  ///< Otherwise a pixel has one weight for all maps.
  bool rows_follow = false;     ///< Each listed pixel is the one after the last.
  bool has_weights = false;     ///< They may be other than 0 and 1.
  Panel<Real> totals;           ///< Backward.

  // By window. Taps are the bits of integers.
  Panel<Real> y;  ///< Backward, dy. Forward, the careful mark stands for a window to be redone.
  Panel<Real> taps;
  Panel<Real> counts;
  Panel<Real> coefficients;
  Panel<Real> uniform;
  std::int32_t no_tap = 0;
  bool saves = false;
  Real most_count = 0;  ///< A window with more elements needs double.

  Panel<Real> stack;  ///< Room for a state and a count in each level of a pairwise sum.
  bool marked = false;
  bool alarm = false;  ///< As in Operands.

  Range list_of(Index window) const {
    const Index first = window == 0 ? 0 : lists.ends[window - 1];
    return {first, lists.ends[window] - first};
  }

  template <class V>
  POOLFOLD_INLINE V weight_of(Index pixel, Index map, simd::Prefix<V> lanes) const {
    if (weights.data == nullptr) return simd::splat<V>(1);
    return weights_by_map ? simd::load_lanes_of(weights.at(pixel, map), lanes)
                          : simd::splat<V>(*weights.at(pixel, 0));
  }
};

/// The windows of a pack of maps, as a whole-window rule sees them.
template <class V>
class ListWindow {
 public:
  using Value = V;
  using Int = simd::Int<V>;

  POOLFOLD_INLINE ListWindow(const Panels<simd::Scalar<V>>& panels, Range list, Index map,
                             simd::Prefix<V> lanes)
      : panels_(panels),
        elements_(panels.lists.elements + list.first),
        size_(list.count),
        map_(map),
        lanes_(lanes) {
    const bool masked = panels.weights.data != nullptr;
    for (Index at = masked ? size_ : 1; at-- > 0;) {
      const auto present = panels.weight_of(elements_[at].pixel, map, lanes) != 0;
      first_ = simd::select(present, value(at), first_);
      first_tap_ = simd::select(present, simd::splat<Int>(elements_[at].tap), first_tap_);
      count_ = simd::select(present, count_ + 1, count_);
    }
    if (!masked) count_ = simd::splat<V>(size_);
  }

  /// Calls visit(element, tap number). Rules need a real first element, so each lane starts with
  /// its first present one, and gets `absent` when the list reaches that again.
  template <class Visit>
  POOLFOLD_INLINE constexpr void for_each(V absent, Visit visit) const {
    for (Index at = 0; at < size_; ++at) {
      V element = at == 0 ? first_ : value(at);
      const Int tap = at == 0 ? first_tap_ : simd::splat<Int>(elements_[at].tap);
      if (at > 0 && panels_.weights.data != nullptr) {
        element = simd::select(
            panels_.weight_of(elements_[at].pixel, map_, lanes_) != 0 && tap != first_tap_, element,
            absent);
      }
      visit(element, tap);
    }
  }
  POOLFOLD_INLINE constexpr Index size() const { return size_; }
  POOLFOLD_INLINE constexpr V count() const { return count_; }

 private:
  POOLFOLD_INLINE V value(Index at) const {
    return simd::load_lanes_of(panels_.x.at(elements_[at].pixel, map_), lanes_);
  }

  const Panels<simd::Scalar<V>>& panels_;
  const Element* elements_;
  Index size_;
  Index map_;
  simd::Prefix<V> lanes_;
  V first_{};
  Int first_tap_{};
  V count_{};
};

/// Pools windows. Each run of a list goes to a level of the stack, and levels of equal length are
/// merged, so that the error of a sum grows only with the logarithm of its length.
template <class Op, class Real>
struct ForwardLists {
  using V = simd::Pack<Real>;
  using Int = simd::Int<V>;
  using Lanes = simd::Prefix<V>;
  using State = decltype(state_in_scratch<V>(std::declval<Op>()));
  static constexpr std::size_t fields = Op::chooses ? 2 : simd::Fields<State>::count;

  static void run(const void* erased, Panels<Real>& panels);

 private:
  // Elements that are present in all maps. Those up to `last` may be fetched ahead.
  struct Present {
    const Element* first;
    const Element* end;
    const Element* last;
    const Real* weights;
    Index distance;
  };

  // Merges elements into a level's states of `packs` packs of maps, which they may be the first of.
  template <std::size_t packs, class Form>
  POOLFOLD_INLINE static void fold_packs(const Form& op, const Panels<Real>& panels,
                                         Present present, bool is_first, Index map, Lanes lanes,
                                         Index level) {
    const bool weighs = Op::takes_weights && panels.has_weights;
    const auto own = [&](std::size_t i)
                         POOLFOLD_LAMBDA { return map + static_cast<Index>(i) * simd::lanes<V>; };
    const Panel<Real> x = panels.x;
    const auto read = [&](const Element* element, State(&states)[packs]) POOLFOLD_LAMBDA {
      const Index later = element[smaller(present.last - element, present.distance)].pixel;
      unroll<(packs * sizeof(V) + 63) / 64>([&](std::size_t line) POOLFOLD_LAMBDA {
        simd::prefetch(reinterpret_cast<std::uintptr_t>(x.at(later, map)) + line * 64);
      });
      unroll<packs>([&](std::size_t i) POOLFOLD_LAMBDA {
        states[i] = op.at_tap(term_of(op, simd::load(x.at(element->pixel, own(i)), lanes)),
                              simd::splat<Int>(element->tap));
      });
      if constexpr (Op::takes_weights) {
        if (weighs)
          unroll<packs>([&](std::size_t i) POOLFOLD_LAMBDA {
            const V weight = simd::splat<V>(present.weights[element - present.first]);
            states[i] = unfused_fields(op.weigh(states[i], weight));
          });
      }
    };
    State totals[packs];
    if (is_first) {
      read(present.first, totals);
    } else {
      unroll<packs>([&](std::size_t i) POOLFOLD_LAMBDA {
        totals[i] = panels.stack.template load<State>(level, own(i), Lanes(simd::lanes<V>));
      });
    }
    for (const Element* element = present.first + (is_first ? 1 : 0); element != present.end;
         ++element) {
      State states[packs];
      read(element, states);
      unroll<packs>([&](std::size_t i)
                        POOLFOLD_LAMBDA { totals[i] = op.merge(totals[i], states[i]); });
    }
    unroll<packs>([&](std::size_t i) POOLFOLD_LAMBDA {
      panels.stack.store(level, own(i), totals[i], Lanes(simd::lanes<V>));
    });
  }

  // Where each map has its own weights.
  template <class Form>
  POOLFOLD_KERNEL static void fold_by_map(const Form& op, const Panels<Real>& panels, Range run,
                                          Index level) {
    for (Index map = 0; map < panels.maps; map += simd::lanes<V>) {
      const Lanes lanes = simd::lanes_from<V>(map, panels.maps);
      State total{};
      V count{};
      for (Index at = run.first; at < run.end(); ++at) {
        const Element element = panels.lists.elements[at];
        const V weight = simd::load_lanes_of(panels.weights.at(element.pixel, map), lanes);
        State state =
            op.at_tap(term_of(op, simd::load_lanes_of(panels.x.at(element.pixel, map), lanes)),
                      simd::splat<Int>(element.tap));
        if constexpr (Op::takes_weights) {
          if (panels.has_weights) state = unfused_fields(op.weigh(state, weight));
        }
        total = unless_empty(op, total, count, state, weight);
        count += weight;
      }
      panels.stack.store(level, map, total, lanes);
      simd::store(panels.stack.at(level, map, fields), count, lanes);
    }
  }

  template <class Form>
  POOLFOLD_INLINE static State unless_empty(const Form& op, State a, V a_count, State b,
                                            V b_count) {
    return simd::select(b_count == 0, a, simd::select(a_count == 0, b, op.merge(a, b)));
  }

  // Where an absent element is absent from all maps, and is neither read nor fetched.
  template <class Form>
  POOLFOLD_KERNEL static void fold_run(const Form& op, const Panels<Real>& panels, Range run,
                                       Index level) {
    constexpr bool is_slow = Op::has_long_merge || Op::cost == Cost::power;
    constexpr std::size_t packs = is_after_nan<Form> ? 1 : is_slow || fields > 2 ? 2 : group_size;
    const Index maps = panels.maps;
    const auto [at_once, distance] =
        tuning::sweep_of(maps * Index{sizeof(Real)}, panels.rows_follow);
    const Element* elements = panels.lists.elements + run.first;
    Index size = run.count;
    Index fetchable = panels.lists.ends[panels.windows - 1] - run.first;
    auto count = static_cast<Real>(size);
    Element kept[2 * tuning::run_length];
    Real weights[2 * tuning::run_length];
    if (panels.weights.data != nullptr) {  // Keeps the present elements of this run and the next.
      const Index listed = smaller(std::exchange(fetchable, 0), 2 * tuning::run_length);
      count = 0;
      for (Index at = 0; at < listed; ++at) {
        const Real weight = *panels.weights.at(elements[at].pixel, 0);
        kept[fetchable] = elements[at];
        weights[fetchable] = weight;
        fetchable += weight != 0 ? 1 : 0;
        if (at < run.count) size = fetchable, count += weight;
      }
      elements = kept;
    }
    for (Index first = 0; first < size; first += at_once) {
      const Present some{elements + first, elements + smaller(first + at_once, size),
                         elements + fetchable - 1, weights + first, distance};
      Index map = 0;
      for (; map + Index{packs} * simd::lanes<V> <= maps; map += Index{packs} * simd::lanes<V>)
        fold_packs<packs>(op, panels, some, first == 0, map, Lanes(simd::lanes<V>), level);
      for (; map < maps; map += simd::lanes<V>)
        fold_packs<1>(op, panels, some, first == 0, map, simd::lanes_from<V>(map, maps), level);
    }
    for (Index map = 0; map < maps; map += simd::lanes<V>)
      simd::store(panels.stack.at(level, map, fields), simd::splat<V>(count));
  }

  // Merges a level into the one below it.
  template <class Form>
  POOLFOLD_KERNEL static void merge_level(const Form& op, const Panels<Real>& panels, Index level) {
    const Panel<Real> stack = panels.stack;
    for (Index map = 0; map < panels.maps; map += simd::lanes<V>) {
      const Lanes all(simd::lanes<V>);
      const V low = simd::load<V>(stack.at(level - 1, map, fields));
      const V high = simd::load<V>(stack.at(level, map, fields));
      stack.store(level - 1, map,
                  unless_empty(op, stack.template load<State>(level - 1, map, all), low,
                               stack.template load<State>(level, map, all), high),
                  all);
      simd::store(stack.at(level - 1, map, fields), low + high);
    }
  }

  POOLFOLD_KERNEL static void choose(const Op& op, const Panels<Real>& panels, Index window,
                                     Range list) {
    for (Index map = 0; map < panels.maps; map += simd::lanes<V>) {
      const Lanes lanes = simd::lanes_from<V>(map, panels.maps);
      const ListWindow<V> elements(panels, list, map, lanes);
      const V uniform =
          Op::draws == Numbered::nothing ? V{} : simd::load<V>(panels.uniform.at(window, map));
      if (list.count <= Op::most_float_taps)
        panels.stack.store(0, map, op.choose(elements, uniform), lanes);
      simd::store(panels.stack.at(0, map, fields), elements.count(), lanes);
    }
  }

  // Panels by window, and the stack, have whole packs. Spare lanes count as empty.
  POOLFOLD_KERNEL static void finish(const Op& op, Panels<Real>& panels, Index window, Range list) {
    using Result = std::conditional_t<Op::chooses, ops::Candidate<V>, State>;
    const Lanes all(simd::lanes<V>);
    const V padded = simd::splat<V>(panels.padded != nullptr ? panels.padded[window]
                                                             : static_cast<Real>(list.count));

    for (Index map = 0; map < panels.maps; map += simd::lanes<V>) {
      const auto is_map =
          simd::iota<Int>() <
          simd::splat<Int>(list.count == 0 ? 0 : smaller(panels.maps - map, Index{64}));
      const V count = simd::select(is_map, simd::load<V>(panels.stack.at(0, map, fields)), V{});
      const auto empty = count == 0;
      const Result state =
          simd::select(empty, Result{}, panels.stack.template load<Result>(0, map, all));
      const V uniform =
          Op::draws == Numbered::feature_maps ? simd::load<V>(panels.uniform.at(window, map)) : V{};
      auto pooled =
          op.finish(state, Counts<V>{simd::select(empty, simd::splat<V>(1), count), padded},
                    uniform, panels.saves);
      V y = simd::select(empty, V{}, pooled.y);

      auto flagged = count > panels.most_count;
      if constexpr (Op::chooses)
        flagged = count > simd::splat<V>(list.count > Op::most_float_taps ? 0 : Limits<Real>::most);
      if constexpr (Op::has_careful_path)
        flagged = flagged || (op.unsafe(state, pooled.y) && !empty);
      if (Op::takes_weights && panels.has_weights)
        flagged = flagged || ops::is_extreme_weight(count);
      if (simd::any(flagged)) [[unlikely]] {
        panels.marked = true;
        y = simd::select(flagged, ops::careful_mark<V>(), y);
      }
      simd::store(panels.y.at(window, map), y);
      if (!panels.saves) continue;
      simd::store(panels.counts.at(window, map), count);
      if constexpr (Op::has_tap)
        simd::store(panels.taps.at(window, map),
                    simd::as<V>(simd::select(empty, simd::splat<Int>(panels.no_tap), pooled.tap)));
      unroll<Op::coefficients>([&](std::size_t f) POOLFOLD_LAMBDA {
        simd::store(panels.coefficients.at(window, map, f),
                    simd::select(empty, V{}, pooled.coefficients[f]));
      });
    }
  }
};

template <class Op, class Real>
void ForwardLists<Op, Real>::run(const void* erased, Panels<Real>& panels) {
  const Op& op = *static_cast<const Op*>(erased);
  run_among_numbers<V, Real>(op, [&](const auto& form) POOLFOLD_LAMBDA {
    for (Index window = 0; window < panels.windows; ++window) {
      const Range list = panels.list_of(window);
      if constexpr (Op::chooses) {
        if (list.count > 0) choose(op, panels, window, list);
      } else {
        for (Index at = list.first, runs = 1, levels = 0; at < list.end();
             at += tuning::run_length, ++runs) {
          const Range run{at, smaller(tuning::run_length, list.end() - at)};
          panels.weights_by_map ? fold_by_map(form, panels, run, levels++)
                                : fold_run(form, panels, run, levels++);
          // The levels are like the bits of a counter of runs. After the last run, all carry.
          for (Index carry = at + tuning::run_length < list.end() ? runs : 0;
               levels > 1 && carry % 2 == 0; carry /= 2)
            merge_level(form, panels, --levels);
        }
      }
      finish(op, panels, window, list);
    }
  });
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
