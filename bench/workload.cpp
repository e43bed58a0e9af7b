#include "workload.hpp"

#include <memory>
#include <random>

namespace bench {

Workload::Workload(Case of, pf::Layout in, Rule with)
    : shape(std::move(of)),
      layout(in),
      rule(with),
      window{.size = shape.size, .stride = shape.stride, .pad = shape.pad} {
  x = layout == pf::Layout::channels_first
          ? Tensor(shape.batch, shape.channels, shape.side, shape.side)
          : Tensor(shape.batch, shape.side, shape.side, shape.channels);
  y.resize(pf::Pool{rule, window, layout}.output_shape(x.dimensions()));
  dy.resize(y.dimensions());
  dx.resize(x.dimensions());
  std::mt19937 generator(1);
  const auto uniform = [&] { return static_cast<float>(generator() >> 8) * 0x1p-23F - 1; };
  std::generate_n(x.data(), x.size(), [&] { return std::max(uniform(), 0.0F); });
  std::generate_n(dy.data(), dy.size(), uniform);
}

std::function<void()> poolfold_call(Workload& work, Phase phase) {
  const pf::Pool pool{work.rule, work.window, work.layout};
  if (phase == Phase::infer) return [&work, pool] { pool(work.x, work.y); };
  const auto saved = std::make_shared<pf::Saved>();
  auto train = [&work, pool, saved, generator = std::mt19937_64(1)]() mutable {
    pool.forward(work.x, work.y, *saved, generator);
  };
  if (phase == Phase::train) return train;
  train();
  return [&work, pool, saved] { pool.backward(work.x, work.dy, *saved, work.dx); };
}

}  // namespace bench
