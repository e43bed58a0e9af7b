// Times the association module:  association_speed [--benchmark_...] [FILE.arff]...
// Each file adds the reading of it and the fitting of its poolings.
#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "multilabel/model.hpp"
#include "poolfold/association.hpp"

namespace {

namespace pa = poolfold::association;
using pa::Index;
using RowMajor = poolfold::nn::Batch<float>;
using Sparse = pa::SparseRows<float>;

constexpr pa::PairingOptions published{.threshold = 0, .layers = 5};

/// The arguments are rows, columns and threads.
template <class Matrix>
Matrix make_samples(const benchmark::State& state) {
  // A few shared factors under noise, so that the columns have something to pair by.
  constexpr Index factors = 8;
  Eigen::MatrixXf samples = Eigen::MatrixXf::Random(state.range(0), state.range(1));
  samples += Eigen::MatrixXf::Random(samples.rows(), factors) *
             Eigen::MatrixXf::Random(factors, samples.cols());
  return samples;
}

Sparse random_sparse(Index rows, Index columns, Index per_row) {
  poolfold::nn::Random random(1);
  Sparse matrix(rows, columns);
  matrix.reserve(rows * (per_row + 2));
  const auto step = [&] {
    return static_cast<Index>(random() % static_cast<std::size_t>(2 * columns / per_row - 1));
  };
  for (Index row = 0; row < rows; ++row) {
    matrix.startVec(row);
    for (Index j = step(); j < columns; j += 1 + step()) matrix.insertBack(row, j) = 1;
  }
  matrix.finalize();
  return matrix;
}

/// One value in twenty is stored.
template <>
Sparse make_samples<Sparse>(const benchmark::State& state) {
  return random_sparse(state.range(0), state.range(1), state.range(1) / 20);
}

Sparse make_labels(Index rows) { return random_sparse(rows, 50, 3); }

template <class Work>
void measure(benchmark::State& state, Work work) {
  Eigen::setNbThreads(static_cast<int>(state.range(2)));
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(work());
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  // Of the whole process so far: filter for one benchmark to learn its own.
  state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

void bare_rank_update(benchmark::State& state) {
  const auto x = make_samples<Eigen::MatrixXf>(state);
  Eigen::MatrixXf gram = Eigen::MatrixXf::Zero(x.cols(), x.cols());
  measure(state,
          [&] { return gram.selfadjointView<Eigen::Lower>().rankUpdate(x.transpose()).rows(); });
}

/// The floor for pooling: reading the samples once.
void bare_sum(benchmark::State& state) {
  const auto x = make_samples<Eigen::MatrixXf>(state);
  measure(state, [&] { return x.sum(); });
}

template <class Matrix>
void pearson(benchmark::State& state) {
  const auto x = make_samples<Matrix>(state);
  measure(state, [&] { return pa::pearson(x); });
}

template <class Matrix>
void fit(benchmark::State& state) {
  const auto x = make_samples<Matrix>(state);
  measure(state, [&] { return pa::fit(x, published); });
}

template <class Matrix>
void fit_label_aware(benchmark::State& state) {
  const auto x = make_samples<Matrix>(state);
  const Sparse y = make_labels(x.rows());
  measure(state, [&] { return pa::fit(x, y, {.width = x.cols() / 10}); });
}

template <class Matrix>
void forward(benchmark::State& state) {
  const auto x = make_samples<Matrix>(state);
  const pa::Pooling pooling = pa::fit(x, published);
  measure(state, [&] { return pooling(x); });
}

/// Five epochs, with no rehearsal.
void train(benchmark::State& state) {
  const auto x = make_samples<RowMajor>(state);
  const Sparse y = make_labels(x.rows());
  measure(state, [&] { return pa::Network<float>::fit(x, y, {.epochs = 5, .validation = 0}); });
}

void add(const std::string& name, const std::function<void(benchmark::State&)>& run,
         const std::vector<std::pair<Index, Index>>& shapes) {
  auto* entry = benchmark::RegisterBenchmark(name.c_str(), run);
  entry->ArgNames({"rows", "columns", "threads"})->Unit(benchmark::kMillisecond)->UseRealTime();
  for (const auto& [rows, columns] : shapes) {
    entry->Args({rows, columns, 1})->Args({rows, columns, 2});
  }
}

void add_file(const std::filesystem::path& path) {
  const auto read = [path] {
    std::ostream silence(nullptr);
    return multilabel::read_table(path, {}, silence);
  };
  const auto fit_with = [read](const pa::NetworkOptions& options) {
    return [=](benchmark::State& state) {
      const multilabel::Table table = read();
      measure(state, [&] { return multilabel::fit_pooling(table, options); });
    };
  };
  const std::string name = multilabel::stem_of(path);
  const multilabel::Table table = read();
  const std::pair shape{table.rows(), table.features.cols()};
  add(name + "_read", [read](benchmark::State& state) { measure(state, read); }, {shape});
  add(name + "_fit", fit_with(pa::NetworkOptions::paper()), {shape});
  add(name + "_fit_label_aware", fit_with({}), {shape});
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const std::vector<std::pair<Index, Index>> dense{
      {200, 20}, {1'000'000, 16}, {2'000, 300}, {200, 4'000}, {10'000, 2'000}};
  const std::vector<std::pair<Index, Index>> sparse{{500, 100}, {27'000, 2'150}, {270'000, 2'150}};
  add("bare_rank_update", bare_rank_update, dense);
  add("pearson", pearson<Eigen::MatrixXf>, dense);
  add("fit", fit<Eigen::MatrixXf>, dense);
  add("fit_row_major", fit<RowMajor>, dense);
  add("fit_sparse", fit<Sparse>, sparse);
  add("fit_label_aware", fit_label_aware<Eigen::MatrixXf>, dense);
  add("fit_label_aware_sparse", fit_label_aware<Sparse>, sparse);
  add("bare_sum", bare_sum, dense);
  add("forward", forward<Eigen::MatrixXf>, dense);
  add("forward_row_major", forward<RowMajor>, dense);
  add("forward_sparse", forward<Sparse>, sparse);
  add("train", train, {{500, 72}, {20'000, 1'000}});
  for (int i = 1; i < argc; ++i) add_file(argv[i]);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
