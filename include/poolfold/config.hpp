#pragma once

#include <Eigen/Core>

#include "poolfold/simd/target.hpp"

static_assert(EIGEN_VERSION_AT_LEAST(3, 4, 0), "poolfold needs Eigen 3.4 or newer");

// POOLFOLD_INLINE and POOLFOLD_LAMBDA: kernels are built from many tiny functions, which -O2 stops
// inlining long before the kernel is whole. POOLFOLD_COLD: code that runs once, or rarely, is
// optimised for size, which is also quicker to compile. POOLFOLD_UNROLL: -O2 unrolls no loop, and
// arrays of packs stay in registers only if every index is a constant.
#if defined(__GNUC__)
#define POOLFOLD_INLINE inline __attribute__((always_inline))
#define POOLFOLD_LAMBDA __attribute__((always_inline))
#define POOLFOLD_NOINLINE __attribute__((noinline))
#define POOLFOLD_COLD __attribute__((cold, noinline))
#else
#define POOLFOLD_INLINE inline
#define POOLFOLD_LAMBDA
#define POOLFOLD_NOINLINE
#define POOLFOLD_COLD
#endif

#if defined(__GNUC__) && !defined(__clang__)
#define POOLFOLD_UNROLL _Pragma("GCC unroll 16")
#elif defined(__clang__) && defined(__OPTIMIZE__)
#define POOLFOLD_UNROLL _Pragma("unroll")
#else
#define POOLFOLD_UNROLL
#endif

// Marks a rule's mathematics, and whatever it calls, for both the host and a device.
#if defined(__CUDACC__)
#define POOLFOLD_FUNCTION __host__ __device__ POOLFOLD_INLINE
#else
#define POOLFOLD_FUNCTION POOLFOLD_INLINE
#endif

namespace poolfold::inline POOLFOLD_TARGET {

using Index = Eigen::Index;

}  // namespace poolfold::inline POOLFOLD_TARGET
