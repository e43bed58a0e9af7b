// A sweep reads every target's sources, reduces them and writes the result: pooling, or its
// gradient. It takes a Source and a Reduction (see kernels/blocks.hpp) and a
//
//   Sink       void write(offset, prefix, result, counts)
#pragma once

#include "poolfold/cpu/call.hpp"
#include "poolfold/cpu/kernels/direct.hpp"
#include "poolfold/cpu/kernels/nested.hpp"
#include "poolfold/cpu/kernels/picked.hpp"
#include "poolfold/cpu/kernels/prefetcher.hpp"
#include "poolfold/cpu/kernels/small.hpp"
#include "poolfold/cpu/plan/plan.hpp"
#include "poolfold/cpu/threads.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// States in memory, one array per field. Both a Source and a Sink.
template <class Stored>
struct StateArrays {
  using State = Stored;
  using V = typename simd::Fields<State>::Value;

  simd::Scalar<V>* first;
  Index field_stride;

  POOLFOLD_INLINE State read(Index offset, simd::Prefix<V> lanes) const {
    return simd::make_fields<State>(
        [&](std::size_t f) POOLFOLD_LAMBDA { return simd::load(at(offset, f), lanes); });
  }
  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, State state,
                             Counts<V> /*counts*/) const {
    unroll<simd::Fields<State>::count>([&](std::size_t f) POOLFOLD_LAMBDA {
      simd::store(at(offset, f), simd::field(state, f), lanes);
    });
  }
  POOLFOLD_INLINE simd::Scalar<V>* at(Index offset, std::size_t f) const {
    return first + offset + static_cast<Index>(f) * field_stride;
  }
};

/// The Reduction of a pass that only maps: each target has one tap.
struct OnlyTap : Unnumbered {
  template <class State>
  POOLFOLD_INLINE static State merge(State first, State /*second*/) {
    return first;
  }
  template <class State>
  POOLFOLD_INLINE static State merge_unordered(State first, State /*second*/) {
    return first;
  }
};

/// A Reduction that goes through the taps itself, in `visit(reader, target, results)`.
template <class Reduction>
concept Visiting = requires {
  typename Reduction::Result;
};

template <class Source, class Reduction>
struct ResultOf {
  using Type = typename Source::State;
};
template <class Source, Visiting Reduction>
struct ResultOf<Source, Reduction> {
  using Type = typename Reduction::Result;
};

/// How many blocks fit in the registers at once.
template <class Source, class Reduction>
consteval std::size_t blocks_at_once() {
  if constexpr (requires { Reduction::blocks_at_once; }) {
    return Reduction::blocks_at_once;
  } else {
    // A picked block holds two vectors of rows and a total.
    constexpr std::size_t registers = 3 * simd::Fields<typename Source::State>::count;
    return registers * group_size < simd::vector_registers ? group_size : group_size / 2;
  }
}

/// The kernel.
template <class Reader, class T, class Source, class Reduction, class Sink>
POOLFOLD_NOINLINE void run_blocks(const Pattern& pattern, Block origin, Lookahead<T>& ahead,
                                  const Source& shared_source, const Reduction& shared_reduction,
                                  const Sink& shared_sink) {
  // The compiler knows that no store changes these copies.
  Source source = shared_source;
  Reduction reduction = shared_reduction;
  Sink sink = shared_sink;
  constexpr std::size_t width = Reader::width;
  using Result = typename ResultOf<Source, Reduction>::Type;
  Reader reader(source, pattern);
  const Block* const end = pattern.blocks.data() + pattern.count;
  std::size_t done = 0;
  for (const Block* blocks = pattern.blocks.data(); blocks < end; blocks += width, done += width) {
    if (width == group_size || done % group_size == 0) ahead.step();
    Result results[width];
    Index targets[width];
    unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
      reader.origins[i] = origin.source + blocks[i].source;
      targets[i] = origin.target + blocks[i].target;
      results[i] = Result{};
    });
    if constexpr (Visiting<Reduction>) {
      reduction.visit(reader, targets[0], results);
    } else {
      reader.fold(reduction, results);
    }
    unroll<width>([&](std::size_t i) POOLFOLD_LAMBDA {
      // A repeated block is written twice, which only a sink that reads its target would notice.
      if (requires { Sink::reads_target; } && blocks + i >= end) return;
      sink.write(targets[i], reader.lanes, results[i], reader.counts);
    });
  }
}

