#include "train_cnn/reports/svg.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace cnn {
namespace {

constexpr const char* grid_colour = "#dddddd";

std::string attribute(const std::string& name, const std::string& value) {
  return " " + name + "=\"" + value + "\"";
}
std::string attribute(const std::string& name, double value) {
  return attribute(name, fixed(value, 1));
}

std::string escaped(const std::string& words) {
  std::string text;
  for (const char letter : words) {
    if (letter == '<' || letter == '>' || letter == '&') {
      text += "&#" + std::to_string(letter) + ";";
    } else {
      text += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;  // XML forbids controls.
    }
  }
  return text;
}

}  // namespace

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

Axis::Axis(const std::vector<double>& values, double first_pixel, double last_pixel)
    : first_pixel_(first_pixel), last_pixel_(last_pixel) {
  const double least = values.empty() ? 0 : std::ranges::min(values);
  const double most = values.empty() ? 0 : std::ranges::max(values);
  const double rough = std::max(most - least, 1e-3 * std::max(most, 1.0)) / 6;
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  step_ = decade * (rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
  low_ = std::floor(least / step_) * step_;
  constexpr double overhang = 0.01;  // A run of 30.001 epochs should not add a tick.
  steps_ = std::max(static_cast<int>(std::ceil((most - low_) / step_ - overhang)), 1);
}

double Axis::operator()(double value) const {
  return std::lerp(first_pixel_, last_pixel_, (value - low_) / (step_ * steps_));
}

std::vector<double> Axis::ticks() const {
  std::vector<double> values;
  for (int i = 0; i <= steps_; ++i) values.push_back(low_ + i * step_);
  return values;
}

std::string Axis::label(double tick) const {
  return fixed(tick, std::max(static_cast<int>(std::ceil(-std::log10(step_) - 1e-9)), 0));
}

Svg::Svg(double width, double height)
    : elements_("<svg" + attribute("xmlns", "http://www.w3.org/2000/svg") +
                attribute("width", width) + attribute("height", height) +
                attribute("font-family", "sans-serif") + attribute("font-size", 13) + ">\n<rect" +
                attribute("width", width) + attribute("height", height) +
                attribute("fill", "white") + "/>\n") {}

void Svg::text(Point at, const std::string& words, const char* anchor, const char* colour) {
  constexpr double half_height = 4;
  elements_ += "<text" + attribute("x", at.x) + attribute("y", at.y + half_height) +
               attribute("text-anchor", anchor) + attribute("fill", colour) + ">" + escaped(words) +
               "</text>\n";
}

void Svg::line(const std::vector<Point>& points, const char* colour, double width) {
  std::string path;
  for (const auto [x, y] : points) path += fixed(x, 1) + "," + fixed(y, 1) + " ";
  elements_ += "<polyline" + attribute("points", path) + attribute("fill", "none") +
               attribute("stroke", colour) + attribute("stroke-width", width) + "/>\n";
}

void Svg::dot(Point at, const char* colour) {
  elements_ += "<circle" + attribute("cx", at.x) + attribute("cy", at.y) + attribute("r", 3) +
               attribute("fill", colour) + "/>\n";
}

void Svg::columns(const Axis& x, double top, double bottom) {
  for (const double tick : x.ticks()) {
    line({{x(tick), top}, {x(tick), bottom}}, grid_colour, 1);
    text({x(tick), bottom + 14}, x.label(tick), "middle");
  }
}

void Svg::rows(const Axis& y, double left, double right) {
  for (const double tick : y.ticks()) {
    line({{left, y(tick)}, {right, y(tick)}}, grid_colour, 1);
    text({left - 6, y(tick)}, y.label(tick), "end");
  }
}

}  // namespace cnn
