#pragma once

#include "poolfold/cpu/kernels/blocks.hpp"
#include "poolfold/cpu/kernels/prefetcher.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Pools along one axis, at three merges a window however long the windows are. Each window is the
/// merge of two running folds that lead away from a pivot, so nothing is ever subtracted.
/// Source: van Herk (1992); Gil and Werman (1993).
template <class Source, std::size_t width>
struct ScanningReader : Blocks<Source, width> {
  using Base = Blocks<Source, width>;
  using typename Base::Int;
  using typename Base::State;
  using typename Base::States;
  using typename Base::V;

  static constexpr Walk walk = Walk::lines;

  POOLFOLD_INLINE ScanningReader(const Source& from, const Pattern& pattern)
      : Base(from, pattern),
        scan_(*pattern.scan),
        step_(scan_.step),
        number_step_(simd::splat<Int>(scan_.number_step)) {}

  /// Calls emit(target's offset along the axis, results, counts) for each window.
  template <class Reduction, class Emit>
  POOLFOLD_INLINE void scan(const Reduction& reduction, Prefetcher& ahead, Emit emit) {
    const ScanWindow* window = scan_.windows.begin();

    for (const Pivot& pivot : scan_.pivots) {
      if (ahead.active()) ahead.step_apart(Index{width} * (pivot.before + pivot.windows));
      // Entry j merges the elements from the jth to the pivot. No window starts past the last
      // entry, so larger j just overwrite it until its own turn comes.
      States up_to_pivot[tuning::most_scan_starts];
      States running;
      start_at(pivot.offset);
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { running[i] = State{}; });
      if (pivot.exists) [[likely]]
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { running[i] = element(reduction, i); });
      for (Index j = pivot.before;; --j) {
        States& entry = up_to_pivot[smaller(j, tuning::most_scan_starts - 1)];
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { entry[i] = running[i]; });
        if (j == 0) break;

        offset_ -= step_;
        number_ -= number_step_;
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          running[i] = reduction.merge(element(reduction, i), running[i]);
        });
      }

      const ScanWindow* const end = window + pivot.windows;
      start_at(pivot.offset);
      if (end[-1].passes_pivot) {
        move_on();
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { running[i] = element(reduction, i); });
      }
      for (; window != end; ++window) {
        States results;
        unroll<width>([&](std::size_t i)
                          POOLFOLD_LAMBDA { results[i] = up_to_pivot[window->start][i]; });
        if (window->passes_pivot) [[likely]] {
          for (std::int32_t left = window->ahead; left > 0; --left) {
            move_on();
            unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
              running[i] = reduction.merge(running[i], element(reduction, i));
            });
          }
          unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
            results[i] = reduction.merge(results[i], running[i]);
          });
        }
        unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
          results[i] = reduction.at_tap(results[i], simd::splat<Int>(window->pivot_number));
        });
        Counts<V> own = this->counts;
        if constexpr (!simd::is_bytes<V>)
          own = {own.real * simd::splat<V>(window->real),
                 own.padded * simd::splat<V>(window->padded)};
        emit(window->target, results, own);
      }
    }
  }

 private:
  POOLFOLD_INLINE void start_at(Index pivot) {
    offset_ = pivot;
    number_ = Int{};
  }
  POOLFOLD_INLINE void move_on() {
    offset_ += step_;
    number_ += number_step_;
  }
  template <class Reduction>
  POOLFOLD_INLINE State element(const Reduction& reduction, std::size_t block) const {
    return reduction.at_tap(this->read(block, offset_, this->lanes), number_);
  }

  const Scan& scan_;
  Index step_;
  Int number_step_;
  Index offset_ = 0;
  Int number_{};  // Counted from the pivot.
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
