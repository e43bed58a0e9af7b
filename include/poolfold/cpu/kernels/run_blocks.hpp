// The inner loop. A reader and a Reduction (see blocks.hpp) give each block's result to a
//
//   Sink       void write(offset, prefix, result, counts)
#pragma once

#include "poolfold/cpu/kernels/blocks.hpp"
#include "poolfold/cpu/kernels/prefetcher.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

template <class Source, class Reduction>
struct ResultOf {
  using Type = StateOfSource<Source>;
};
template <class Source, Visiting Reduction>
struct ResultOf<Source, Reduction> {
  using Type = typename Reduction::Result;
};

/// A Sink that has `prepare` is given its result in place of the Counts.
template <class Sink, class V>
POOLFOLD_INLINE auto counts_for([[maybe_unused]] const Sink& sink, Counts<V> counts) {
  if constexpr (requires { sink.prepare(counts); }) {
    return sink.prepare(counts);
  } else {
    return counts;
  }
}

/// Calls process() for each block of a pattern's runs, with its offsets in `source` and `target`.
template <class Process>
POOLFOLD_INLINE void for_each_in_runs(const Pattern& pattern, Block origin, Prefetcher& ahead,
                                      Index& source, Index& target, Process process) {
  const Block step = pattern.step;
  const bool prefetches = ahead.active();
  for (const Run& run : pattern.runs) {
    Block start{origin.source + run.first.source, origin.target + run.first.target};
    Index repeats = run.repeats;
    do {
      if (prefetches) [[unlikely]]
        ahead.step(run.count * pattern.work);
      source = start.source;
      target = start.target;
      Index left = run.count;
      do {
        process();
        source += step.source;
        target += step.target;
      } while (--left != 0);
      start = {start.source + run.leap.source, start.target + run.leap.target};
    } while (--repeats != 0);
  }
}

template <class Reader, class Source, class Reduction, class Sink>
POOLFOLD_KERNEL void run_blocks(const Pattern& pattern, Block origin, Prefetcher& ahead,
                                const Source& shared_source, const Reduction& shared_reduction,
                                const Sink& shared_sink) {
  // The compiler knows that no store changes these copies.
  Source source = shared_source;
  Reduction reduction = shared_reduction;
  Sink sink = shared_sink;
  Reader reader(source, pattern);
  const bool streams = Reader::walk != Walk::lines && pattern.streams;

  [[maybe_unused]] auto pattern_counts = counts_for(sink, reader.counts);

  constexpr std::size_t width = Reader::width;
  using Result = typename ResultOf<Source, Reduction>::Type;
  Index targets[width];
  // Blocks past `count` are repeats. Writing them again does no harm, unless the sink adds.
  const auto write = [&](Index count, Index shift, auto lanes, Result(&results)[width], auto counts)
                         POOLFOLD_LAMBDA {
                           lanes.streams = streams;
                           if constexpr (Reader::walk == Walk::long_groups) {
                             // Writes are rare here, and a loop compiles faster.
                             Result all[width];
                             Index places[width];
                             unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
                               all[i] = results[i];
                               places[i] = targets[i];
                             });
                             for (Index i = 0; i < smaller(count, Index{width}); ++i) {
                               sink.write(places[i], lanes, all[i], counts);
                             }
                           } else {
                             unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
                               if (requires { Sink::adds; } && static_cast<Index>(i) >= count)
                                 return;
                               sink.write(targets[i] + shift, lanes, results[i], counts);
                             });
                           }
                         };
  const auto process = [&](Index count) POOLFOLD_LAMBDA {
    if constexpr (Reader::walk == Walk::lines) {
      reader.scan(reduction, ahead,
                  [&](Index shift, Result(&results)[width], auto counts) POOLFOLD_LAMBDA {
                    write(count, shift, reader.lanes, results, counts_for(sink, counts));
                  });
    } else {
      Result results[width];
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA { results[i] = Result{}; });
      auto lanes = reader.lanes;
      if constexpr (Visiting<Reduction>) {
        reduction.visit(reader, targets, results);
      } else if constexpr (Reader::walk == Walk::long_groups) {
        if (reader.fold(reduction, targets, results)) {
          count = 1;
          lanes = decltype(lanes)(int{width});
        }
      } else {
        reader.fold(reduction, results);
      }
      write(count, 0, lanes, results, pattern_counts);
    }
  };

  if constexpr (Reader::walk == Walk::runs) {
    for_each_in_runs(pattern, origin, ahead, reader.origins[0], targets[0],
                     [&]() POOLFOLD_LAMBDA { process(1); });
  } else {
    const Block* const end = pattern.blocks.begin() + pattern.count;
    // A spread window fills the widest group with copies of its block.
    const std::size_t step =
        Reader::walk == Walk::long_groups && pattern.loops.spread ? widest_group : width;
    for (const Block* blocks = pattern.blocks.begin(); blocks < end; blocks += step) {
      if (Reader::walk != Walk::lines && ahead.active()) {
        ahead.step_apart(Index{width} * pattern.work);
      }
      unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
        reader.origins[i] = origin.source + blocks[i].source;
        targets[i] = origin.target + blocks[i].target;
      });
      process(end - blocks);
    }
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
