// Random numbers for the outputs, in memory order. Each is a function of the key and a logical
// position, so neither layout, SIMD width nor threads change it.
#pragma once

#include <algorithm>

#include "poolfold/cpu/call.hpp"
#include "poolfold/cpu/plan/pass.hpp"
#include "poolfold/simd/memory.hpp"
#include "poolfold/simd/random.hpp"
#include "poolfold/window/geometry.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

enum class DrawPer { output, feature_map };

/// An output's offset in memory as a number of mixed radix, fastest digit first. The digits times
/// their weights give its logical position.
struct Digits {
  static constexpr std::size_t most = spatial_axes + 3;

  std::array<Index, most> radix{};
  std::array<Index, most> weight{};
  std::size_t count = 0;

  Digits(const Geometry& geometry, DrawPer per) {
    const Index map = per == DrawPer::output ? geometry.product(&Axis::output) : 1;
    const Index samples = geometry.interleaved_samples;
    const PerSpatialAxis strides = geometry.logical_strides(&Axis::output);
    add(samples, geometry.maps() / samples * map);
    add(geometry.inner / samples, map);
    for (std::size_t a = spatial_axes; a-- > 0;) {
      add(geometry.axes[a].output, per == DrawPer::output ? strides[a] : 0);
    }
    add(geometry.outer, geometry.inner / samples * map);
  }

 private:
  void add(Index length, Index step) {
    if (length == 1) return;
    if (count > 0 && step == radix[count - 1] * weight[count - 1]) {
      radix[count - 1] *= length;
      return;
    }
    radix[count] = length;
    weight[count++] = step;
  }
};

/// Steps through logical positions one pack at a time, with carries instead of divisions.
template <class V>
class Odometer {
 public:
  using Word = simd::Like<std::uint32_t, V>;

  /// Good for this many outputs from `first` on. A longer digit wraps at most once in as many.
  static constexpr Index reach = Index{1} << 29;

  Odometer(const Digits& digits, Index first)
      : carries_((std::max)(digits.count, std::size_t{1}) - 1) {
    std::array<std::uint32_t, simd::most_lanes> positions{};
    std::array<Index, simd::most_lanes> rest{};
    std::iota(rest.begin(), rest.end(), first);
    Index rest_of_step = simd::lanes<V>;
    for (std::size_t d = 0; d < digits.count; ++d) {
      const Index radix = digits.radix[d];
      LaneTable room{};
      for (std::size_t lane = 0; lane < simd::lanes<V>; rest[lane++] /= radix) {
        positions[lane] += static_cast<std::uint32_t>(rest[lane] % radix * digits.weight[d]);
        room[lane] = static_cast<std::int32_t>((std::min)(radix - rest[lane] % radix, 2 * reach));
      }
      const Index next_weight = d < carries_ ? digits.weight[d + 1] : 0;
      wheels_[d] = {simd::load<Whole>(room.data()), static_cast<std::int32_t>(rest_of_step % radix),
                    static_cast<std::int32_t>((std::min)(radix, 2 * reach)),
                    static_cast<std::uint32_t>(next_weight - radix * digits.weight[d])};
      step_ += static_cast<std::uint32_t>(rest_of_step % radix * digits.weight[d]);
      rest_of_step /= radix;
    }
    position_ = simd::load<Word>(positions.data());
  }

  /// The positions of this pack's lanes, modulo 2^32.
  POOLFOLD_INLINE Word next() {
    const Word current = position_;
    position_ += step_;
    Whole carry{};
    unroll<Digits::most - 1>([&](std::size_t d) POOLFOLD_LAMBDA {
      if (d >= carries_) return;
      Wheel& wheel = wheels_[d];
      wheel.room -= wheel.step + carry;
      const auto wraps = wheel.room <= 0;
      wheel.room = simd::select(wraps, wheel.room + wheel.radix, wheel.room);
      position_ = simd::select(wraps, position_ + wheel.jump, position_);
      carry = simd::select(wraps, simd::splat<Whole>(1), Whole{});
    });
    return current;
  }

 private:
  using Whole = simd::Like<std::int32_t, V>;

  struct Wheel {
    Whole room;  // Steps left until the digit wraps.
    std::int32_t step;
    std::int32_t radix;
    std::uint32_t jump;  // What a wrap adds to the position.
  };

  std::size_t carries_;
  std::array<Wheel, Digits::most> wheels_{};
  Word position_{};
  std::uint32_t step_ = 0;
};

/// Fills y with numbers in [0, 1). Each output keeps its own until its result replaces it.
template <class T>
void draw_into_output(const Forward<T>& call, DrawPer per) {
  using V = simd::Pack<T>;
  constexpr Index lanes = simd::lanes<V>;
  const Digits digits(call.geometry, per);
  const Index outputs = call.geometry.outputs();
  const Index packs = ceil_divide(outputs, lanes);
  const int workers = call.threads.workers(packs, outputs);
  call.threads.run(workers, packs, [&](Index first, Index end, int /*worker*/) {
    const std::uint64_t key = call.key;
    T* const y = call.y;
    const Index last = (std::min)(end * lanes, outputs);
    for (Index offset = first * lanes; offset < last;) {
      Odometer<V> odometer(digits, offset);
      for (const Index stop = (std::min)(last, offset + Odometer<V>::reach); offset < stop;
           offset += lanes) {
        simd::store_first(y + offset, simd::uniform<V>(key, odometer.next()),
                          static_cast<int>((std::min)(lanes, stop - offset)));
      }
    }
  });
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
