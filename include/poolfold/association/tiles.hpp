// The associations between the neurons of a layer, computed a tile at a time from the columns.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "poolfold/association/pairing.hpp"
#include "poolfold/simd/math.hpp"
#include "poolfold/simd/memory.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association::detail {

/// Columns whose correlation is (their product - rows offset[i] offset[j]) inverse[i] inverse[j].
template <class Values>
struct CorrelatedColumns {
  const Values& values;  ///< Column-major, dense or sparse.
  Eigen::ArrayXd offset, inverse;

  /// The sum of the weighted correlations between the members of two groups.
  double covariance(const Group& first, const Group& second) const {
    const auto sum = [&](const Group& group) {
      Eigen::VectorXd total = Eigen::VectorXd::Zero(values.rows());
      double mean = 0;
      for (const auto [j, weight] : group) {
        total += values.col(j).template cast<double>() * (weight * inverse[j]);
        mean += offset[j] * weight * inverse[j];
      }
      total.array() -= mean;
      return total;
    };
    return sum(first).dot(sum(second));
  }
};

/// A few neurons of the top layer, with the columns below them.
template <class Values>
struct Panel {
  using Matrix = Eigen::MatrixX<typename Values::Scalar>;

  /// Eigen sums the products at a matrix's edge in another order, so panels are padded to a size
  /// that leaves none there. Equal columns then give equal correlations wherever they stand.
  static constexpr Index granule = 48;
  static constexpr Index usual_columns = 5 * granule;

  Panel(const CorrelatedColumns<Values>& source, const Stack& stack, std::span<const Index> top)
      : neurons(top), columns(top.begin(), top.end()), layers(stack.layers().size()) {
    for (std::size_t depth = layers.size(); depth-- > 0;) {
      for (Index i = 0, size = std::ssize(columns); i < size; ++i) {
        const auto [first, second] = stack.layers()[depth].begin()[columns.begin()[i]];
        columns.begin()[i] = first;
        layers[depth].push_back({i, first == second ? i : std::ssize(columns)});
        if (first != second) columns.push_back(second);
      }
    }
    offset = inverse =
        Eigen::ArrayXd::Zero((std::ssize(columns) + granule - 1) / granule * granule);
    for (Index i = 0; const Index j : columns) {
      offset[i] = source.offset[j];
      inverse[i++] = source.inverse[j];
    }
    if constexpr (!Sparse<Values>) values = gathered(source.values);
  }

  Matrix gathered(const Values& all) const {
    Matrix dense = Matrix::Zero(all.rows(), offset.size());
    for (Index i = 0; const Index j : columns) dense.col(i++) = all.col(j);
    return dense;
  }

  std::span<const Index> neurons;
  std::vector<Index> columns;
  std::vector<std::vector<Parents>> layers;  ///< As the stack's, by places within this panel.
  Eigen::ArrayXd offset, inverse;
  Matrix values;  ///< Of `columns`, unless they are sparse.
};

/// `neurons` must outlive the panels.
template <class Values>
std::vector<Panel<Values>> make_panels(const CorrelatedColumns<Values>& source, const Stack& stack,
                                       std::span<const Index> neurons) {
  std::vector<Panel<Values>> panels;
  while (!neurons.empty()) {
    std::size_t count = 0;
    for (Index columns = 0; count < neurons.size(); ++count) {
      columns += std::ssize(stack.groups().begin()[neurons[count]]);
      if (count > 0 && columns > Panel<Values>::usual_columns) break;
    }
    panels.emplace_back(source, stack, neurons.first(count));
    neurons = neurons.subspan(count);
  }
  return panels;
}

/// Associates one panel with others. Each operation is the one that the whole matrix would see, in
/// the same order, so that near ties fall the same way.
template <class Values>
class Tiles {
 public:
  /// Both arguments must outlive the tiles.
  Tiles(const CorrelatedColumns<Values>& source, const Panel<Values>& own)
      : source_(&source), own_(&own), values_(own.gathered(source.values).transpose()) {}

  /// A row for each own neuron and a column for each other one. It lasts until the next call.
  auto with(const Panel<Values>& other) {
    if (const Index columns = other.offset.size(); columns > tile_.cols()) {
      products_.setZero(values_.rows(), columns);
      tile_.resize(values_.rows(), columns);
    }
    multiply(other);
    correlate(other);
    // In place: neuron i takes the place of its first parent, which no other neuron reads.
    for (std::size_t depth = 0; depth < own_->layers.size(); ++depth) {
      const std::vector<Parents>& rows = own_->layers[depth];
      const Index size = std::ssize(rows);
      const bool all_paired = rows.back().second == 2 * size - 1;
      for (const auto [first, second] : other.layers[depth]) {
        auto a = tile_.col(first);
        const auto b = tile_.col(second);
        if (all_paired) {
          a.head(size) =
              ((a.head(size) + b.segment(size, size)) + (a.segment(size, size) + b.head(size))) *
              0.25F;
        } else {
          for (const auto [c, d] : rows) a[c] = mean_of_four(a, b, c, d);
        }
      }
    }
    return tile_.topLeftCorner(std::ssize(own_->neurons), std::ssize(other.neurons));
  }

 private:
  using Scalar = typename Values::Scalar;

  void multiply(const Panel<Values>& other) {
    if constexpr (Sparse<Values>) {
      for (Index i = 0; const Index j : other.columns) {
        for (typename Values::InnerIterator at(source_->values, j); at; ++at) {
          products_.col(i) += at.value() * values_.col(at.row());
        }
        ++i;
      }
    } else {
      products_.leftCols(other.values.cols()).noalias() += values_ * other.values;
    }
  }

  /// Turns the products into absolute correlations, and leaves zeros in their place.
  void correlate(const Panel<Values>& other) {
    using Run = simd::Pack<float>;
    constexpr Index run = simd::lanes<Run>;
    const Index rows = tile_.rows();
    const double* const offset = own_->offset.data();
    const double* const inverse = own_->inverse.data();
    for (Index j = 0; j < std::ssize(other.columns); ++j) {
      const double shift = static_cast<double>(source_->values.rows()) * other.offset[j];
      const double scale = other.inverse[j];
      Scalar* const sums = &products_(0, j);
      float* const out = &tile_(0, j);
      for (Index first = 0; first < rows; first += run) {
        std::array<float, run> r;  // Compilers vectorise a loop of fixed length.
        for (Index i = first; float& value : r) {
          value = static_cast<float>((sums[i] - offset[i] * shift) * inverse[i] * scale);
          ++i;
        }
        const Run size = simd::abs(simd::load<Run>(r.data()));
        simd::store(out + first, simd::select(size < 1, size, simd::splat<Run>(1)));
        std::fill_n(sums + first, run, Scalar{0});
      }
    }
  }

  const CorrelatedColumns<Values>* source_;
  const Panel<Values>* own_;
  Eigen::MatrixX<Scalar> values_;  ///< A row for each own column.
  Eigen::MatrixX<Scalar> products_;
  Eigen::ArrayXXf tile_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::association::detail
