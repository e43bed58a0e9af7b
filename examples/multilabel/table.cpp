#include "multilabel/table.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>
#include <utility>

namespace multilabel {
namespace {

bool is_nominal(const Attribute& attribute) { return attribute.type == Attribute::Type::nominal; }

/// 0 or 1, or NaN for a level that means neither.
double truth_of(std::string_view level) {
  for (const auto& [no, yes] :
       {std::pair{"0", "1"}, {"0.0", "1.0"}, {"false", "true"}, {"no", "yes"}}) {
    if (equal_ignoring_case(level, no)) return 0;
    if (equal_ignoring_case(level, yes)) return 1;
  }
  return std::nan("");
}

}  // namespace

Schema make_schema(const Header& header, std::vector<std::string> labels, std::ostream& notes) {
  const std::set<std::string> is_label(labels.begin(), labels.end());
  Schema schema{{}, std::move(labels)};
  for (const Attribute& attribute : header.attributes) {
    if (is_label.contains(attribute.name)) continue;
    if (!attribute.has_values()) {
      notes << "note: attribute " << in_quotes(attribute.name)
            << " is left out: it is a string, a relation, or a date of an unsupported format\n";
    } else if (!is_nominal(attribute)) {
      schema.features.push_back({attribute.name});
    }
    // The first of two levels would only mirror the second, and fill a sparse table.
    for (std::size_t i = attribute.levels.size() == 2 ? 1 : 0; i < attribute.levels.size(); ++i) {
      schema.features.push_back({attribute.name, attribute.levels[i]});
    }
  }
  return schema;
}

/// A sparse matrix that grows by rows, whose entries may come in any order.
class TableReader::Builder {
 public:
  void add(int column, double value) {
    if (column >= 0 && value != 0) row_.emplace_back(column, static_cast<float>(value));
  }

  void end_row() {
    if (!std::ranges::is_sorted(row_)) std::ranges::sort(row_);
    for (const auto& [column, value] : row_) {
      columns_.push_back(column);
      values_.push_back(value);
    }
    starts_.push_back(static_cast<int>(values_.size()));
    row_.clear();
  }

  Index rows() const { return std::ssize(starts_) - 1; }
  Index entries() const { return std::ssize(values_); }
  Matrix matrix(Index columns) const {
    return Eigen::Map<const Matrix>(rows(), columns, entries(), starts_.data(), columns_.data(),
                                    values_.data());
  }