/// The windows that have a reader of their own.
template <GridShape... shapes>
struct Small {
  template <bool may_pick, class T, class Source, class... Rest>
  static bool run(const Pattern& pattern, Block origin, Lookahead<T>& ahead, const Source& source,
                  const Rest&... rest) {
    [[maybe_unused]] const auto run_if_matching = [&]<GridShape shape>() {
      if constexpr (shape.vectors == 0 || (may_pick && simd::vector_bytes > 0)) {
        if (pattern.grid.shape != shape) return false;
        run_blocks<SmallReader<shape, Source>>(pattern, origin, ahead, source, rest...);
        return true;
      } else {
        return false;
      }
    };
    return (run_if_matching.template operator()<shapes>() || ...);
  }
};

using SmallForward = Small<GridShape{2, 2, 2, 0}, GridShape{3, 3, 3, 0}, GridShape{3, 3, 1, 0},
                           GridShape{2, 2, 2, 1}, GridShape{2, 2, 2, 2}, GridShape{3, 3, 2, 1},
                           GridShape{3, 3, 2, 2}, GridShape{3, 3, 1, 1}, GridShape{3, 3, 1, 2}>;
// With tap numbers, one block's merges form a long chain. Where picks lengthen it and
// blocks share little of it, four blocks at a time are quicker.
using SmallNumbered = Small<GridShape{2, 2, 2, 0}, GridShape{3, 3, 3, 0}, GridShape{3, 3, 1, 0},
                            GridShape{2, 2, 2, 2}, GridShape{3, 3, 1, 1}, GridShape{3, 3, 1, 2}>;
using SmallBackward = Small<GridShape{1, 1, 1, 0}, GridShape{1, 2, 1, 0}, GridShape{2, 2, 2, 0},
                            GridShape{3, 3, 1, 0}, GridShape{1, 1, 1, 1}, GridShape{1, 2, 1, 1},
                            GridShape{2, 2, 2, 1}, GridShape{3, 3, 1, 1}, GridShape{3, 3, 1, 2}>;
using SmallMap = Small<GridShape{1, 1, 1, 0}, GridShape{1, 1, 1, 1}>;

template <bool wanted, class Windows>
using SmallIf = std::conditional_t<wanted, Windows, Small<>>;

/// Runs a pass with the reader that its plan chose. `may_pick` and `may_nest` say which it can have
/// chosen, so that the other kernels are not compiled.
template <bool may_pick, bool may_nest, class Windows, class T, class Source, class Reduction,
          class Sink>
void run_pass(const Pass& pass, Block origin, Lookahead<T>& ahead, const Source& source,
              const Reduction& reduction, const Sink& sink) {
  constexpr std::size_t width = blocks_at_once<Source, Reduction>();
  for (const Pattern& pattern : pass.patterns) {
    if (Windows::template run<may_pick>(pattern, origin, ahead, source, reduction, sink)) continue;
    if (pass.reading == Reading::direct)
      run_blocks<DirectReader<Source, width>>(pattern, origin, ahead, source, reduction, sink);
    if constexpr (may_nest) {
      if (pass.reading == Reading::nested)
        run_blocks<NestedReader<Source, width>>(pattern, origin, ahead, source, reduction, sink);
    }
    if constexpr (may_pick && simd::vector_bytes > 0) {
      if (pass.reading != Reading::picked) continue;
      if (pattern.columns->two_vectors) {
        run_blocks<PickedReader<true, Source, width>>(pattern, origin, ahead, source, reduction,
                                                      sink);
      } else {
        run_blocks<PickedReader<false, Source, width>>(pattern, origin, ahead, source, reduction,
                                                       sink);
      }
    }
  }
}

/// Maps a source into scratch, where the mapping needs the windows' counts.
template <class Source, class State>
struct CountedMap {
  using V = typename simd::Fields<State>::Value;

