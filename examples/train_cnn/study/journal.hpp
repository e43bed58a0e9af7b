#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "train_cnn/data.hpp"

namespace cnn {

struct Accuracies {
  double held_out;
  std::optional<double> training{};
};

/// The finished runs on one data set, in a JSON file. Each is filed under its whole command line,
/// so a study with other settings cannot mistake it for one of its own.
class Journal {
 public:
  using Entry = std::optional<Accuracies>;  ///< Empty for a run that diverged.

  /// Throws std::runtime_error if the file exists and is not a journal of `data`.
  Journal(std::filesystem::path path, const DataSet& data);

  /// Calls `run` and saves its result, unless the journal has one.
  Entry find_or_run(const std::string& command_line, const std::function<Entry()>& run);

 private:
  void load();
  void save() const;

  std::filesystem::path path_;
  std::uint64_t checksum_;
  std::map<std::string, Entry> runs_;
};

}  // namespace cnn
