#pragma once

// Adds each dy at its saved tap, for windows that overlap too much to gather from. For each slab of
// dx (see slabs.hpp), vector code first finds the winners' offsets, or places, and a tight scalar
// loop then adds at them.
#include <algorithm>
#include <numeric>

#include "poolfold/cpu/run/gate.hpp"
#include "poolfold/cpu/run/indices.hpp"
#include "poolfold/cpu/run/kernels.hpp"
#include "poolfold/cpu/run/slabs.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Gathering costs a few vector operations for each window over an element, and scattering a few
/// scalar ones for each output.
inline bool better_gathered(const Geometry& geometry, const SavedArrays& saved, int lanes,
                            bool has_shares) {
  // The two add in different orders, so the size of the batch must not decide.
  const bool narrow = 2 * geometry.inner <= lanes && !geometry.batch_inside;
  if (saved.wide_taps || (narrow && !simd::permutes_quickly)) return false;
  double windows = 1;
  double outputs_per_input = 1;
  for (const Axis& axis : geometry.axes) {
    if (!axis.numbers_evenly()) return false;
    const double density = static_cast<double>(axis.output) / static_cast<double>(axis.input);
    // The lanes of a narrow block all wait for the one with the most windows.
    windows *= narrow ? static_cast<double>(axis.most_windows())
                      : larger(1.0, density * static_cast<double>(axis.most_elements()));
    outputs_per_input *= density;
  }
  // A scatter first fills dx. That takes as long as a test if it has to write a mix's shares, or if
  // pixels are a few cache lines long.
  const bool is_long = geometry.batch_inside || geometry.inner >= Index{group_size} * lanes;
  const double clearing = has_shares || is_long ? 1 : 0;
  return windows <= smaller<double>(
                        most_listed_taps,
                        clearing + lanes * outputs_per_input * tuning::gathers_per_scatter(narrow));
}

/// Where each window of a slab starts, counted from the slab's first place, modulo 2^32.
class WindowStarts {
 public:
  explicit WindowStarts(std::uint32_t* table) : table_(table) {}

  /// In the order of the slab's outputs. Most slabs can reuse the previous slab's table.
  POOLFOLD_NOINLINE const std::uint32_t* of(const Slabs& slabs, const WinnerPlaces& places,
                                            const Slab& slab) {
    auto box = slabs.windows_of(slab);
    const auto origin = static_cast<std::size_t>(slab.places.first);
    const PerSpatialAxis corner{box[0].first, box[1].first, box[2].first};  // Named, for nvcc.
    const Signature signature{static_cast<Index>(places.start(corner) - origin),
                              slabs.uneven_bands() ? slab.windows.first : 0, slab.windows.count,
                              slab.outer.count, slab.inner.count};
    if (signature == std::exchange(signature_, signature)) return table_;

    std::uint32_t* next = table_;
    const Range row = std::exchange(box[2], {box[2].first, 1});
    const Axis& fastest = slabs.geometry().axes[2];
    for_each_window(slabs.geometry(), box, [&](Index /*pixel*/, const PerSpatialAxis& window) {
      const auto first = static_cast<std::uint32_t>(places.start(window) - origin);
      const Index length = row.count * slab.inner.count;
      // Every row is the first one, shifted.
      for (Index at = 0; at < length && next != table_; ++at)
        next[at] = table_[at] - table_[0] + first;
      for (Index k = 0; k < row.count && next == table_; ++k) {
        const Index along =
            (fastest.start(row.first + k) - fastest.start(row.first)) * slabs.strides()[2];
        std::iota(next + k * slab.inner.count, next + (k + 1) * slab.inner.count,
                  first + static_cast<std::uint32_t>(along));
      }
      next += length;
    });
    const Index per_map = next - table_;
    for (Index at = per_map; at < per_map * slab.outer.count; ++at)
      table_[at] = table_[at - per_map] + static_cast<std::uint32_t>(slabs.outer_step());
    return table_;
  }

 private:
  using Signature = Array<Index, 5>;