 private:
  std::vector<std::pair<int, float>> row_;
  std::vector<int> starts_{0}, columns_;
  std::vector<float> values_;
};

TableReader::TableReader(ArffReader& arff, Schema schema)
    : arff_(&arff), schema_(std::move(schema)), routes_(arff.header().attributes.size()) {
  if (schema_.features.empty()) arff.fail("no attribute is left to be a feature");
  if (std::max(std::ssize(schema_.features), std::ssize(schema_.labels)) > pa::max_columns) {
    arff.fail("features or labels exceed the limit of " + std::to_string(pa::max_columns));
  }
  Route* route = nullptr;
  for (int column = 0; const Feature& feature : schema_.features) {
    const Attribute& attribute = attribute_named(feature.attribute, route);
    if (is_nominal(attribute) != feature.level.has_value()) {
      arff.fail("attribute " + in_quotes(attribute.name) + " has another type than in training");
    }
    route->level_columns.resize(attribute.levels.size(), -1);
    if (!feature.level) {
      route->column = column;
    } else if (const auto level = attribute.level_positions.find(*feature.level);
               level != attribute.level_positions.end()) {
      route->level_columns[static_cast<std::size_t>(level->second)] = column;
    }
    route->all_columns.push_back(column++);
  }
  for (int column = 0; const std::string& label : schema_.labels) {
    attribute_named(label, route);
    route->is_label = true;
    route->column = column++;
  }
  // A sparse row omits a nominal attribute that has its first level.
  for (std::size_t i = 0; i < routes_.size(); ++i) {
    const std::vector<std::string>& levels = arff.header().attributes[i].levels;
    const Route& own = routes_[i];
    if (own.is_label ? !levels.empty() && truth_of(levels[0]) != 0
                     : !own.level_columns.empty() && own.level_columns[0] >= 0) {
      nonzero_when_omitted_.push_back(static_cast<int>(i));
    }
  }
}

const Attribute& TableReader::attribute_named(const std::string& name, Route*& route) {
  const Header& header = arff_->header();
  const auto found = header.positions.find(name);
  if (found == header.positions.end()) {
    arff_->fail("attribute " + in_quotes(name) + " is not declared");
  }
  const auto position = static_cast<std::size_t>(found->second);
  if (!header.attributes[position].has_values()) {
    arff_->fail("attribute " + in_quotes(name) + " must be numeric or nominal");
  }
  route = &routes_[position];
  return header.attributes[position];
}

void TableReader::code(Cell cell, Builder& features, Builder& labels) {
  const Attribute& attribute = arff_->header().attributes[static_cast<std::size_t>(cell.attribute)];
  const Route& route = routes_[static_cast<std::size_t>(cell.attribute)];
  const auto level = [&] { return static_cast<std::size_t>(cell.value); };
  if (route.is_label) {
    if (std::isnan(cell.value)) arff_->fail("label " + in_quotes(attribute.name) + " is missing");
    const double truth = is_nominal(attribute) ? truth_of(attribute.levels[level()]) : cell.value;
    if (truth != 0 && truth != 1) {
      arff_->fail("label " + in_quotes(attribute.name) +
                  " must be 0 or 1, false or true, no or yes");
    }
    labels.add(route.column, truth);
  } else if (route.all_columns.empty()) {
    return;
  } else if (std::isnan(cell.value)) {
    ++missing_;
    for (const int column : route.all_columns) features.add(column, cell.value);
  } else if (is_nominal(attribute)) {
    features.add(route.level_columns[level()], 1);
  } else if (std::abs(cell.value) <= std::numeric_limits<float>::max()) {
    features.add(route.column, cell.value);
  } else {
    arff_->fail("attribute " + in_quotes(attribute.name) + " is infinite, or too large for float");
  }
}

Table TableReader::read(Index most_rows) {
  Builder features;
  Builder labels;
  for (Row row; features.rows() < most_rows && arff_->next(row);) {
    for (const Cell cell : row.cells) code(cell, features, labels);
    for (const int attribute : nonzero_when_omitted_) {
      if (!std::ranges::binary_search(row.cells, attribute, {}, &Cell::attribute)) {
        code({attribute, 0}, features, labels);
      }
    }
    features.end_row();
    labels.end_row();
    weighted_ += row.weight != 1;
    if (features.rows() + features.entries() + labels.entries() >= most_entries) {
      arff_->fail("rows and non-zero values exceed the limit of " + std::to_string(most_entries));
    }
  }
  return {schema_, features.matrix(std::ssize(schema_.features)),
          labels.matrix(std::ssize(schema_.labels))};
}

void TableReader::write_notes(std::ostream& notes) const {
  if (missing_ > 0) {
    notes << "note: missing values take the training mean; there are " << missing_ << "\n";
  }
  if (weighted_ > 0) notes << "note: row weights are ignored; there are " << weighted_ << "\n";
}

Table read_table(const std::filesystem::path& path, const LabelChoice& choice,
                 std::ostream& notes) {
  ArffReader arff(path);
  TableReader reader(arff,
                     make_schema(arff.header(), find_labels(path, arff.header(), choice), notes));
  Table table = reader.read();
  reader.write_notes(notes);
  return table;
}

Eigen::ArrayXf known_means(const Matrix& features) {
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(features.cols());
  Eigen::ArrayXd known = sums + static_cast<double>(features.rows());
  for (Index at = 0; at < features.nonZeros(); ++at) {
    const int column = features.innerIndexPtr()[at];
    if (const float value = features.valuePtr()[at]; std::isnan(value)) {
      --known[column];
    } else {
      sums[column] += value;
    }
  }
  return (sums / known.max(1.0)).cast<float>();
}

Matrix with_missing_as(Matrix features, const Eigen::ArrayXf& means) {
  for (Index at = 0; at < features.nonZeros(); ++at) {
    if (float& value = features.valuePtr()[at]; std::isnan(value)) {
      value = means[features.innerIndexPtr()[at]];
    }
  }
  return features;
}

}  // namespace multilabel
