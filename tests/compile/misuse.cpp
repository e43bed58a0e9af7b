// Each macro makes one mistake, which must not compile and must say why.
#include <poolfold/poolfold.hpp>

namespace pf = poolfold;

void misuse([[maybe_unused]] Eigen::Tensor<float, 4>& x, [[maybe_unused]] pf::Saved& saved) {
  [[maybe_unused]] const pf::Global<2> window;
#if defined(NO_GENERATOR)
  pf::Pool{pf::Stochastic{}, window}.forward(x, saved);
#elif defined(NO_INPUT)
  pf::Pool{pf::LHalf{}, window}.backward(x, saved);
#elif defined(MIXED_ORDER)
  pf::Pool{pf::Max{}, window}(x, Eigen::Tensor<float, 4, Eigen::RowMajor>{});
#elif defined(WRONG_RANK)
  pf::Pool{pf::Max{}, pf::Global<1>{}}(x);
#elif defined(WRONG_SCALAR)
  pf::Pool{pf::Max{}, window}(x.cast<int>());
#elif defined(NOT_A_TENSOR)
  pf::Pool{pf::Max{}, window}(std::vector<float>{});
#endif
}