  std::uint32_t* table_;
  Signature signature_{};
};

/// A tap's offset from the start of its window: a step for each tap, and a jump for each row and
/// each plane of them.
template <class V>
class TapOffsets {
 public:
  using Word = simd::Like<std::uint32_t, V>;
  /// Float divides numbers below this exactly.
  static constexpr double most_taps = 1 << 22;

  TapOffsets(const Geometry& geometry, const PerSpatialAxis& strides) {
    Index period = 1;
    std::uint32_t reached = 0;
    for (std::size_t n = spatial_axes; n-- > 0;) {
      const std::size_t a = geometry.logical(n);
      const Axis& axis = geometry.axes[a];
      const std::uint32_t step =
          static_cast<std::uint32_t>(axis.dilation) * static_cast<std::uint32_t>(strides[a]);
      jumps_[n] = step - reached;
      inverses_[n] = 1 / static_cast<float>(period);
      period *= axis.size;
      reached = static_cast<std::uint32_t>(axis.size) * step;
    }
  }

  POOLFOLD_INLINE Word operator()(Word tap) const {
    using Whole = simd::Like<std::int32_t, V>;
    const auto middle = simd::convert<simd::Like<float, V>>(simd::as<Whole>(tap)) + 0.5F;
    const auto wraps = [&](std::size_t n) POOLFOLD_LAMBDA {
      return simd::as<Word>(simd::convert<Whole>(middle * inverses_[n])) * jumps_[n];
    };
    return tap * jumps_[2] + wraps(1) + wraps(0);
  }

 private:
  Array<std::uint32_t, spatial_axes> jumps_{};
  Array<float, spatial_axes> inverses_{};
};

/// Neighbouring windows often share a winner, and each addition would then wait for the last. So
/// the first 4 * `part` additions are split into four parts, which are interleaved.
template <class Total, class Real>
POOLFOLD_KERNEL void add_at_places(Total* totals, const std::uint32_t* places, const Real* amounts,
                                   Index count, Index part, Prefetcher& ahead) {
  constexpr Index between_prefetches = 16;
  for (Index first = 0; first < part; first += between_prefetches) {
    if (ahead.active()) ahead.step(4 * between_prefetches);
    for (Index at = first, end = smaller(part, first + between_prefetches); at < end; ++at) {
      unroll<4>([&](std::size_t n) POOLFOLD_LAMBDA {
        const Index own = at + static_cast<Index>(n) * part;
        totals[places[own]] += amounts[own];
      });
    }
  }
  for (Index at = 4 * part; at < count; ++at) totals[places[at]] += amounts[at];
}

template <class T>
class Scatter {
  using Real = Compute<T>;
  using V = simd::Pack<Real>;
  using Word = typename TapOffsets<V>::Word;

 public:
  POOLFOLD_COLD Scatter(const Call& call, const Kernels<Real>& kernels)
      : call_(call), kernels_(kernels) {}

  POOLFOLD_NOINLINE void run() {
    call_.report("scatter");
    Scratch& scratch = call_.scratch();
    const Scratch::Frame frame(scratch);
    const int workers =
        call_.threads().workers(slabs_.count(), geometry_.inputs() + geometry_.outputs());
    const Index outputs = round_up(slabs_.most_outputs() + simd::most_lanes, simd::most_lanes);
    const Index places = in_place_ ? 0 : round_up(slabs_.most_places(), simd::most_lanes);
    auto* const words = scratch.take<std::uint32_t>(2 * outputs * workers);
    auto* const reals = scratch.take<Real>((outputs + places) * workers);
    auto* const doubles = scratch.take<double>(in_double_ ? places * workers : 0);
    call_.threads().run(workers, slabs_.count(), [&](Index first, Index end, int worker) {
      Real* const own = reals + (outputs + places) * worker;
      Worker room{WindowStarts(words + 2 * outputs * worker), words + (2 * worker + 1) * outputs,
                  own, own + outputs, in_double_ ? doubles + places * worker : nullptr};
      for (Index index = first; index < end; ++index) run_slab(slabs_[index], room);
    });
  }

