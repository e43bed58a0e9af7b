// Stacked pairing for a table with more columns than rows, whose correlation matrix would dwarf it.
#pragma once

#include <algorithm>
#include <atomic>
#include <numeric>
#include <optional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "poolfold/association/tiles.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association::detail {

/// Whether to do without a columns x columns matrix. Up to 64 MiB, it is worth the time it saves.
inline bool is_wide(Index rows, Index columns) { return columns > (std::max)(rows, Index{4096}); }

/// Gives the pairs of `greedy_pairs` from a short list of candidates for each neuron.
///
/// The neurons are put in order, and each lists only later ones, so every association is computed
/// once. Those that correlate with many come first. Otherwise they would fill everyone's list, and
/// be taken at once. A list that runs out is filled again from the neurons that are still free.
template <class Values>
class CandidatePairing {
 public:
  /// Only the neurons in `free` may pair.
  CandidatePairing(const CorrelatedColumns<Values>& source, const Stack& stack,
                   std::vector<Index> free)
      : source_(&source),
        stack_(&stack),
        free_(std::move(free)),
        neurons_(stack.groups().size()),
        associated_(neurons_.size()) {}

  std::vector<Parents> pairs() {
    put_in_order();
    for (std::vector<Index> owners = free_; !owners.empty(); owners = shortest_lists()) {
      fill_lists(owners);
      if (take_pairs()) break;
    }
    return pairs_;
  }

  /// After `pairs`: whether any association of this neuron reaches the threshold.
  bool is_associated(Index neuron) const { return associated_.begin()[neuron]; }

 private:
  static constexpr std::size_t list_size = 16;

  struct Candidate {
    float association;
    int owner, other;

    /// A weaker pair is less. Among equals, so is the one with the higher indices.
    bool operator<(const Candidate& rival) const {
      if (association != rival.association) return association < rival.association;
      return std::minmax(owner, other) > std::minmax(rival.owner, rival.other);
    }
  };

  struct Neuron {
    Index place = 0;
    bool taken = false;
    std::vector<Candidate> list;       ///< The strongest last.
    std::optional<Candidate> limit{};  ///< Stronger than all that found no room in the list.
  };

  Neuron& at(Index neuron) { return neurons_.begin()[neuron]; }

  void put_in_order() {
    std::vector<Index> probes;
    for (std::size_t i = 0; i < free_.size(); i += free_.size() / 96 + 1)
      probes.push_back(free_[i]);
    Eigen::ArrayXf strength = Eigen::ArrayXf::Zero(std::ssize(neurons_));
    const auto probe_panels = make_panels(*source_, *stack_, probes);
    for (const auto& panel : make_panels(*source_, *stack_, free_)) {
      Tiles<Values> tiles(*source_, panel);
      Eigen::ArrayXf sums = Eigen::ArrayXf::Zero(std::ssize(panel.neurons));
      for (const auto& other : probe_panels) {
        const auto tile = tiles.with(other);
        for (Index j = 0; j < tile.cols(); ++j) sums += tile.col(j).square();
      }
      for (Index i = 0; const Index neuron : panel.neurons) strength[neuron] = sums[i++];
    }
    std::sort(free_.begin(), free_.end(), [&](Index a, Index b) {
      return std::pair{-strength[a], a} < std::pair{-strength[b], b};
    });
    for (Index place = 0; const Index neuron : free_) at(neuron).place = place++;
  }

  void fill_lists(const std::vector<Index>& owners) {
    const auto own = make_panels(*source_, *stack_, owners);
    const auto others = make_panels(*source_, *stack_, free_);
    nn::for_each_job(std::ssize(own), [&](Index job) {
      const Panel<Values>& panel = own.begin()[job];
      Tiles<Values> tiles(*source_, panel);
      Eigen::ArrayXf floors =
          Eigen::ArrayXf::Constant(std::ssize(panel.neurons), stack_->threshold());
      for (const Index neuron : panel.neurons) at(neuron).list.clear();
      for (const Panel<Values>& other : others) {
        if (at(other.neurons.back()).place <= at(panel.neurons.front()).place) continue;
        offer(tiles.with(other), panel.neurons, other.neurons, floors);
      }
      for (const Index neuron : panel.neurons) {
        auto& list = at(neuron).list;
        std::sort(list.begin(), list.end());
        at(neuron).limit = list.size() == list_size ? std::optional{list[0]} : std::nullopt;
        if (!list.empty()) associated_.begin()[neuron] = true;
      }
    });
  }

