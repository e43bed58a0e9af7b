// Runs whole-window rules forward, in training.
#pragma once

#include "poolfold/cpu/draws.hpp"
#include "poolfold/cpu/selecting.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// The windows of one block, as a rule sees them.
template <class Reader>
struct BlockWindow {
  Reader& reader;

  /// Calls visit(element, tap number) in logical order. Where a lane's window has fewer elements
  /// than the others, `absent` stands in, though never for the first.
  template <class V, class Visit>
  POOLFOLD_INLINE void for_each(V absent, Visit visit) const {
    reader.for_each([&](std::size_t /*block*/, V element, simd::Int<V> tap, auto present)
                        POOLFOLD_LAMBDA { visit(simd::select(present, element, absent), tap); });
  }
};

template <class Rule, class T>
struct Choosing {
  using V = simd::Pack<T>;
  using Result = Candidate<V>;
  static constexpr std::size_t blocks_at_once = 1;

  Rule rule;
  const T* uniforms;

  template <class Reader>
  POOLFOLD_INLINE void visit(Reader& reader, Index target, Result* result) const {
    const V uniform = simd::load(uniforms + target, reader.lanes);
    Choice<V> choice = rule.choose(BlockWindow<Reader>{reader}, uniform);
    *result = {choice.value, simd::as<V>(choice.tap)};
  }
};

template <class T>
struct Elements {
  using State = simd::Pack<T>;

  const T* x;

  POOLFOLD_INLINE State read(Index offset, simd::Prefix<State> lanes) const {
    return simd::load(x + offset, lanes);
  }
};

template <WholeWindowRule Rule, class T>
void choose_in_windows(const Rule& rule, const Forward<T>& call) {
  const Geometry& geometry = call.geometry;
  const TapWriter taps = reserve_taps(*call.record, geometry);

  draw_into_output(call, DrawPer::output);

  if (geometry.product(&Axis::most_elements) <= most_listed_taps) {
    return sweep<Needs{.tap_numbers = true, .every_tap = true}>(
        call, Elements<T>{call.x}, Choosing<Rule, T>{rule, call.y},
        WinnerOutput<Rule, T>{rule, call.y, taps});
  }
  // A rule's running sums over so many elements need double.
  const int workers = call.threads.workers(geometry.outputs(), geometry.inputs());
  call.threads.run(workers, geometry.outputs(), [&](Index first, Index end, int /*worker*/) {
    for (Index output = first; output < end; ++output) {
      const Choice<double> choice =
          rule.choose(OneWindow<T>(geometry, call.x, output), double{call.y[output]});
      call.y[output] = static_cast<T>(choice.value);
      taps.set(output, choice.tap);
    }
  });
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