 private:
  struct Worker {
    WindowStarts starts;
    std::uint32_t* places;
    Real* amounts;
    Real* totals;
    double* long_totals;
  };

  void run_slab(const Slab& slab, Worker& room) const {
    const Index places = (slab.outer.count - 1) * slabs_.outer_step() + slab.places.count;
    Real* const totals =
        in_place_ ? static_cast<Real*>(problem_.dx->data) + slabs_.first_input(slab) : room.totals;
    if (in_double_) {
      std::fill_n(room.long_totals, places, 0.0);
    } else if (!in_place_ || !problem_.accumulates) {
      slabs_.for_each_run_of_inputs(slab, [&](Index place, Index /*offset*/, Index length) {
        std::fill_n(totals + place, length, Real{});
      });
    }
    const Range outputs = find_places(slab, room, places);

    // The additions are the long step, and leave memory idle, so they fetch what the next slab
    // needs.
    Array<Footprint, 3> next;
    Prefetcher ahead;
    if (prefetches_ && slab.inner.count == geometry_.inner && outputs.count > 0) {
      const auto fetch = [&](std::size_t n, const void* data, Index first, Index count,
                             Index bytes) {
        next[n] = Footprint::of_bytes(count * bytes, outputs.count);
        ahead.add(
            reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(first * bytes),
            next[n]);
      };
      fetch(0, problem_.dx->data, slabs_.first_input(slab) + places, places, sizeof(T));
      fetch(1, problem_.y->data, outputs.end(), outputs.count, sizeof(T));
      fetch(2, taps_.bytes, outputs.end(), outputs.count, taps_.bytes_each());
    }
    const Index part = part_of(slab, outputs.count);
    if (in_double_) {
      add_at_places(room.long_totals, room.places, room.amounts, outputs.count, part, ahead);
      for (Index place = 0; place < places; ++place)
        totals[place] = static_cast<Real>(room.long_totals[place]);
    } else {
      add_at_places(totals, room.places, room.amounts, outputs.count, part, ahead);
    }
    if (!in_place_)
      slabs_.for_each_run_of_inputs(slab, [&](Index place, Index offset, Index length) {
        writer_.write(offset, length, totals + place);
      });
  }

  // The order of the additions within a map must not depend on the batch. So small maps are never
  // cut into parts, and nor are maps that lie among other samples.
  Index part_of(const Slab& slab, Index outputs) const {
    if (slabs_.has_small_maps()) return slab.outer.count / 4 * (outputs / slab.outer.count);
    const Index part = geometry_.batch_inside ? 0 : outputs / 4;
    // If a part's length were a multiple of a large power of two, the four parts would write
    // addresses whole pages apart, which the processor mistakes for a dependence. A length of 21
    // modulo 64 spreads them over the channels.
    return part > 512 ? part - (part - 21) % 64 : part;
  }

  // Lists what each output of the slab adds, and where. One whose winner lies in another slab, or
  // that has none, adds 0 at place 0. Returns the first output and their number.
  POOLFOLD_KERNEL Range find_places(const Slab& slab, Worker& room, Index places) const {
    const std::uint32_t* const starts = is_huge_ ? nullptr : room.starts.of(slabs_, winners_, slab);
    const TapOffsets<V> offsets = offsets_;
    const SavedTaps taps = taps_;
    const auto no_tap = static_cast<std::uint32_t>(call_.saved.no_tap);
    const auto extent = static_cast<std::uint32_t>(places);
    std::uint32_t* const all_places = room.places;
    Real* const all_amounts = room.amounts;
    Range outputs;
    slabs_.for_each_run_of_outputs(slab, [&](Index first, Index length) POOLFOLD_LAMBDA {
      if (outputs.count == 0) outputs.first = first;
      const Index done = std::exchange(outputs.count, outputs.count + length);
      const Real* const amounts = amounts_of({first, length}, all_amounts + done);
      if (is_huge_)
        return find_places_one_by_one(slab, {first, length}, amounts, all_places + done,
                                      all_amounts + done, places);
      for (Index at = 0; at < length; at += simd::lanes<V>) {
        const auto tap = simd::convert<Word>(taps.load<V>(first + at));
        const Word place = simd::load<Word>(starts + done + at) + offsets(tap);
        const Word sends = simd::select(place < extent && tap != no_tap, ~Word{}, Word{});
        const V amount = simd::load_lanes_of(amounts + at, simd::lanes_from<V>(at, length));
        simd::store(all_places + done + at, place & sends);
        simd::store(all_amounts + done + at,
                    simd::select(simd::convert<simd::Bits<V>>(sends) != 0, amount, V{}));
      }
    });
    return outputs;
  }