  /// Until it is sorted, a list is a heap with its weakest on top. `floors` is what enters each.
  template <class Tile>
  void offer(const Tile& tile, std::span<const Index> owners, std::span<const Index> others,
             Eigen::ArrayXf& floors) {
    using Run = simd::Pack<float>;
    constexpr Index run = simd::lanes<Run>;
    const Index whole = tile.rows() / run * run;
    const auto stronger = [](const Candidate& a, const Candidate& b) { return b < a; };
    const auto consider = [&](Index i, Index other, float association) {
      Neuron& owner = at(owners.begin()[i]);
      if (owner.place >= at(other).place) return;
      const Candidate next{association, int(owners.begin()[i]), int(other)};
      if (owner.list.size() == list_size) {
        if (next < owner.list[0]) return;
        std::pop_heap(owner.list.begin(), owner.list.end(), stronger);
        owner.list.pop_back();
      }
      owner.list.push_back(next);
      std::push_heap(owner.list.begin(), owner.list.end(), stronger);
      if (owner.list.size() == list_size) floors[i] = owner.list[0].association;
    };
    for (Index j = 0; const Index other : others) {
      const auto column = tile.col(j++);
      if (!is_associated(other) && column.maxCoeff() >= stack_->threshold()) {
        // A tile on the diagonal also holds a neuron's association with itself.
        for (Index i = 0; const Index owner : owners) {
          if (column[i++] >= stack_->threshold() && owner != other)
            associated_.begin()[other] = true;
        }
      }
      const float* const values = column.data();
      const float* const floor = floors.data();
      const auto consider_each = [&](Index first, Index end) {
        for (Index i = first; i < end; ++i) {
          if (values[i] >= floor[i]) consider(i, other, values[i]);
        }
      };
      for (Index i = 0; i < whole; i += run) {
        if (simd::any(simd::load<Run>(values + i) >= simd::load<Run>(floor + i))) [[unlikely]] {
          consider_each(i, i + run);
        }
      }
      consider_each(whole, column.size());
    }
  }

  /// No free pair that this neuron owns is stronger.
  std::optional<Candidate> best_of(Index neuron) {
    const Neuron& own = at(neuron);
    return own.list.empty() ? own.limit : own.list.back();
  }

  /// Takes pairs, strongest first. False if the next could be one that no list holds.
  bool take_pairs() {
    std::priority_queue<Candidate> queue;
    for (const Index neuron : free_) {
      if (const auto best = best_of(neuron)) queue.push(*best);
    }
    while (!queue.empty()) {
      const auto [association, owner, other] = queue.top();
      queue.pop();
      if (at(owner).taken) continue;
      if (at(owner).list.empty()) return false;
      if (at(other).taken) {
        at(owner).list.pop_back();
        if (const auto best = best_of(owner)) queue.push(*best);
      } else {
        pairs_.push_back({(std::min)(owner, other), (std::max)(owner, other)});
        at(owner).taken = at(other).taken = true;
      }
    }
    return true;
  }

  /// The neurons whose lists have run out or soon will, as many as repay a pass over the table.
  std::vector<Index> shortest_lists() {
    constexpr std::size_t most = 2 * Panel<Values>::usual_columns;
    std::erase_if(free_, [&](Index neuron) { return at(neuron).taken; });
    std::vector<Index> owners;
    for (const Index neuron : free_) {
      Neuron& own = at(neuron);
      std::erase_if(own.list, [&](const Candidate& pair) { return at(pair.other).taken; });
      if (own.limit && own.list.size() <= list_size / 4) owners.push_back(neuron);
    }
    std::sort(owners.begin(), owners.end(),
              [&](Index a, Index b) { return *at(b).limit < *at(a).limit; });
    owners.resize((std::min)(owners.size(), most));
    std::sort(owners.begin(), owners.end(),
              [&](Index a, Index b) { return at(a).place < at(b).place; });
    return owners;
  }

  const CorrelatedColumns<Values>* source_;
  const Stack* stack_;
  std::vector<Index> free_;
  std::vector<Neuron> neurons_;
  /// Apart from `neurons_`, so that it stays in the cache: every tile reads it for each column.
  std::vector<std::atomic<bool>> associated_;
  std::vector<Parents> pairs_;
};

/// The whole matrix of the top layer.
template <class Values>
Eigen::MatrixXf top_association(const CorrelatedColumns<Values>& source, const Stack& stack) {
  std::vector<Index> all(stack.groups().size());
  std::iota(all.begin(), all.end(), 0);
  const auto panels = make_panels(source, stack, all);
  Eigen::MatrixXf association(std::ssize(all), std::ssize(all));
  nn::for_each_job(std::ssize(panels), [&](Index job) {
    const Panel<Values>& own = panels.begin()[job];
    Tiles<Values> tiles(source, own);
    for (const Panel<Values>& other : std::span(panels.begin(), panels.begin() + job + 1)) {
      const auto tile = tiles.with(other);
      association.block(own.neurons[0], other.neurons[0], tile.rows(), tile.cols()) = tile;
    }
  });
  mirror(association);
  return association;
}

/// The groups of `stacked_pairs`. Each layer takes a pass over all products, until one is down to a
/// quarter of the columns. Its matrix, a sixteenth of theirs, then serves the rest.
template <class Values>
std::vector<Group> wide_stacked_pairs(const CorrelatedColumns<Values>& source,
                                      const PairingOptions& options) {
  Stack stack(source.values.cols(), options,
              [&](const Group& a, const Group& b) { return source.covariance(a, b); });
  std::vector<Index> hopeful(stack.groups().size());
  std::iota(hopeful.begin(), hopeful.end(), 0);
  while (stack.is_open() && std::ssize(stack.groups()) > source.values.cols() / 4 + 1) {
    CandidatePairing<Values> pairing(source, stack, std::exchange(hopeful, {}));
    if (!stack.add_layer(pairing.pairs())) return stack.groups();
    // A mean is no larger than its terms, so a neuron with none at the threshold never pairs.
    for (Index neuron = 0; const Parents parents : stack.layers().back()) {
      if (pairing.is_associated(parents.first)) hopeful.push_back(neuron);
      ++neuron;
    }
  }
  if (stack.is_open()) stack.finish(top_association(source, stack));
  return stack.groups();
}

}  // namespace poolfold::inline POOLFOLD_TARGET::association::detail
