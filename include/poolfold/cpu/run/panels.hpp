#pragma once

// Moves values between tensors and the panels of listed windows, and between pixels and the
// elements that are interpolated from them. It knows no rule.
#include "poolfold/cpu/kernels/lists.hpp"
#include "poolfold/cpu/run/addressing.hpp"
#include "poolfold/simd/transpose.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Reads or writes `count` neighbours in a tensor, from `offset` on.
template <class Real>
using RunMover = Callback<void(Index offset, Index count, Real* values)>;

/// Some feature maps of a tensor, from the one at `origin` on.
struct MapRange {
  const Maps& maps;
  Index origin;
  Index count;
};

enum class Towards { panel, tensor };

/// Between a pack of maps, each with its pixels side by side, and rows of a panel.
template <class Real>
POOLFOLD_KERNEL void transpose_maps(Towards towards, MapRange maps, Index pixels, Real* rows,
                                    Index pitch, RunMover<Real> move) {
  using V = simd::Pack<Real>;
  constexpr Index lanes = simd::lanes<V>;
  constexpr Index most = 256;
  const simd::Prefix<V> of_maps(static_cast<int>(maps.count));
  Real runs[lanes * most];
  Real square[lanes * lanes];
  for (Index first = 0; first < pixels; first += most, rows += most * pitch) {
    const Index count = smaller(most, pixels - first);
    const auto move_runs = [&]() POOLFOLD_LAMBDA {
      for (Index map = 0; map < maps.count; ++map)
        move(maps.origin + map * maps.maps.channel_step() + first, count, runs + map * most);
    };
    if (towards == Towards::panel) move_runs();
    for (Index at = 0; at < count; at += lanes) {
      const Index left = smaller(lanes, count - at);
      const bool is_whole = left == lanes && maps.count == lanes;
      Real* const own = rows + at * pitch;
      Real* const side = is_whole ? own : square;
      const Index side_pitch = is_whole ? pitch : lanes;
      for (Index n = 0; !is_whole && towards == Towards::tensor && n < left; ++n)
        simd::store(square + n * lanes, simd::load(own + n * pitch, of_maps));
      const bool packs = towards == Towards::panel;
      simd::transpose<V>(packs ? runs + at : side, packs ? most : side_pitch,
                         packs ? side : runs + at, packs ? side_pitch : most);
      for (Index n = 0; !is_whole && packs && n < left; ++n)
        simd::store(own + n * pitch, simd::load<V>(square + n * lanes), of_maps);
    }
    if (towards == Towards::tensor) move_runs();
  }
}

/// Between some pixels of a tensor's maps and the rows of a panel, from `rows` on.
template <class Real>
POOLFOLD_NOINLINE void transfer(Towards towards, MapRange range, Range pixels, Real* rows,
                                Index pitch, RunMover<Real> move) {
  constexpr Index lanes = simd::lanes<simd::Pack<Real>>;
  const Index pixel_step = range.maps.pixel_step();
  const Index map_step = range.count == 1 ? 1 : range.maps.channel_step();
  for (Index first = pixels.first, count = 0; first < pixels.end();
       first += count, rows += count * pitch) {
    count = range.maps.run_from(first, pixels.end() - first);
    const Index origin = range.origin + range.maps.offset_of(first);
    if (map_step == 1 && pixel_step == range.count && pitch == range.count) {
      move(origin, count * pitch, rows);
    } else if (pixel_step == 1 && count > 1 && lanes > 1) {
      for (Index map = 0; map < range.count; map += lanes) {
        transpose_maps(towards,
                       {range.maps, origin + map * map_step, smaller(lanes, range.count - map)},
                       count, rows + map, pitch, move);
      }
    } else {
      const Index together = map_step == 1 ? range.count : 1;
      for (Index pixel = 0; pixel < count; ++pixel) {
        for (Index map = 0; map < range.count; map += together)
          move(origin + pixel * pixel_step + map * map_step, together, rows + pixel * pitch + map);
      }
    }
  }
}

/// The rows of an element that comes a little later. They lie all over a map, where the processor
/// would not look.
template <class Real>
POOLFOLD_INLINE Array<const Real*, 4> rows_ahead(const Bilinear* between, Index element,
                                                 Index count, Panel<Real> pixels) {
  const auto& later = between[smaller(element + tuning::samples_ahead, count - 1)].pixels;
  return {pixels.at(later[0], 0), pixels.at(later[1], 0), pixels.at(later[2], 0),
          pixels.at(later[3], 0)};
}
template <class Real>
POOLFOLD_INLINE void fetch_rows(const Array<const Real*, 4>& rows, Index map) {
  if (map * Index{sizeof(Real)} % simd::cache_line_bytes != 0) return;
  unroll<4>([&](std::size_t n) POOLFOLD_LAMBDA {
    simd::prefetch(reinterpret_cast<std::uintptr_t>(rows[n] + map));
  });
}

/// Fills a row of `elements` for each Bilinear. A pixel of weight 0 is not read, since it may be
/// NaN.
template <class Real>
POOLFOLD_KERNEL void interpolate(const Bilinear* between, Index count, Panel<Real> pixels,
                                 Panel<Real> elements, Index maps, const Real* zeros) {
  using V = simd::Pack<Real>;
  for (Index element = 0; element < count; ++element) {
    const Real* rows[4];
    V weights[4];
    unroll<4>([&](std::size_t n) POOLFOLD_LAMBDA {
      const auto weight = static_cast<Real>(between[element].weights[n]);
      rows[n] = weight == 0 ? zeros : pixels.at(between[element].pixels[n], 0);
      weights[n] = simd::splat<V>(weight);
    });
    Real* const row = elements.at(element, 0);
    const auto ahead = rows_ahead(between, element, count, pixels);
    simd::for_each_pack<V>(maps, [&](Index map, simd::Prefix<V> lanes) POOLFOLD_LAMBDA {
      fetch_rows(ahead, map);
      const auto part = [&](std::size_t n) POOLFOLD_LAMBDA {
        return simd::unfused(weights[n] * simd::load_lanes_of(rows[n] + map, lanes));
      };
      simd::store(row + map, (part(0) + part(1)) + (part(2) + part(3)));
    });
  }
}

/// The gradient of that: adds each element's row to its pixels.
template <class Real>
POOLFOLD_KERNEL void spread_to_pixels(const Bilinear* between, Index count, Panel<Real> elements,
                                      Panel<Real> pixels, Index maps) {
  using V = simd::Pack<Real>;
  for (Index element = 0; element < count; ++element) {
    const Real* const from = elements.at(element, 0);
    const auto ahead = rows_ahead(between, element, count, pixels);
    for (std::size_t n = 0; n < 4; ++n) {
      const auto weight = static_cast<Real>(between[element].weights[n]);
      if (weight == 0) continue;
      Real* const to = pixels.at(between[element].pixels[n], 0);
      simd::for_each_pack<V>(maps, [&](Index map, simd::Prefix<V> lanes) POOLFOLD_LAMBDA {
        simd::prefetch(reinterpret_cast<std::uintptr_t>(ahead[n] + map));
        simd::store(to + map,
                    simd::load_lanes_of(to + map, lanes) +
                        simd::unfused(weight * simd::load<V>(from + map)),
                    lanes);
      });
    }
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
