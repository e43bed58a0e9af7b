#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <vector>

namespace bench {

/// Collects benchmarks named rule/layout/phase/case/contender, and prints a row for each case: the
/// fastest repetition of poolfold, and the other contenders as ratios to it.
class RatioTable : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  using Microseconds = std::map<std::string, double>;
  std::vector<std::pair<std::string, Microseconds>> rows_;
};

}  // namespace bench
