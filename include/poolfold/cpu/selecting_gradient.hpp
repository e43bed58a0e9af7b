// Sends dy to the saved taps, whichever rule chose them. With `sloped`, dy is first multiplied by
// the saved slopes. A number past the last tap sends nothing.
#pragma once

#include "poolfold/cpu/scatter.hpp"
#include "poolfold/cpu/selecting.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

template <class T, bool sloped>
struct Parcels {
  using V = simd::Pack<T>;
  using State = Candidate<V>;

  const T* dy;
  const T* slopes;
  const std::uint8_t* taps;

  POOLFOLD_INLINE State read(Index offset, simd::Prefix<V> lanes) const {
    V amount = simd::load(dy + offset, lanes);
    if constexpr (sloped) amount *= simd::load(slopes + offset, lanes);
    return {amount, simd::as<V>(simd::load_bytes<V>(taps + offset))};
  }
};

/// Each input collects from the windows whose saved tap it is.
template <class V>
struct Collecting {
  using Result = V;

  template <class Reader>
  POOLFOLD_INLINE static void visit(Reader& reader, Index /*target*/, V* totals) {
    reader.for_each([&](std::size_t i, Candidate<V> parcel, simd::Int<V> tap,
                        auto /*present*/) POOLFOLD_LAMBDA {
      totals[i] = simd::select(tap_of(parcel) == tap, totals[i] + parcel[0], totals[i]);
    });
  }
};

/// Gathering costs a few vector operations for each window over an input, and scattering a few
/// scalar ones for each output.
inline bool better_gathered(const Geometry& geometry, TapReader taps, int lanes) {
  if (!simd::permutes_quickly && 2 * geometry.inner <= lanes) return false;
  double windows = 1;
  double outputs_per_input = 1;
  for (const Axis& axis : geometry.axes) {
    if (axis.uneven() && axis.output > axis.input) return false;  // See Axis::windows.
    windows *= static_cast<double>(axis.most_windows());
    outputs_per_input *= static_cast<double>(axis.output) / static_cast<double>(axis.input);
  }
  constexpr double gathered_windows_per_scattered_output = 2;
  return !taps.wide &&
         windows <= 1 + gathered_windows_per_scattered_output * lanes * outputs_per_input;
}

template <bool sloped, class T>
void send_to_winners(const Backward<T>& call, TapReader taps) {
  using V = simd::Pack<T>;
  if (!better_gathered(call.geometry, taps, simd::lanes<V>)) {
    return Scatter<T, sloped>(call, taps).run();
  }
  sweep<Needs{.backward = true, .tap_numbers = true, .every_tap = true, .small_readers = !sloped}>(
      call, Parcels<T, sloped>{call.dy, call.record.coefficients.template data<T>(), taps.bytes},
      Collecting<V>{}, StateArrays<V>{call.dx, 0});
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
