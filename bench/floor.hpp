#pragma once

#include <poolfold/simd/memory.hpp>
#include <span>

namespace bench {

template <class Tensor>
std::span<float> elements(Tensor& tensor) {
  return {tensor.data(), static_cast<std::size_t>(tensor.size())};
}

/// The memory floor: reads `from`, and `also_from` if it is not null, and writes `to`, computing
/// nothing. `also_from` is as long as `to`. They advance in step, as in a pooling kernel.
POOLFOLD_NOINLINE inline void stream(std::span<const float> from, const float* also_from,
                                     std::span<float> to) {
  namespace simd = poolfold::simd;
  using Pack = simd::Pack<float>;
  constexpr std::size_t lanes = simd::lanes<Pack>;
  constexpr std::size_t unit = 4 * lanes;
  const std::size_t reads = from.size() / unit;
  const std::size_t writes = to.size() / unit;
  const auto sum = [](const float* at) {
    return simd::load<Pack>(at) + simd::load<Pack>(at + lanes) + simd::load<Pack>(at + 2 * lanes) +
           simd::load<Pack>(at + 3 * lanes);
  };
  const float* source = from.data();
  Pack value{};
  for (std::size_t written = 0, owed = 0; written < writes * unit; written += unit) {
    for (owed += reads; owed >= writes; owed -= writes, source += unit) value += sum(source);
    if (also_from != nullptr) value += sum(also_from + written);
    poolfold::unroll<4>([&](std::size_t i) { simd::store(&to[written + i * lanes], value); });
  }
  // An output of less than a unit, as after global pooling, still needs its input read.
  for (; source + unit <= from.data() + from.size(); source += unit) value += sum(source);
  to.back() = simd::lane(value, 0);
}

}  // namespace bench
