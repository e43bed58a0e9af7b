#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "poolfold/cpu/plan/footprint.hpp"
#include "poolfold/simd/memory.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// One or two tensors of the same shape. The second may be null.
template <class T>
using Streams = std::array<const T*, 2>;

/// Fetches the next tile's part of some streams, a little at each step of the work on this tile.
template <class T>
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(Streams<T> streams, Index origin, const std::vector<Index>& chunks, Index steps)
      : first_(streams[0] + origin),
        second_(streams[1] != nullptr ? streams[1] + origin : nullptr),
        next_(chunks.data()),
        end_(next_ + chunks.size()),
        per_step_(ceil_divide(std::ssize(chunks), steps)) {}

  POOLFOLD_INLINE void step() {
    for (Index left = per_step_; left > 0 && next_ != end_; --left, ++next_) {
      fetch(first_ + *next_);
      if (second_ != nullptr) fetch(second_ + *next_);
    }
  }

 private:
  POOLFOLD_INLINE static void fetch(const T* chunk) {
    unroll<lines_per_chunk>([&](std::size_t line) POOLFOLD_LAMBDA {
      simd::prefetch(reinterpret_cast<std::uintptr_t>(chunk) + line * simd::cache_line_bytes);
    });
  }

  const T* first_ = nullptr;
  const T* second_ = nullptr;
  const Index* next_ = nullptr;
  const Index* end_ = nullptr;
  Index per_step_ = 0;
};

template <class T>
struct Lookahead {
  bool active = false;
  Prefetcher<T> sources;
  Prefetcher<T> targets;

  POOLFOLD_INLINE void step() {
    if (!active) return;
    sources.step();
    targets.step();
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
