#include <limits>

#include "floor.hpp"
#include "workload.hpp"

namespace bench {

std::function<void()> floor_call(Workload& work, Phase phase) {
  if (phase != Phase::backward) {
    return [&work] { stream(elements(work.x), nullptr, elements(work.y)); };
  }
  const bool reads_x =
      std::holds_alternative<pf::Lp>(work.rule) || std::holds_alternative<pf::LHalf>(work.rule);
  return [&work, reads_x] {
    stream(elements(work.dy), reads_x ? work.x.data() : nullptr, elements(work.dx));
  };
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
