#pragma once

#include "poolfold/cpu/kernels/run_blocks.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Gives each source's state straight to the Sink. Only one that `uses_counts` gets any.
template <bool uses_counts, class Source, class Sink>
POOLFOLD_KERNEL void run_mapping(const Mapping& mapping, Block origin, Prefetcher& ahead,
                                 const Source& shared_source, const Sink& shared_sink) {
  using V = typename Source::V;
  // The compiler knows that no store changes these copies.
  Source source = shared_source;
  Sink sink = shared_sink;
  const Index longest = mapping.longest_run * simd::lanes<V>;
  for (const Stretch& line : mapping.lines) {
    for (const Stretch& stretch : mapping.stretches) {
      const Index from = origin.source + line.first.source + stretch.first.source;
      const Index to = origin.target + line.first.target + stretch.first.target;
      const Index length = stretch.length;
      const auto map = [&](Index at, simd::Prefix<V> lanes, auto counts) POOLFOLD_LAMBDA {
        sink.write(to + at, lanes, source.read(from + at, lanes), counts);
      };
      const bool is_listed = uses_counts && stretch.listed >= 0;
      Counts<V> counts{};
      if constexpr (uses_counts) {
        counts = {simd::splat<V>(is_listed ? line.real : line.real * stretch.real),
                  simd::splat<V>(is_listed ? line.padded : line.padded * stretch.padded)};
      }
      auto prepared = counts_for(sink, counts);
      Index at = 0;
      while (!is_listed && length - at >= simd::lanes<V>) {
        const Index packs = smaller(length - at, longest) / simd::lanes<V>;
        if (ahead.active()) ahead.step_apart(packs);
        for (Index left = packs; left > 0; --left, at += simd::lanes<V>)
          map(at, simd::Prefix<V>(simd::lanes<V>), prepared);
      }
      if (at < length && ahead.active()) ahead.step_apart(ceil_divide(length - at, simd::lanes<V>));
      for (; at < length; at += simd::lanes<V>) {
        if constexpr (uses_counts) {
          const auto listed = [&](const List<double>& all) POOLFOLD_LAMBDA {
            return simd::load_doubles<V>(all.begin() + stretch.listed + at);
          };
          if (is_listed) {
            prepared = counts_for(sink, Counts<V>{counts.real * listed(mapping.real),
                                                  counts.padded * listed(mapping.padded)});
          }
        }
        map(at, simd::lanes_from<V>(at, length), prepared);
      }
    }
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
