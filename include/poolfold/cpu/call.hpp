#pragma once

#include "poolfold/cpu/buffer.hpp"
#include "poolfold/cpu/threads.hpp"
#include "poolfold/window/geometry.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// What a training forward pass leaves for backward. Both buffers hold values per output.
struct Record {
  Buffer taps;
  Buffer coefficients;
  bool has_careful_windows = false;
};

/// The arguments are checked by now, and the tensors are not empty.
template <class T>
struct Forward {
  const Geometry& geometry;
  const Threads& threads;
  const T* x;
  T* y;
  Record* record = nullptr;  ///< Null in inference.
  std::uint64_t key = 0;     ///< Of the random draws.
};

template <class T>
struct Backward {
  const Geometry& geometry;
  const Threads& threads;
  const T* x;  ///< May be null if the rule does not read it.
  const T* dy;
  const Record& record;
  T* dx;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
