// A state is one value, or a std::array of them. These let kernels treat both alike.
#pragma once

#include <array>
#include <cstddef>

#include "poolfold/simd/pack.hpp"

namespace poolfold::inline POOLFOLD_TARGET::simd {

template <class State>
struct Fields {
  using Value = State;
  static constexpr std::size_t count = 1;
};
template <class V, std::size_t size>
struct Fields<std::array<V, size>> {
  using Value = V;
  static constexpr std::size_t count = size;
};

template <class State>
POOLFOLD_FUNCTION auto& field(State& state, [[maybe_unused]] std::size_t index) {
  if constexpr (requires { state.size(); }) {
    return state[index];
  } else {
    return state;
  }
}

/// The state whose field i is make(i).
template <class State, class Make>
POOLFOLD_FUNCTION State make_fields(Make make) {
  State state;
  unroll<Fields<State>::count>([&](std::size_t i) POOLFOLD_LAMBDA { field(state, i) = make(i); });
  return state;
}

template <class Mask, class V, std::size_t size>
POOLFOLD_FUNCTION std::array<V, size> select(Mask mask, std::array<V, size> if_true,
                                             std::array<V, size> if_false) {
  return make_fields<std::array<V, size>>(
      [&](std::size_t i) POOLFOLD_LAMBDA { return select(mask, if_true[i], if_false[i]); });
}

}  // namespace poolfold::inline POOLFOLD_TARGET::simd
