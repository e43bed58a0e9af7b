// Times the suite beside the memory floor and the peers, after checking that their results agree.
// It takes Google Benchmark's options, such as --benchmark_filter=max/NCHW, and --threads.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <memory>

#include "ratio_table.hpp"
#include "workload.hpp"

namespace bench {
namespace {

template <class T>
using Named = std::vector<std::pair<std::string, T>>;

const std::vector<Case> suite{
    {"LeNet 1", 128, 32, 24, 3, 2, 0},    {"LeNet 2", 128, 64, 7, 3, 2, 0},
    {"ResNet stem", 1, 64, 112, 3, 2, 1}, {"ResNet stem, batch", 32, 64, 112, 3, 2, 1},
    {"VGG early", 8, 128, 112, 2, 2, 0},  {"VGG late", 1, 512, 14, 2, 2, 0},
    {"Inception", 8, 192, 28, 3, 1, 1},   {"YOLO SPPF", 1, 256, 20, 5, 1, 2},
    {"YOLO SPP", 1, 512, 19, 13, 1, 6},   {"Global", 32, 2048, 7, 7, 1, 0},
    {"RGB image", 8, 3, 224, 2, 2, 0}};
const Named<Rule> rules{
    {"max", pf::Max{}},       {"average", pf::Average{}}, {"stochastic", pf::Stochastic{}},
    {"hybrid", pf::Hybrid{}}, {"l_half", pf::LHalf{}},    {"lp_3.5", pf::Lp{3.5}}};
const Named<pf::Layout> layouts{{"NCHW", pf::Layout::channels_first},
                                {"NHWC", pf::Layout::channels_last}};
const Named<Phase> phases{
    {"infer", Phase::infer}, {"train", Phase::train}, {"backward", Phase::backward}};
const Named<Contender> contenders {
  {"poolfold", poolfold_call}, {"floor", floor_call},
#if defined(POOLFOLD_WITH_ONEDNN)
      {"oneDNN", onednn_call},
#endif
  {
    "patches", patches_call
  }
};

void require_agreement(const std::string& name, Workload& work, Phase phase,
                       const std::function<void()>& call) {
  Tensor& result = phase == Phase::backward ? work.dx : work.y;
  poolfold_call(work, phase)();
  const Tensor ours = result;
  result.setConstant(-777);
  call();
  const Eigen::Tensor<bool, 0, Eigen::RowMajor> agree =
      ((result - ours).abs() <= 1e-5F * (ours.abs() + 1.0F)).all();
  if (!agree()) throw std::runtime_error(name + " disagrees with poolfold");
}

// Only one workload is held at a time, so each is made when its first benchmark runs.
void add_row(const std::string& row, const std::function<Workload()>& make, Phase phase,
             Workload& sample) {
  for (const auto& [contender_name, contender] : contenders) {
    if (!contender(sample, phase)) continue;
    const std::string name = (row + "/").append(contender_name);
    benchmark::RegisterBenchmark(name.c_str(),
                                 [=, contender = contender](benchmark::State& state) {
                                   static std::string held_row, held_name;
                                   static std::unique_ptr<Workload> work;
                                   static std::function<void()> call;
                                   if (std::exchange(held_row, row) != row) {
                                     work = std::make_unique<Workload>(make());
                                   }
                                   if (std::exchange(held_name, name) != name) {
                                     call = contender(*work, phase);
                                     if (contender == poolfold_call || contender == floor_call) {
                                       call();
                                     } else {
                                       require_agreement(name, *work, phase, call);
                                     }
                                   }
                                   for ([[maybe_unused]] auto iteration : state) call();
                                 })
        ->UseRealTime()
        ->MinTime(0.01)
        ->Repetitions(5);
  }
}

void add_suite(const std::vector<Case>& cases) {
  for (const auto& [rule_name, rule] : rules) {
    for (const auto& [layout_name, layout] : layouts) {
      for (const auto& [phase_name, phase] : phases) {
        for (const Case& shape : cases) {
          // A tiny twin tells which contenders offer the call.
          Workload sample({shape.name, 1, 1, shape.size, shape.size, shape.stride, shape.pad},
                          layout, rule);
          const std::string row =
              (rule_name + "/").append(layout_name + "/").append(phase_name + "/");
          add_row(
              row + shape.name,
              [shape, layout = layout, rule = rule] { return Workload(shape, layout, rule); },
              phase, sample);
        }
      }
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  CLI::App app{"Times poolfold beside the memory floor and its peers"};
  int threads = 1;
  std::vector<std::array<Eigen::Index, 6>> shapes;
  app.add_option("--threads", threads, "Threads for poolfold and oneDNN; the floor has one")
      ->check(CLI::PositiveNumber);
  app.add_option("--case", shapes, "Instead of the suite: batch channels side size stride pad");
  CLI11_PARSE(app, argc, argv);
#if defined(_OPENMP)
  omp_set_num_threads(threads);
#endif

  std::vector<bench::Case> cases;
  cases.reserve(shapes.size());
  for (const auto& shape : shapes) {
    cases.push_back({CLI::detail::join(shape, " "), shape[0], shape[1], shape[2], shape[3],
                     shape[4], shape[5]});
  }
  bench::add_suite(cases.empty() ? bench::suite : cases);
  std::printf("float, %s, %d thread(s)\n", pf::instruction_set, Eigen::nbThreads());
  bench::RatioTable table;
  benchmark::RunSpecifiedBenchmarks(&table);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "\n%s\n", error.what());
  return 1;
}
