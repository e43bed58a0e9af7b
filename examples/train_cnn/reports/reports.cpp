#include "train_cnn/reports/reports.hpp"

#include <cmath>
#include <numeric>
#include <sstream>

#include "train_cnn/reports/svg.hpp"

namespace cnn {
namespace {

constexpr const char* blue = "#0072b2";
constexpr const char* orange = "#d55e00";

double mean(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

std::string mean_and_spread(const std::vector<double>& values) {
  if (values.empty()) return "none";
  const double centre = mean(values);
  if (values.size() == 1) return fixed(centre, 2);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return fixed(centre, 2) + " ± " +
         fixed(std::sqrt(squares / static_cast<double>(values.size() - 1)), 2);
}

std::vector<double> test_percentages(const StudyRow& row) {
  std::vector<double> values;
  values.reserve(row.runs.size());
  for (const Accuracies& run : row.runs) values.push_back(100 * run.held_out);
  return values;
}

void draw_curves(Svg& svg, double left, const std::vector<CurvePoint>& curve, const char* title,
                 double (*measure)(const Score&)) {
  constexpr double width = 340, top = 40, bottom = 280;
  std::vector<double> values;
  for (const CurvePoint& point : curve) {
    values.insert(values.end(), {measure(point.training), measure(point.held_out)});
  }
  const Axis x({0, curve.back().epoch}, left, left + width);
  const Axis y(values, bottom, top);
  svg.text({left + width / 2, 20}, title, "middle");
  svg.text({left + width / 2, bottom + 34}, "Epoch", "middle");
  svg.columns(x, top, bottom);
  svg.rows(y, left, left + width);
  for (const auto& [part, colour] :
       {std::pair{&CurvePoint::training, blue}, std::pair{&CurvePoint::held_out, orange}}) {
    std::vector<Point> points;
    for (const CurvePoint& point : curve) {
      points.push_back({x(point.epoch), y(measure(point.*part))});
      svg.dot(points.back(), colour);
    }
    svg.line(points, colour, 2);
  }
}

}  // namespace

std::string curves_csv(const std::vector<CurvePoint>& curve, const std::string& held_out) {
  std::ostringstream text;
  text << "step,epoch,train_loss,train_accuracy," << held_out << "_loss," << held_out
       << "_accuracy\n";
  for (const auto& [step, epoch, training, other] : curve) {
    text << step << ',' << epoch << ',' << training.loss() << ',' << training.accuracy() << ','
         << other.loss() << ',' << other.accuracy() << '\n';
  }
  return text.str();
}

std::string curves_svg(const std::vector<CurvePoint>& curve, const std::string& held_out) {
  Svg svg(840, 350);
  draw_curves(svg, 60, curve, "Loss", [](const Score& score) { return score.loss(); });
  draw_curves(svg, 470, curve, "Accuracy, %",
              [](const Score& score) { return 100 * score.accuracy(); });
  svg.text({420, 334}, "training batches", "end", blue);
  svg.text({440, 334}, held_out + " images", "start", orange);
  return svg.document();
}

std::string study_markdown(const std::vector<StudyTable>& tables) {
  std::ostringstream text;
  for (const auto& [data_set, rows] : tables) {
    text << "## " << data_set << "\n\n"
         << "| Pooling | Test accuracy, % | Training less test | Weight scale | Rate | Runs |\n"
         << "|---|---|---|---|---|---|\n";
    for (const StudyRow& row : rows) {
      std::vector<double> gaps;
      for (const auto& [test, training] : row.runs) {
        if (training) gaps.push_back(100 * (*training - test));
      }
      text << "| " << row.variant << " | " << mean_and_spread(test_percentages(row)) << " | "
           << mean_and_spread(gaps) << " | " << row.settings.weight_scale << " | "
           << row.settings.rate << " | " << row.runs.size();
      if (row.diverged > 0) text << ", and " << row.diverged << " diverged";
      text << " |\n";
    }
    text << '\n';
  }
  return text.str();
}

std::string study_svg(const std::vector<StudyTable>& tables) {
  constexpr double labels = 150, panel = 300, gap = 50, top = 40, pitch = 26;
  const double bottom = top + pitch * static_cast<double>(tables.front().rows.size());
  Svg svg(labels + (panel + gap) * static_cast<double>(tables.size()), bottom + 60);
  double left = labels;
  for (const auto& [data_set, rows] : tables) {
    std::vector<double> all;
    for (const StudyRow& row : rows) {
      for (const double value : test_percentages(row)) all.push_back(value);
    }
    const Axis x(all, left, left + panel);
    svg.text({left + panel / 2, 20}, data_set + ": test accuracy, %", "middle");
    svg.columns(x, top, bottom);
    double y = top + pitch / 2;
    for (const StudyRow& row : rows) {
      if (left == labels) svg.text({labels - 12, y}, row.variant, "end");
      svg.line({{left, y}, {left + panel, y}}, "#f0f0f0", 1);
      if (const auto values = test_percentages(row); !values.empty()) {
        svg.line({{x(mean(values)), y - 9}, {x(mean(values)), y + 9}}, orange, 2);
        for (const double value : values) svg.dot({x(value), y}, blue);
      }
      y += pitch;
    }
    left += panel + gap;
  }
  svg.text({labels, bottom + 42}, "Dots: seeds", "start", blue);
  svg.text({labels + 100, bottom + 42}, "Bars: means", "start", orange);
  return svg.document();
}

}  // namespace cnn
