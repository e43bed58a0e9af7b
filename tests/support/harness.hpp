// Defines support::run. One file for each scalar type includes this, so they compile side by side.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <system_error>

#include "support/problem.hpp"

namespace support {

/// A tensor's memory in some layout and storage order. It ends at a page that cannot be touched,
/// which catches the masked loads and stores that sanitizers do not see.
template <class T>
class Arranged {
 public:
  Arranged(const Lengths& shape, const Setup& setup)
      : shape_(shape), count_(static_cast<std::size_t>(product(shape))) {
    order_.resize(shape.size());
    std::iota(order_.begin(), order_.end(), std::size_t{0});
    if (setup.layout != pf::Layout::channels_first) {
      std::rotate(order_.begin() + 1, order_.begin() + 2, order_.end());
    }
    if (setup.layout == pf::Layout::spatial_first) {
      std::rotate(order_.begin(), order_.begin() + 1, order_.end());
    }

    strides_.resize(shape.size());
    Index stride = 1;
    for (std::size_t n = 0; n < shape.size(); ++n) {
      const std::size_t axis = order_[setup.column_major ? n : shape.size() - 1 - n];
      strides_[axis] = stride;
      stride *= shape[axis];
    }

    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    bytes_ = (count_ * sizeof(T) / page + 2) * page;
    pages_ = static_cast<char*>(
        mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (pages_ == MAP_FAILED || mprotect(pages_ + bytes_ - page, page, PROT_NONE) != 0) {
      throw std::system_error(errno, std::generic_category(), "guarded buffer");
    }
    data_ = reinterpret_cast<T*>(pages_ + bytes_ - page) - count_;
    std::fill_n(data_, count_, T{-777});  // Shows what a call failed to write.
  }
  Arranged(const Arranged&) = delete;
  Arranged& operator=(const Arranged&) = delete;
  ~Arranged() { munmap(pages_, bytes_); }

  void write(const Values& values) {
    for_each_offset(
        [&](std::size_t i, Index offset) { data_[offset] = static_cast<T>(values[i]); });
  }
  /// Reads this tensor, or another that is arranged like it.
  template <class Stored = T>
  Values read(const Stored* other = nullptr) const {
    Values values(count_);
    for_each_offset([&](std::size_t i, Index offset) {
      values[i] = other != nullptr ? static_cast<double>(other[offset]) : double{data_[offset]};
    });
    return values;
  }

  template <int rank, int options>
  auto map() {
    Eigen::DSizes<Index, rank> dimensions;
    for (std::size_t n = 0; n < rank; ++n) dimensions[n] = shape_[order_[n]];
    return Eigen::TensorMap<Eigen::Tensor<T, rank, options>>(data_, dimensions);
  }

  /// Dimensions in this layout, put back in (batch, channel, spatial...) order.
  Lengths logical(const Index* dimensions) const {
    Lengths shape(order_.size());
    for (std::size_t n = 0; n < order_.size(); ++n) shape[order_[n]] = dimensions[n];
    return shape;
  }

 private:
  template <class Visit>
  void for_each_offset(Visit visit) const {
    Lengths at(shape_.size());
    Index offset = 0;
    for (std::size_t i = 0; i < count_; ++i) {
      visit(i, offset);
      for (std::size_t axis = shape_.size(); axis-- > 0;) {
        offset += strides_[axis];
        if (++at[axis] < shape_[axis]) break;
        offset -= std::exchange(at[axis], 0) * strides_[axis];
      }
    }
  }

  Lengths shape_;
  std::size_t count_;
  std::vector<std::size_t> order_;
  Lengths strides_;
  std::size_t bytes_;
  char* pages_;
  T* data_;
};

template <int D>
void set_if_given(pf::PerAxis<D>& field, const Lengths& lengths) {
  if (lengths.empty()) return;
  typename pf::PerAxis<D>::Values values{};
  std::copy_n(lengths.begin(), D, values.begin());
  field = values;
}

template <int D>
pf::Window<D> library_window(const Sliding& sliding) {
  pf::Window<D> window{.padding = sliding.padding, .ceil_mode = sliding.ceil_mode};
  set_if_given(window.size, sliding.size);
  set_if_given(window.stride, sliding.stride);
  set_if_given(window.pad, sliding.pad);
  set_if_given(window.pad_end, sliding.pad_end);
  set_if_given(window.dilation, sliding.dilation);
  return window;
}
template <int D>
pf::Global<D> library_window(const Global& /*global*/) {
  return {};
}
template <int D>
pf::Adaptive<D> library_window(const Adaptive& adaptive) {
  pf::Adaptive<D> window;
  set_if_given(window.output, adaptive.output);
  return window;
}

/// Any of the library's windows, so that the harness compiles one Pool for all three.
template <int D>
struct EitherWindow {
  static constexpr int rank = D;

  std::variant<pf::Window<D>, pf::Global<D>, pf::Adaptive<D>> held;

  EitherWindow resolved() const {
    return std::visit([](const auto& window) { return EitherWindow{window.resolved()}; }, held);
  }
  pf::Axis over(int index, Index length) const {
    return std::visit([&](const auto& window) { return window.over(index, length); }, held);
  }
};

template <class T, int D, int options>
Outcome run_as(const Problem& problem, const Setup& setup) {
  const auto window = std::visit(
      [](const auto& any) { return EitherWindow<D>{library_window<D>(any)}; }, problem.window);
  pf::Pool pool{problem.rule, window, setup.layout};
  Eigen::ThreadPool threads(setup.pool_threads);
  if (setup.pool_threads > 0) pool = pool.on(Eigen::ThreadPoolDevice(&threads, setup.pool_threads));
  const auto map = [](Arranged<T>& tensor) { return tensor.template map<D + 2, options>(); };

  Arranged<T> x(problem.shape, setup);
  x.write(problem.x);
  Outcome outcome;
  outcome.shape = x.logical(pool.output_shape(map(x).dimensions()).data());

  Arranged<T> inferred(outcome.shape, setup);
  pool(map(x), map(inferred));
  outcome.inferred = inferred.read();

  Arranged<T> y(outcome.shape, setup);
  pf::Saved saved;
  std::mt19937_64 generator(setup.seed);
  pool.forward(map(x), map(y), saved, generator);
  outcome.trained = y.read();

  Arranged<T> dx(problem.shape, setup);
  y.write(problem.dy.empty() ? upstream_gradient(product(outcome.shape)) : problem.dy);
  pool.backward(map(x), map(y), saved, map(dx));
  outcome.dx = dx.read();

  if (std::holds_alternative<pf::Max>(problem.rule) ||
      std::holds_alternative<pf::Stochastic>(problem.rule)) {
    outcome.indices = y.read(pool.indices(map(x), saved).data());
  }
  return outcome;
}

template <class T, int D>
Outcome run_with_rank(const Problem& problem, const Setup& setup) {
  return setup.column_major ? run_as<T, D, Eigen::ColMajor>(problem, setup)
                            : run_as<T, D, Eigen::RowMajor>(problem, setup);
}

template <class T>
Outcome run(const Problem& problem, const Setup& setup) {
  if (problem.shape.size() == 3) return run_with_rank<T, 1>(problem, setup);
  if (problem.shape.size() == 4) return run_with_rank<T, 2>(problem, setup);
  return run_with_rank<T, 3>(problem, setup);
}

}  // namespace support
