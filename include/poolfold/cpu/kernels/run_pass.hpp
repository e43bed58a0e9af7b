// Picks the kernel for each pattern of a pass.
#pragma once

#include "poolfold/cpu/kernels/among_numbers.hpp"
#include "poolfold/cpu/kernels/direct.hpp"
#include "poolfold/cpu/kernels/fixed_size.hpp"
#include "poolfold/cpu/kernels/pairwise.hpp"
#include "poolfold/cpu/kernels/permuted.hpp"
#include "poolfold/cpu/kernels/run_blocks.hpp"
#include "poolfold/cpu/kernels/scanning.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// A Source that computes so much for each load, such as a power, that a wider group gains nothing.
template <class Source>
concept LongSource = Source::is_long;

/// How many blocks fit in the registers at once.
template <class Source, class Reduction>
consteval std::size_t blocks_at_once() {
  if constexpr (requires {
                  requires Reduction::blocks_at_once >
                  0;
                }) {
    return Reduction::blocks_at_once;
  } else {
    // A permuted block holds two vectors of rows and a total.
    constexpr std::size_t registers = 3 * simd::Fields<StateOfSource<Source>>::count;
    return registers * group_size < simd::vector_registers ? group_size : group_size / 2;
  }
}

template <FixedShape... shapes>
struct Shapes {};

// The windows that have a reader of their own: 2 and 3 wide at strides 1 and 2, 2x2x2, and 5x5 at
// stride 1. Each costs compile time. The fields are strips, taps, fresh strips and vectors (see
// FixedShape). Pooling is for forward, and Gathering for backward.
using Pooling = Shapes<
    FixedShape{1, 2, 1, 0}, FixedShape{1, 3, 1, 0}, FixedShape{2, 2, 2, 0}, FixedShape{3, 3, 3, 0},
    FixedShape{3, 3, 1, 0}, FixedShape{2, 4, 2, 0}, FixedShape{1, 2, 1, 2}, FixedShape{1, 3, 1, 2},
    FixedShape{2, 2, 2, 1}, FixedShape{2, 2, 2, 2}, FixedShape{3, 3, 2, 1}, FixedShape{3, 3, 2, 2},
    FixedShape{3, 3, 1, 1}, FixedShape{3, 3, 1, 2}, FixedShape{3, 3, 1, 3}, FixedShape{1, 2, 1, 4},
    FixedShape{2, 2, 2, 4}, FixedShape{3, 3, 2, 4}, FixedShape{5, 5, 1, 2}>;
using Gathering = Shapes<FixedShape{1, 1, 1, 0}, FixedShape{1, 2, 1, 0}, FixedShape{2, 2, 2, 0},
                         FixedShape{3, 3, 3, 0}, FixedShape{3, 3, 1, 0}, FixedShape{1, 1, 1, 1},
                         FixedShape{1, 2, 1, 1}, FixedShape{2, 2, 2, 1}, FixedShape{3, 3, 1, 1},
                         FixedShape{3, 3, 1, 2}, FixedShape{3, 3, 1, 3}, FixedShape{5, 5, 1, 2}>;

/// The readers that a plan can choose for some pass. No others are compiled.
struct Readers {
  bool direct = true;
  bool scanning = false;
  bool permuted = false;
  bool pairwise = false;
  bool fixed_size = false;
};

template <class Source, class Reduction, class Sink>
using Kernel = void (*)(const Pattern&, Block, Prefetcher&, const Source&, const Reduction&,
                        const Sink&);

/// A pattern goes to a fixed-size reader if one of `shapes` matches it. A general reader takes the
/// others.
template <Readers readers, FixedShape... shapes, class Source, class Reduction, class Sink>
void run_pass(Shapes<shapes...> /*small*/, const Pass& pass, Block origin, Prefetcher& ahead,
              const Source& source, const Reduction& reduction, const Sink& sink) {
  constexpr std::size_t width = blocks_at_once<Source, Reduction>();
  constexpr bool may_permute = readers.permuted && simd::vector_bytes > 0;
  for (const Pattern& pattern : pass.patterns) {
    Kernel<Source, Reduction, Sink> kernel = nullptr;
    if constexpr (readers.direct) kernel = run_blocks<DirectReader<Source, width>>;
    if constexpr (readers.scanning) {
      if (pattern.reading == Reading::scanned) kernel = run_blocks<ScanningReader<Source, width>>;
    }
    if constexpr (readers.pairwise) {
      constexpr std::size_t wider = LongSource<Source> ? width : width * widest_group / group_size;
      if (pattern.reading == Reading::pairwise) kernel = run_blocks<PairwiseReader<Source, wider>>;
    }
    if constexpr (may_permute) {
      if (pattern.reading == Reading::permuted)
        kernel = run_blocks<PermutedReader<false, Source, width>>;
      if (pattern.columns && pattern.columns->two_vectors) {
        kernel = run_blocks<PermutedReader<true, Source, width>>;
      }
    }
    [[maybe_unused]] const std::size_t code = pattern.fixed.shape.code();
    [[maybe_unused]] const auto take_if_matching = [&]<FixedShape shape>() POOLFOLD_LAMBDA {
      constexpr bool affordable =
          !is_after_nan<Reduction> && (shape.taps < FixedSize::largest || Unnumbered<Reduction>);
      constexpr bool is_planned =
          shape.vectors == 0 ||
          (may_permute &&
           (shape.is_permuted() ? simd::permutes_quickly
                                : tuning::loads_beat_permutations && !Visiting<Reduction>));
      if constexpr (readers.fixed_size && affordable && is_planned) {
        // A Reduction that visits every tap rereads every strip, so one reader serves all strides.
        constexpr FixedShape own{shape.strips, shape.taps,
                                 Visiting<Reduction> ? shape.strips : shape.fresh, shape.vectors};
        if (code == shape.code()) kernel = run_blocks<FixedSizeReader<own, Source>>;
      }
    };
    (take_if_matching.template operator()<shapes>(), ...);
    kernel(pattern, origin, ahead, source, reduction, sink);
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
