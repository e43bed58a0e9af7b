#include <iostream>
#include <poolfold/poolfold.hpp>
namespace pf = poolfold;

int main() {
  Eigen::Tensor<float, 4> x(1, 1, 4, 4);  // batch, channels, height, width
  const pf::Pool pool{pf::LHalf{}, pf::Window<2>{.size = 3, .stride = 2, .pad = 1}};
  pf::Saved saved;
  const auto y = pool.forward(x.setConstant(1), saved);
  const auto dx = pool.backward(x, y.constant(1), saved);
  std::cout << y(0, 0, 1, 1) << ' ' << dx(0, 0, 1, 1) << '\n';  // 9 4
}
