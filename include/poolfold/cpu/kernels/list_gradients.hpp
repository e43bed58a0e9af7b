#pragma once

// The gradient of listed windows. No element knows its windows, so each window adds to the totals
// of its elements.
#include "poolfold/cpu/kernels/lists.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

template <class Op, class Real>
struct BackwardLists {
  using V = simd::Pack<Real>;
  using Lanes = simd::Prefix<V>;
  using Message = decltype(state_in_scratch<V>(std::declval<Op>()));
  using Total = typename Op::template Total<V>;
  static constexpr std::size_t fields = simd::Fields<Message>::count;

  static void run(const void* erased, Panels<Real>& panels);
  /// Turns the totals of some pixels into their gradients, in the first field, weights included.
  static void finish(const void* erased, const Panels<Real>& panels, Range pixels);

 private:
  // Writes one window's message for each feature map to level 0 of the stack.
  POOLFOLD_KERNEL static void write_messages(const Op& op, Panels<Real>& panels, Index window,
                                             Range list) {
    const V padded = simd::splat<V>(list.count);
    for (Index map = 0; map < panels.maps; map += simd::lanes<V>) {
      const Lanes lanes = simd::lanes_from<V>(map, panels.maps);
      ops::SavedWindow<V, Op::coefficients> saved{};
      if constexpr (Op::has_tap)
        saved.tap = simd::as<simd::Int<V>>(simd::load_lanes_of(panels.taps.at(window, map), lanes));
      if constexpr (Op::coefficients > 0)
        saved.coefficients =
            panels.coefficients.template load<Array<V, Op::coefficients>>(window, map, lanes);
      const Counts<V> counts{
          Op::uses_counts ? simd::load_lanes_of(panels.counts.at(window, map), lanes) : padded,
          padded};
      const V dy = simd::load_lanes_of(panels.y.at(window, map), lanes);
      panels.stack.store(0, map,
                         message_of(op, dy, saved, counts, panels.has_weights, panels.alarm),
                         Lanes(simd::lanes<V>));
    }
  }

  // A listed window numbers its taps in the order of its list, so a winner can be looked up.
  static void send_to_winners(const Panels<Real>& panels, Range list) {
    const Real* const amounts = panels.stack.at(0, 0);
    const Real* const taps = panels.stack.at(0, 0, 1);
    const Element* const elements = panels.lists.elements + list.first;
    const Panel<Real> totals = panels.totals;
    for (Index map = 0, maps = panels.maps; map < maps; ++map) {
      const auto tap = simd::as<simd::Bits<Real>>(taps[map]);
      if (tap < static_cast<std::size_t>(list.count))
        *totals.at(elements[tap].pixel, map) += amounts[map];
    }
  }

  POOLFOLD_KERNEL static void send_to_all(const Op& op, const Panels<Real>& panels, Range list) {
    const Panel<Real> totals = panels.totals;
    const Panel<Real> x = panels.x;
    const Panel<Real> messages = panels.stack;
    const Index maps = panels.maps;
    for (Index at = list.first; at < list.end(); ++at) {
      const Element element = panels.lists.elements[at];
      simd::for_each_pack<V>(maps, [&](Index map, Lanes lanes) POOLFOLD_LAMBDA {
        const V own = Op::reads_input && !Op::is_separable
                          ? simd::load_lanes_of(x.at(element.pixel, map), lanes)
                          : V{};
        const auto message = messages.template load<Message>(0, map, Lanes(simd::lanes<V>));
        const auto total = totals.template load<Total>(element.pixel, map, lanes);
        totals.store(element.pixel, map,
                     op.collect(total, message, simd::splat<simd::Int<V>>(element.tap), own),
                     lanes);
      });
    }
  }
};

template <class Op, class Real>
void BackwardLists<Op, Real>::run(const void* erased, Panels<Real>& panels) {
  const Op& op = *static_cast<const Op*>(erased);
  for (Index window = 0; window < panels.windows; ++window) {
    const Range list = panels.list_of(window);
    if (list.count == 0) continue;
    write_messages(op, panels, window, list);
    if (Op::has_tap && !Op::uses_counts && list.count > simd::lanes<V> / 2) {
      send_to_winners(panels, list);
    } else {
      send_to_all(op, panels, list);
    }
  }
}

template <class Op, class Real>
POOLFOLD_KERNEL void BackwardLists<Op, Real>::finish([[maybe_unused]] const void* erased,
                                                     [[maybe_unused]] const Panels<Real>& panels,
                                                     [[maybe_unused]] Range pixels) {
  if constexpr (Op::reads_input && Op::is_separable) {
    const Op op = *static_cast<const Op*>(erased);
    for (Index pixel = pixels.first; pixel < pixels.end(); ++pixel) {
      for (Index map = 0; map < panels.maps; map += simd::lanes<V>) {
        const Lanes lanes = simd::lanes_from<V>(map, panels.maps);
        const V x = simd::load_lanes_of(panels.x.at(pixel, map), lanes);
        const auto total = panels.totals.template load<Total>(pixel, map, lanes);
        panels.totals.store(pixel, map,
                            panels.has_weights
                                ? op.finish(total, x, panels.weight_of(pixel, map, lanes))
                                : op.finish(total, x),
                            lanes);
      }
    }
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