  Source source;
  StateArrays<State> scratch;

  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, State state,
                             Counts<V> counts) const {
    scratch.write(offset, lanes, source.with_counts(state, counts), counts);
  }
};

template <Needs needs, class T, class Source, class Reduction, class Sink>
void run_tile(const Tile& tile, Lookahead<T> ahead, const Source& source,
              const Reduction& reduction, const Sink& sink,
              StateArrays<typename Source::State> written,
              StateArrays<typename Source::State> spare) {
  const std::vector<Pass>& passes = tile.program->passes;
  using Windows =
      SmallIf<needs.small_readers,
              std::conditional_t<needs.backward, SmallBackward,
                                 std::conditional_t<needs.tap_numbers && !needs.every_tap,
                                                    SmallNumbered, SmallForward>>>;
  using Maps = SmallIf<needs.small_readers && needs.premap != Premap::never, SmallMap>;
  if constexpr (needs.premap != Premap::always) {
    if (passes.size() == 1) {
      return run_pass<true, !needs.every_tap, Windows>(passes[0], {tile.source, tile.target}, ahead,
                                                       source, reduction, sink);
    }
  }
  if constexpr (!needs.every_tap) {
    if constexpr (needs.backward && needs.counts) {
      run_pass<true, false, Maps>(passes[0], {tile.source, 0}, ahead, source, OnlyTap{},
                                  CountedMap<Source, typename Source::State>{source, written});
    } else {
      run_pass<false, false, Maps>(passes[0], {tile.source, 0}, ahead, source, reduction, written);
    }
    for (std::size_t i = 1; i + 1 < passes.size(); ++i) {
      run_pass<false, false, Small<>>(passes[i], {0, 0}, ahead, written, reduction, spare);
      std::swap(written, spare);
    }
    run_pass<needs.premap != Premap::never, needs.premap == Premap::always,
             SmallIf<needs.premap != Premap::never, Windows>>(passes.back(), {0, tile.target},
                                                              ahead, written, reduction, sink);
  }
}

template <class T>
std::array<Streams<T>, 2> streams_of(const Forward<T>& call, const T* coefficients) {
  return {Streams<T>{call.x, nullptr}, Streams<T>{call.y, coefficients}};
}
template <class T>
std::array<Streams<T>, 2> streams_of(const Backward<T>& call, const T* coefficients) {
  return {Streams<T>{call.dy, coefficients},
          Streams<T>{call.dx, coefficients != nullptr ? call.x : nullptr}};
}

/// `coefficients` are only prefetched here, and backward so is x along with them.
template <Needs needs, template <class> class Call, class T, class Source, class Reduction,
          class Sink>
void sweep(const Call<T>& call, const Source& source, const Reduction& reduction, const Sink& sink,
           const std::type_identity_t<T>* coefficients = nullptr) {
  const std::array<Streams<T>, 2> streams = streams_of(call, coefficients);
  const Geometry& geometry = call.geometry;
  const Plan& plan = plan_for({needs, simd::lanes<simd::Pack<T>>, sizeof(T), geometry});
  const int workers = call.threads.workers(plan.tiles(), geometry.inputs() + geometry.outputs());

  const Index field = ceil_divide(plan.scratch_elements(), simd::most_lanes) * simd::most_lanes;
  const Index buffer = field * Index{simd::Fields<typename Source::State>::count};
  T* const buffers = buffer > 0 ? scratch().reserve<T>(2 * buffer * workers) : nullptr;
  call.threads.run(workers, plan.tiles(), [&](Index first, Index end, int worker) {
    T* const own = buffers + 2 * buffer * worker;
    Tile next = plan.tile(first);
    for (Index index = first; index < end; ++index) {
      const Tile tile = next;
      Lookahead<T> ahead;
      if (index + 1 < end) {
        next = plan.tile(index + 1);
        const Program& coming = *next.program;
        if (!coming.source_chunks.empty() || !coming.target_chunks.empty()) {
          ahead = {true,
                   {streams[0], next.source, coming.source_chunks, tile.program->groups},
                   {streams[1], next.target, coming.target_chunks, tile.program->groups}};
        }
      }
      run_tile<needs>(tile, ahead, source, reduction, sink, {own, field}, {own + buffer, field});
    }
  });
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
