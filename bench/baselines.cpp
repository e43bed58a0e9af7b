#include <limits>

#include "workload.hpp"

namespace bench {
namespace {

namespace simd = pf::simd;

// Reads and writes in step, in the tensors' own proportion, as a pooling kernel has to.
void stream(const Tensor& from, const Tensor* also_from, Tensor& to) {
  using Pack = simd::Pack<float>;
  constexpr Index lanes = simd::lanes<Pack>;
  constexpr Index unit = 4 * lanes;
  const Index reads = from.size() / unit;
  const Index writes = to.size() / unit;
  const float* source = from.data();
  const float* extra = also_from != nullptr ? also_from->data() : nullptr;
  float* target = to.data();
  const auto sum = [](const float* at) {
    return simd::load<Pack>(at) + simd::load<Pack>(at + lanes) + simd::load<Pack>(at + 2 * lanes) +
           simd::load<Pack>(at + 3 * lanes);
  };
  Pack value{};
  for (Index written = 0, owed = 0; written < writes * unit; written += unit) {
    for (owed += reads; owed >= writes; owed -= writes, source += unit) value += sum(source);
    if (extra != nullptr) value += sum(extra + written);
    pf::unroll<4>([&](std::size_t i) { simd::store(target + written + i * lanes, value); });
  }
}

}  // namespace

std::function<void()> floor_call(Workload& work, Phase phase) {
  if (phase != Phase::backward) return [&work] { stream(work.x, nullptr, work.y); };
  const bool reads_x =
      std::holds_alternative<pf::Lp>(work.rule) || std::holds_alternative<pf::LHalf>(work.rule);
  return [&work, reads_x] { stream(work.dy, reads_x ? &work.x : nullptr, work.dx); };
}

std::function<void()> patches_call(Workload& work, Phase phase) {
  const bool is_max = std::holds_alternative<pf::Max>(work.rule);
  // Patches cannot leave padding out of an average.
  const bool is_plain_average =
      std::holds_alternative<pf::Average>(work.rule) && work.shape.pad == 0;
  if (phase != Phase::infer || !(is_max || is_plain_average)) return {};
  return [&work, is_max] {
    const auto [name, batch, channels, side, size, stride, pad] = work.shape;
    // Eigen wants channels last; with channels first, each plane is an image of one channel.
    const bool planes = work.layout == pf::Layout::channels_first;
    const Eigen::TensorMap<const Tensor> images(work.x.data(), planes ? batch * channels : batch,
                                                side, side, planes ? 1 : channels);
    const auto patches =
        images.extract_image_patches(size, size, stride, stride, 1, 1, 1, 1, pad, pad, pad, pad,
                                     -std::numeric_limits<float>::infinity());
    const std::array<Index, 2> taps{2, 3};
    if (is_max) {
      work.y = patches.maximum(taps).reshape(work.y.dimensions());
    } else {
      work.y = patches.mean(taps).reshape(work.y.dimensions());
    }
  };
}

}  // namespace bench
