#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "multilabel/arff.hpp"

namespace multilabel {

/// What the user said about the labels; at most one field is set.
struct LabelChoice {
  std::vector<std::string> names{};
  std::filesystem::path xml{};
  /// The first `count` attributes, or the last ones if it is negative.
  std::optional<int> count{};
};

/// The names of the labels of the ARFF file at `path`, in the order of its attributes: by `choice`,
/// else by a Mulan XML file of the same stem, else by MEKA's `-C`. Empty if none of them says.
std::vector<std::string> find_labels(const std::filesystem::path& path, const Header& header,
                                     const LabelChoice& choice);

/// The file's name without .gz and .arff.
std::string stem_of(const std::filesystem::path& path);

}  // namespace multilabel
