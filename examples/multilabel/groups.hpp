// Shows the groups of a pooling.
#pragma once

#include <filesystem>
#include <ostream>

#include "multilabel/table.hpp"
#include "poolfold/association/pooling.hpp"

namespace multilabel {

/// One line a group, with its members' weights and names, the heaviest first.
void list_groups(const pa::Pooling& pooling, const Schema& schema, std::ostream& out);

/// Saves a PNG of `correlation`, ordered by group and with each group framed.
void draw_groups(const pa::Pooling& pooling, const Schema& schema,
                 const Eigen::MatrixXf& correlation, const std::filesystem::path& path);

}  // namespace multilabel
