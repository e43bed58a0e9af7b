// Groups vectors so that one direction in each group keeps most of their squared length.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <iterator>
#include <limits>
#include <list>
#include <span>
#include <utility>
#include <vector>

#include "poolfold/association/arrays.hpp"
#include "poolfold/association/pairing.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association::detail {

/// Vector `kept` becomes cosine times itself plus sine times vector `absorbed`.
struct Rotation {
  Index kept, absorbed;
  float cosine, sine;
};

/// The dot products between vectors, from their Gram matrix.
class StoredDots {
 public:
  explicit StoredDots(Eigen::MatrixXf gram)
      : gram_(std::move(gram)), rotations_seen_(Eigen::ArrayX<Index>::Zero(gram_.cols())) {}

  Eigen::ArrayXf squares() const { return gram_.diagonal(); }

  /// A rotation changes a row as well as a column, and a row lies in as many pages as it has
  /// values. So each column catches up with the rotations only when it is needed.
  Eigen::MatrixXf::ColXpr of(Index vector) {
    auto dots = gram_.col(vector);
    const Index seen = std::exchange(rotations_seen_[vector], std::ssize(rotations_));
    for (const Rotation& step : std::span(rotations_).subspan(static_cast<std::size_t>(seen))) {
      dots[step.kept] = step.cosine * dots[step.kept] + step.sine * dots[step.absorbed];
    }
    return dots;
  }

  float between(Index a, Index b) { return of(b)[a]; }

  void rotate(const Rotation& step) {
    const auto other = of(step.absorbed);
    auto own = of(step.kept);
    own = step.cosine * own + step.sine * other;
    rotations_.push_back(step);
  }

 private:
  Eigen::MatrixXf gram_;
  Eigen::ArrayX<Index> rotations_seen_;  ///< By each column of `gram_`.
  std::vector<Rotation> rotations_;
};

/// The same from the vectors themselves, where they are too many for a Gram matrix.
class ComputedDots {
 public:
  explicit ComputedDots(const Eigen::MatrixXf& columns) : rows_(columns.transpose()) {}

  Eigen::ArrayXf squares() const { return rows_.rowwise().squaredNorm(); }

  /// The search keeps coming back to the vectors that it has just seen or merged, so their columns
  /// of the Gram matrix are kept.
  Eigen::VectorXf& of(Index vector) {
    constexpr std::size_t most_columns = 32;
    const auto known = std::find_if(recent_.begin(), recent_.end(),
                                    [&](const Column& column) { return column.vector == vector; });
    if (known != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, known);
    } else {
      if (recent_.size() == most_columns) recent_.pop_back();
      recent_.push_front({vector, rows_ * rows_.row(vector).transpose()});
    }
    return recent_.front().dots;
  }

  float between(Index a, Index b) const { return rows_.row(a).dot(rows_.row(b)); }

  void rotate(const Rotation& step) {
    const Eigen::VectorXf& other = of(step.absorbed);
    Eigen::VectorXf& own = of(step.kept);
    own = step.cosine * own + step.sine * other;
    for (auto& [vector, dots] : recent_) {
      dots[step.kept] = step.cosine * dots[step.kept] + step.sine * dots[step.absorbed];
    }
    recent_.erase(std::next(recent_.begin()));  // The absorbed vector's.
    rows_.row(step.kept) =
        step.cosine * rows_.row(step.kept) + step.sine * rows_.row(step.absorbed);
  }

  /// Drops the other vectors, and numbers these anew.
  void keep(const std::vector<Index>& vectors) {
    rows_ = rows_(vectors, Eigen::seqN(0, rows_.cols())).eval();
    recent_.clear();
  }

 private:
  struct Column {
    Index vector;
    Eigen::VectorXf dots;
  };

  Eigen::MatrixXf rows_;
  std::list<Column> recent_;  ///< The latest first.
};

/// Ward's method for lines through the origin. Merging two vectors replaces them by their
/// projection on the best common line, and loses the smaller eigenvalue of their 2 x 2 Gram matrix.
template <class Dots>
class LineMerger {
 public:
  explicit LineMerger(Dots dots)
      : dots_(std::move(dots)),
        energy_(dots_.squares()),
        size_(energy_.size()),
        penalty_(Eigen::ArrayXf::Zero(size_)),
        height_(Eigen::ArrayXf::Zero(size_)),
        column_(Eigen::ArrayX<Index>::LinSpaced(size_, 0, size_ - 1)) {}

