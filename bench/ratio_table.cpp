#include "ratio_table.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <limits>

namespace bench {
namespace {

const std::array<std::string, 3> peers{"floor", "oneDNN", "patches"};

// Each row of a summary holds a list of ratios for each peer.
using Ratios = std::array<std::vector<double>, peers.size()>;

void print_heading(const char* title, const char* second) {
  std::printf("\n%-44s %10s %11s %12s %13s\n", title, second, "ours/floor", "oneDNN/ours",
              "patches/ours");
}

void print_geometric_means(const Ratios& ratios) {
  for (std::size_t peer = 0; peer < peers.size(); ++peer) {
    double logarithms = 0;
    for (const double ratio : ratios[peer]) logarithms += std::log(ratio);
    const int width = 11 + static_cast<int>(peer);
    if (ratios[peer].empty()) {
      std::printf(" %*s", width, "-");
    } else {
      std::printf(" %*.2f", width, std::exp(logarithms / static_cast<double>(ratios[peer].size())));
    }
  }
  std::printf("\n");
}

}  // namespace

bool RatioTable::ReportContext(const Context& context) {
  PrintBasicContext(&GetErrorStream(), context);
  return true;
}

void RatioTable::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    if (run.run_type != Run::RT_Iteration) continue;
    const std::string& name = run.run_name.function_name;
    const std::string row = name.substr(0, name.rfind('/'));
    if (rows_.empty() || rows_.back().first != row) {
      rows_.emplace_back(row, Microseconds{});
      std::fprintf(stderr, "\r%-60s", row.c_str());
    }
    const double time = 1e6 * run.real_accumulated_time / static_cast<double>(run.iterations);
    double& fastest =
        rows_.back().second.try_emplace(name.substr(row.size() + 1), time).first->second;
    fastest = std::min(fastest, time);
  }
}

void RatioTable::Finalize() {
  std::fprintf(stderr, "\r%-60s\r", "");
  std::map<std::string, Ratios> summaries;
  print_heading("Case", "ours, us");
  for (const auto& [row, times] : rows_) {
    if (!times.contains("poolfold")) continue;
    const double ours = times.at("poolfold");
    const std::string rule = row.substr(0, row.find('/'));
    Ratios own;
    for (std::size_t peer = 0; peer < peers.size(); ++peer) {
      if (!times.contains(peers[peer])) continue;
      const double theirs = times.at(peers[peer]);
      const double ratio = peers[peer] == "floor" ? ours / theirs : theirs / ours;
      own[peer].push_back(ratio);
      summaries[row.substr(0, row.rfind('/'))][peer].push_back(ratio);
      if (rule == "max" || rule == "average") {
        summaries["all of max and average"][peer].push_back(ratio);
      }
    }
    std::printf("%-44s %10.1f", row.c_str(), ours);
    print_geometric_means(own);
  }
  print_heading("Geometric means", "cases");
  for (const auto& [group, ratios] : summaries) {
    std::printf("%-44s %10zu", group.c_str(), std::max(ratios[0].size(), ratios[1].size()));
    print_geometric_means(ratios);
  }
}

}  // namespace bench
