#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "poolfold/cpu/plan/footprint.hpp"
#include "poolfold/simd/memory.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Fetches the next tile's part of one tensor, a little at each step of the work on this tile.
template <class T>
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const T* origin, const std::vector<Index>& chunks, Index steps)
      : origin_(origin),
        next_(chunks.data()),
        end_(next_ + chunks.size()),
        per_step_(ceil_divide(std::ssize(chunks), steps)) {}

  POOLFOLD_INLINE void step() {
    for (Index left = per_step_; left > 0 && next_ != end_; --left) {
      const auto chunk = reinterpret_cast<std::uintptr_t>(origin_ + *next_++);
      unroll<lines_per_chunk>([&](std::size_t line) POOLFOLD_LAMBDA {
        simd::prefetch(chunk + line * simd::cache_line_bytes);
      });
    }
  }

 private:
  const T* origin_ = nullptr;
  const Index* next_ = nullptr;
  const Index* end_ = nullptr;
  Index per_step_ = 0;
};

template <class T>
struct Lookahead {
  Prefetcher<T> source;
  Prefetcher<T> target;

  POOLFOLD_INLINE void step() {
    source.step();
    target.step();
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
