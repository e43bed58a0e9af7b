#pragma once

// Runs one tile's passes. The first reads a tensor, the last writes one, and between them the
// states lie in scratch.
#include <utility>

#include "poolfold/cpu/kernels/backward.hpp"
#include "poolfold/cpu/kernels/doubling.hpp"
#include "poolfold/cpu/kernels/forward.hpp"
#include "poolfold/cpu/kernels/mapping.hpp"
#include "poolfold/cpu/kernels/run_pass.hpp"
#include "poolfold/cpu/kernels/transpose.hpp"
#include "poolfold/cpu/plan/plan.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// States in memory, one array for each field. It is both a Source and a Sink, and each array has a
/// pack of room past its end.
template <class State>
struct StateArrays {
  using V = typename simd::Fields<State>::Value;

  simd::Scalar<V>* first;
  Index field_stride;

  POOLFOLD_INLINE State read(Index offset, simd::Prefix<V> lanes) const {
    return simd::make_fields<State>([&](std::size_t f) POOLFOLD_LAMBDA {
      return simd::load(at(offset, f), lanes, at(offset, f) + simd::lanes<V>);
    });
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

/// The Sink of a first backward pass whose op needs Counts: it makes each window's message from
/// those and from what Messages has loaded, and stores it in scratch.
template <class Source, class Message>
struct CountedMessages {
  Source source;
  StateArrays<Message> scratch;

  template <class V>
  POOLFOLD_INLINE void write(Index offset, simd::Prefix<V> lanes, Array<V, 3> loaded,
                             Counts<V> counts) const {
    scratch.write(offset, lanes, source.with_counts(loaded, counts), counts);
  }
};

/// A single pass goes from tensor to tensor. Otherwise the first pass reads the tensor, the last
/// writes the other, and those in between go back and forth between `written` and `spare`.
template <Needs needs, class Source, class Reduction, class Sink, class State>
POOLFOLD_INLINE void run_passes(const Tile& tile, Prefetcher& ahead, const Source& source,
                                const Reduction& reduction, const Sink& sink,
                                StateArrays<State> written, StateArrays<State> spare) {
  using Windows = std::conditional_t<needs.backward, Gathering, Pooling>;
  const List<Pass>& passes = tile.program->passes;
  if constexpr (needs.premap != Premap::always) {
    constexpr Readers any{
        .permuted = true, .pairwise = !needs.every_tap, .fixed_size = needs.fixed_size_readers};
    if (passes.size() == 1)
      return run_pass<any>(Windows{}, passes[0], {tile.source, tile.target}, ahead, source,
                           reduction, sink);
  }
  constexpr bool scans = !needs.every_tap;
  constexpr bool premaps = needs.premap != Premap::never;
  if constexpr (scans || premaps) {
    if constexpr (needs.backward && needs.counts) {
      const auto map = [&]<class Own>(const Own& own) POOLFOLD_LAMBDA {
        run_mapping<true>(passes[0].mapping, {tile.source, 0}, ahead, own,
                          CountedMessages<Own, State>{own, written});
      };
      source.has_saved_counts() ? map(source.with_saved_counts()) : map(source);
    } else if (premaps || passes[0].reading == Reading::mapped) {
      run_mapping<false>(passes[0].mapping, {tile.source, 0}, ahead, source, written);
    } else if constexpr (!premaps) {
      // Only tap numbers put a direct pass first; see choose_stages().
      run_pass<Readers{.direct = needs.tap_numbers, .scanning = true}>(
          Shapes<>{}, passes[0], {tile.source, 0}, ahead, source, reduction, written);
    }
    if constexpr (scans) {
      for (const Pass* pass = passes.begin() + 1; pass != &passes.back();
           ++pass, std::swap(written, spare)) {
        for (std::size_t f = 0;
             pass->reading == Reading::transposed && f < simd::Fields<State>::count; ++f) {
          transpose<typename StateArrays<State>::V>(pass->transposition, written.at(0, f),
                                                    spare.at(0, f));
        }
        if (pass->reading == Reading::doubled)
          Doubler<StateArrays<State>, Reduction>(pass->doubling, reduction).run(written, spare);
        run_pass<Readers{.direct = false, .scanning = true}>(Shapes<>{}, *pass, {0, 0}, ahead,
                                                             written, reduction, spare);
      }
    }
    if constexpr (scans) {
      if (passes.back().reading == Reading::mapped) {
        constexpr bool counts = needs.counts && !needs.backward;
        return run_mapping<counts>(passes.back().mapping, {0, tile.target}, ahead, written, sink);
      }
    }
    // Without a premap, any other last pass that does not scan is direct.
    constexpr Readers last{.scanning = scans,
                           .permuted = premaps,
                           .pairwise = needs.backward && !needs.every_tap,
                           .fixed_size = needs.fixed_size_readers};
    run_pass<last>(std::conditional_t<premaps, Windows, Shapes<>>{}, passes.back(),
                   {0, tile.target}, ahead, written, reduction, sink);
  }
}

/// Whether an op sums bytes in lanes of 16 bits, in windows of up to `most_summed_in_words` taps.
template <class Op, class T>
inline constexpr bool sums_in_words = sizeof(T) == 1 && simd::permutes_quickly&& Op::averages;
inline constexpr double most_summed_in_words = 256;

/// The code of one op on tiles of T, in lanes of Lane. It is most of what a call takes to compile,
/// so a program with many files can instantiate it once, and declare it `extern template`
/// elsewhere.
template <class Op, class T, class Lane = Compute<T>>
struct TileKernel {
  using V = simd::Pack<Lane>;

  static constexpr Needs needs = [] {
    if constexpr (Op::is_backward) {
      return Needs{.backward = true,
                   .counts = Op::uses_counts,
                   .tap_numbers = Op::has_tap && !Op::is_separable,
                   .every_tap = !Op::is_separable,
                   .premap = Op::is_separable || Op::uses_counts ? Premap::always : Premap::never,
                   .fixed_size_readers = !Op::is_rare};
    } else {
      const bool rare =
          Op::is_rare || sizeof(Lane) > (sums_in_words<Op, T> ? 2 : sizeof(Compute<T>));
      return Needs{.counts = Op::uses_counts,
                   .tap_numbers = Op::has_tap,
                   .every_tap = Op::chooses,
                   .exact = Op::is_exact || IntegerScalar<T>,
                   .premap = Op::cost == Cost::trivial ? Premap::never : Premap::if_windows_overlap,
                   .fixed_size_readers = !rare && Op::cost != Cost::power && !Op::has_long_merge};
    }
  }();

  // Tap numbers fix the order of the axes, so a direct pass could come between a premap and a scan.
  static_assert(needs.every_tap || !needs.tap_numbers || needs.premap == Premap::never,
                "no direct reader is compiled for the middle passes");

  using State = decltype(state_in_scratch<V>(std::declval<Op>()));

  /// `scratch` has room for two sets of states, whose fields lie `field_stride` apart.
  static void run(const void* erased, const Tile& tile, Prefetcher& ahead, Operands& operands,
                  void* scratch, Index field_stride);
};

template <class Op, class T, class Lane>
void TileKernel<Op, T, Lane>::run(const void* erased, const Tile& tile, Prefetcher& ahead,
                                  Operands& operands, void* scratch, Index field_stride) {
  const Op& op = *static_cast<const Op*>(erased);
  const StateArrays<State> written{static_cast<Lane*>(scratch), field_stride};
  const StateArrays<State> spare{written.at(0, simd::Fields<State>::count), field_stride};
  const auto reduce = [&](const auto& source, const auto& reduction, const auto& sink)
                          POOLFOLD_LAMBDA {
                            run_passes<needs>(tile, ahead, source, reduction, sink, written, spare);
                          };
  if constexpr (!Op::is_backward) {
    if constexpr (Op::chooses) {
      reduce(Terms<Op, T, V>(op, operands), Choosing<Op, V>{op, operands.draws},
             Outputs<Op, T, V>(op, operands));
    } else if constexpr (Op::averages && simd::is_integers<V>) {
      reduce(Terms<Op, T, V>(op, operands), op, MeansOfWords<Op, T, V>(op, operands));
    } else {
      run_among_numbers<V, T>(op, [&](const auto& form) POOLFOLD_LAMBDA {
        reduce(Terms<Op, T, V>(op, operands), form, Outputs<Op, T, V>(op, operands));
      });
    }
  } else if constexpr (Op::is_separable) {
    reduce(Messages<Op, T>(op, operands), Adding{}, Gradients<Op, T>(op, operands));
  } else {
    reduce(Messages<Op, T>(op, operands), Collecting<Op, T>{op, OwnElements<Op, T>(operands)},
           Gradients<Op, T>(op, operands));
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
