// Sends dy to the saved taps, whichever rule chose them. With `sloped`, dy is first multiplied by
// the saved slopes. A number past the last tap sends nothing.
#pragma once

#include <algorithm>

#include "poolfold/cpu/selecting.hpp"
#include "poolfold/cpu/winner_places.hpp"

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
  POOLFOLD_INLINE static void visit(const Reader& reader, Index /*target*/, V* totals) {
    reader.for_each([&](std::size_t i, Candidate<V> parcel, simd::Int<V> tap,
                        auto /*present*/) POOLFOLD_LAMBDA {
      totals[i] = simd::select(tap_of(parcel) == tap, totals[i] + parcel[0], totals[i]);
    });
  }
};

/// Gathering costs a few vector operations for each window over an input, and scattering a few
/// scalar ones for each output.
inline bool better_gathered(const Geometry& geometry, TapReader taps, int lanes) {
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
void scatter(const Backward<T>& call, TapReader taps) {
  const Geometry& geometry = call.geometry;
  const WinnerPlaces places(geometry, geometry.memory_strides(&Axis::input));
  const T* dy = call.dy;
  const T* slopes = call.record.coefficients.template data<T>();
  const Index tap_count = geometry.product(&Axis::size);
  const Index input_pixels = geometry.product(&Axis::input);
  const Index inner = geometry.inner;
  const Index inputs = input_pixels * inner;
  const Index outputs = geometry.product(&Axis::output) * inner;

  // Neighbouring windows often share a winner, and each addition would wait for the last. So a task
  // takes turns among several maps: along `inner` if that is long, else along `outer`.
  constexpr Index most_outer_maps = 8;
  constexpr Index most_inner_maps = 256;
  const bool along_inner = inner >= most_outer_maps;
  const Index outer_maps = along_inner ? 1 : most_outer_maps;
  const Index slices = ceil_divide(inner, most_inner_maps);
  const Index tasks = ceil_divide(geometry.outer, outer_maps) * slices;
  const Index input_step = along_inner ? 1 : inputs;
  const Index output_step = along_inner ? 1 : outputs;

  const int workers = call.threads.workers(tasks, geometry.inputs() + geometry.outputs());
  call.threads.run(workers, tasks, [&](Index first, Index end, int /*worker*/) {
    for (Index task = first; task < end; ++task) {
      const Index outer = task / slices * outer_maps;
      const Index channel = task % slices * most_inner_maps;
      const Index outer_count = (std::min)(outer_maps, geometry.outer - outer);
      const Index inner_count = (std::min)(most_inner_maps, inner - channel);
      T* const dx = call.dx + outer * inputs + channel;
      if (slices == 1) std::fill_n(dx, outer_count * inputs, T{});
      for (Index pixel = 0; slices > 1 && pixel < input_pixels; ++pixel) {
        std::fill_n(dx + pixel * inner, inner_count, T{});
      }
      const auto send_all = [&](auto tap_of_output, auto place) POOLFOLD_LAMBDA {
        places.for_each_window([&](Index pixel, std::size_t start) POOLFOLD_LAMBDA {
          for (Index round = 0; round < (along_inner ? 1 : inner); ++round) {
            Index output = outer * outputs + pixel * inner + channel + round;
            T* map = dx + round;
            for (Index turns = along_inner ? inner_count : outer_count;;
                 output += output_step, map += input_step) {
              const Index tap = tap_of_output(output);
              if (tap < tap_count)
                map[place(start, tap)] += sloped ? dy[output] * slopes[output] : dy[output];
              if (--turns == 0) break;
            }
          }
        });
      };
      if (const std::size_t* table = places.table(); table != nullptr && !taps.wide) {
        send_all([bytes = taps.bytes](Index output) { return bytes[output]; },
                 [table](std::size_t start, Index tap) { return start + table[tap]; });
      } else {
        send_all([&](Index output) { return taps[output]; },
                 [&](std::size_t start, Index tap) { return places.place(start, tap); });
      }
    }
  });
}

template <bool sloped, class T>
void send_to_winners(const Backward<T>& call, TapReader taps) {
  using V = simd::Pack<T>;
  if (!better_gathered(call.geometry, taps, simd::lanes<V>)) return scatter<sloped>(call, taps);
  sweep<Needs{.backward = true, .tap_numbers = true, .every_tap = true, .small_readers = !sloped}>(
      call, Parcels<T, sloped>{call.dy, call.record.coefficients.template data<T>(), taps.bytes},
      Collecting<V>{}, StateArrays<V>{call.dx, 0});
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
