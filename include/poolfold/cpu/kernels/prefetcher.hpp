#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "poolfold/cpu/plan/footprint.hpp"
#include "poolfold/simd/memory.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Fetches the next tile's part of some tensors, a little at each step of the work on this tile.
class Prefetcher {
 public:
  /// A null tensor is left out.
  template <class T>
  void add(const T* tensor, Index origin, const Footprint& footprint) {
    if (tensor == nullptr || footprint.starts.empty()) return;
    const auto address = reinterpret_cast<std::uintptr_t>(tensor + origin);
    streams_[count_++] = {&footprint,
                          address,
                          0,
                          address + static_cast<std::uintptr_t>(footprint.starts[0]),
                          footprint.chunks,
                          footprint.rate};
  }

  POOLFOLD_INLINE void step(Index blocks) {
    if (count_ > 0) fetch(blocks);
  }

 private:
  struct Stream {
    const Footprint* footprint;
    std::uintptr_t origin;
    std::size_t stretch;
    std::uintptr_t next;
    Index left;  // Chunks, in this stretch.
    Index rate;
  };

  POOLFOLD_INLINE void fetch(Index blocks) {
    for (Stream* stream = streams_.data(); stream != streams_.data() + count_; ++stream) {
      for (Index due = ((blocks * stream->rate - 1) >> Footprint::rate_bits) + 1; due > 0;) {
        if (stream->left == 0 && !start_stretch(*stream)) break;
        const Index chunks = (std::min)(due, stream->left);
        due -= chunks;
        stream->left -= chunks;
        std::uintptr_t chunk = stream->next;
        const std::uintptr_t end = stream->next +=
            static_cast<std::uintptr_t>(chunks * chunk_bytes);
        do {
          unroll<lines_per_chunk>([&](std::size_t line) POOLFOLD_LAMBDA {
            simd::prefetch(chunk + line * simd::cache_line_bytes);
          });
        } while ((chunk += chunk_bytes) != end);
      }
    }
  }

  POOLFOLD_INLINE static bool start_stretch(Stream& stream) {
    if (++stream.stretch >= stream.footprint->starts.size()) return false;
    stream.next =
        stream.origin + static_cast<std::uintptr_t>(stream.footprint->starts[stream.stretch]);
    stream.left = stream.footprint->chunks;
    return true;
  }

  std::array<Stream, 4> streams_;
  std::size_t count_ = 0;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