  /// Builds the whole tree by following cheapest partners, in O(n^2), and cuts it at `width`
  /// groups. Their weights are left at 1.
  std::vector<Group> groups(Index width) && {
    Eigen::ArrayXf costs;
    while (width < size_ && std::ssize(merges_) < size_ - 1) {
      // Taking turns keeps the tree balanced where losses tie.
      for (; path_.empty(); ++turn_) {
        turn_ %= penalty_.size();
        if (penalty_[turn_] == 0) enter(turn_);
      }
      const Index last = path_.back();
      find_losses(last, costs);
      const float back = path_.size() >= 2 ? costs[path_[path_.size() - 2]] : barred;
      costs += penalty_;
      if (const float best = costs.minCoeff(); best < back) {
        enter(place_of(best, costs));
      } else {
        merge(path_[path_.size() - 2], last, back);
        path_.resize(path_.size() - 2);
        if constexpr (std::same_as<Dots, ComputedDots>) drop_absorbed();
      }
    }
    return cut(width);
  }

 private:
  struct Merge {
    Index number, kept, absorbed;
    float height;
  };

  /// The penalty of a vector that is absorbed or already on the path.
  static constexpr float barred = (std::numeric_limits<float>::max)();

  /// The determinant over the larger eigenvalue, which does not cancel as their difference would.
  void find_losses(Index vector, Eigen::ArrayXf& losses) {
    constexpr float tiny = 1e-30F;  // For two zero vectors.
    const auto& dots = dots_.of(vector);
    const Eigen::ArrayXf& a = energy_;
    const float b = energy_[vector];
    losses = (a * b - dots.array().square()).cwiseMax(0.0F) /
             ((a + b) * 0.5F + (((a - b) * 0.5F).square() + dots.array().square() + tiny).sqrt());
  }

  void enter(Index vector) {
    path_.push_back(vector);
    penalty_[vector] = barred;
  }

  void merge(Index kept, Index absorbed, float cost) {
    const float angle =
        std::atan2(2 * dots_.between(kept, absorbed), energy_[kept] - energy_[absorbed]) / 2;
    dots_.rotate({kept, absorbed, std::cos(angle), std::sin(angle)});
    energy_[kept] += energy_[absorbed] - cost;
    penalty_[kept] = 0;
    // Never below its parts', so that sorting by height keeps parts before wholes.
    height_[kept] = (std::max)({cost, height_[kept], height_[absorbed]});
    merges_.push_back({std::ssize(merges_), column_[kept], column_[absorbed], height_[kept]});
    column_[absorbed] = -1;
  }

  /// Once they are an eighth of all, since each costs a dot product in every search.
  void drop_absorbed() {
    if (8 * (size_ - std::ssize(merges_)) > 7 * column_.size()) return;
    std::vector<Index> left;
    for (Index i = 0; i < column_.size(); ++i) {
      if (column_[i] >= 0) left.push_back(i);
    }
    const auto renumber = [&](Index& i) {
      i = std::lower_bound(left.begin(), left.end(), i) - left.begin();
    };
    std::for_each(path_.begin(), path_.end(), renumber);
    renumber(turn_);
    dots_.keep(left);
    for (Eigen::ArrayXf* part : {&energy_, &penalty_, &height_}) *part = (*part)(left).eval();
    column_ = column_(left).eval();
  }

  std::vector<Group> cut(Index width) {
    // Not std::stable_sort, about which Clang 19 warns inside libstdc++ 12.
    std::sort(merges_.begin(), merges_.end(), [](const Merge& a, const Merge& b) {
      return std::pair{a.height, a.number} < std::pair{b.height, b.number};
    });
    merges_.resize(static_cast<std::size_t>(size_ - width));
    // Backwards, each absorbed vector learns where its absorber ends up.
    Eigen::ArrayX<Index> root = Eigen::ArrayX<Index>::LinSpaced(size_, 0, size_ - 1);
    std::reverse(merges_.begin(), merges_.end());
    for (const Merge& step : merges_) root[step.absorbed] = root[step.kept];
    std::vector<Group> groups;
    Eigen::ArrayXi place = Eigen::ArrayXi::Constant(size_, -1);
    for (Index j = 0; j < size_; ++j) {
      if (place[root[j]] < 0) {
        place[root[j]] = static_cast<int>(groups.size());
        groups.emplace_back();
      }
      groups[static_cast<std::size_t>(place[root[j]])].push_back({j, 1.0});
    }
    return groups;
  }

  Dots dots_;
  Eigen::ArrayXf energy_;
  Index size_;
  Eigen::ArrayXf penalty_, height_;
  Eigen::ArrayX<Index> column_;  ///< Which each vector began as; -1 once it is absorbed.
  std::vector<Index> path_;
  Index turn_ = 0;
  std::vector<Merge> merges_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::association::detail
