// The tile kernels of the built-in rules in float. They take most of the time to compile, so
// kernels.cpp instantiates them once for all the test programs, whose files include this first.
#pragma once

#include <poolfold/poolfold.hpp>

#if !defined(SUPPORT_EXTERN)
#define SUPPORT_EXTERN extern
#endif

namespace poolfold::inline POOLFOLD_TARGET::cpu {

SUPPORT_EXTERN template struct TileKernel<ops::Fold<ops::WinningValue<Max>>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Argmax<Max>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::WinnerGradient<false>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Choose<Median>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Fold<Average>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::ShareGradient<Average>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Fold<Sum>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Fold<Stochastic>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Choose<Stochastic>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Fold<Hybrid>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Mix<Hybrid>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::MixGradient<Hybrid>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::MixShares<Hybrid>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Fold<LHalf>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::FactoredGradient<LHalf>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Fold<PowerSum<float>>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::FactoredGradient<PowerSum<float>>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Fold<RarelyUsed<PowerSum<double>>>, double>;
SUPPORT_EXTERN template struct TileKernel<ops::FactoredGradient<RarelyUsed<PowerSum<double>>>,
                                          double>;
SUPPORT_EXTERN template struct TileKernel<ops::Fold<ops::WinningValue<LargestMagnitude>>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::Argmax<LargestMagnitude>, float>;
SUPPORT_EXTERN template struct TileKernel<ops::WinnerGradient<true>, float>;

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