  POOLFOLD_COLD void find_places_one_by_one(const Slab& slab, Range outputs, const Real* amounts,
                                            std::uint32_t* own_places, Real* own_amounts,
                                            Index places) const {
    const PerSpatialAxis lengths = geometry_.lengths(&Axis::output);
    for (Index at = 0; at < outputs.count; ++at) {
      const Index output = outputs.first + at;
      const Index pixel = output / geometry_.inner;
      const PerSpatialAxis window{pixel / lengths[2] / lengths[1] % lengths[0],
                                  pixel / lengths[2] % lengths[1], pixel % lengths[2]};
      const Index map =
          (pixel / lengths[2] / lengths[1] / lengths[0] - slab.outer.first) * slabs_.outer_step() +
          output % geometry_.inner - slab.inner.first;
      const Index place =
          taps_[output] == call_.saved.no_tap
              ? -1
              : winners_.place(winners_.start(window), taps_[output]) - slab.places.first + map;
      const bool sends = place >= 0 && place < places;
      own_places[at] = sends ? static_cast<std::uint32_t>(place) : 0;
      own_amounts[at] = sends ? amounts[at] : 0;
    }
  }

  // What each output sends to its winner: dy in place if that will do, or else a copy in `spare`.
  POOLFOLD_NOINLINE const Real* amounts_of(Range outputs, Real* spare) const {
    if constexpr (std::is_same_v<T, Real>) {
      if (kernels_.to_winners == nullptr) return dy_.view(outputs.first, outputs.count, spare);
    }
    for_each_piece(outputs.count, [&](Index done, Index count) {
      T stored[spare_elements];
      widen_run(dy_.view(outputs.first + done, count, stored), count, spare + done);
    });
    if (kernels_.to_winners != nullptr)
      kernels_.to_winners(kernels_.op, call_.saved, outputs, spare);
    return spare;
  }

  const Call& call_;
  const Kernels<Real>& kernels_;
  const Problem& problem_ = call_.problem;
  const Geometry& geometry_ = problem_.geometry;
  // One element may win all of its windows, and a long sum in float would lose digits.
  bool in_double_ = sizeof(Real) == 4 &&
                    geometry_.template product<double>(&Axis::most_windows) > most_listed_taps;
  // A place has 32 bits, so slabs of a larger map must leave out its other channels.
  bool in_place_ = std::is_same_v<T, Real> && !in_double_ && !call_.gates() &&
                   problem_.order.is_dense(*problem_.dx) &&
                   geometry_.inputs() / geometry_.outer <= INT32_MAX;
  bool is_huge_ = problem_.taps() >= TapOffsets<V>::most_taps ||
                  geometry_.inputs() / geometry_.outer > INT32_MAX;
  bool prefetches_ = geometry_.inputs() * Index{sizeof(T)} >
                         call_.settings.machine.last_cache / 4 &&
                     problem_.order.is_dense(*problem_.dx) && problem_.order.is_dense(*problem_.y);
  Slabs slabs_{geometry_, in_place_};
  WinnerPlaces winners_{geometry_, slabs_.strides()};
  TapOffsets<V> offsets_{geometry_, slabs_.strides()};
  SavedTaps taps_{call_.saved};
  Strided<T> dy_{*problem_.y, problem_.output, problem_.order};
  GradientWriter<T> writer_{call_};
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
