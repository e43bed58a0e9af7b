// The memory that a tile touches, for prefetching. A tile's blocks run pattern by pattern, an order
// that the processor's own prefetcher cannot follow, so kernels fetch the next tile as they go.
#pragma once

#include <vector>

#include "poolfold/cpu/plan/tiling.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Enough to hide the cost of the loop over chunks.
inline constexpr std::size_t lines_per_chunk = 4;

/// The offsets of chunks that cover a box of a tensor, in memory order.
POOLFOLD_COLD inline std::vector<Index> list_chunks(PerDimension box, const PerDimension& strides,
                                                    int scalar_bytes) {
  const Index chunk = Index{lines_per_chunk * simd::cache_line_bytes} / scalar_bytes;
  Index run = 1;
  Index runs = 1;
  for (std::size_t d = dimensions; d-- > 0;) {
    if (run == strides[d]) run *= std::exchange(box[d], 1);
    runs *= box[d];
  }
  std::vector<Index> chunks;
  // A larger box would push itself out of the cache, and its runs are long enough without help.
  constexpr Index most_chunks = 1024;
  if (runs * ceil_divide(run, chunk) > most_chunks) return chunks;
  for (Index index = 0; index < runs; ++index) {
    Index origin = 0;
    Index rest = index;
    for (std::size_t d = dimensions; d-- > 0; rest /= box[d]) origin += rest % box[d] * strides[d];
    for (Index at = 0; at < run; at += chunk) chunks.push_back(origin + at);
  }
  return chunks;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
