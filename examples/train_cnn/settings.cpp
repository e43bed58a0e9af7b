#include "train_cnn/settings.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace cnn {
namespace {

/// The fewest digits that read back as `value`.
template <class Number>
std::string option(const std::string& name, Number value) {
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  return name + std::string(digits.data(), end);
}

}  // namespace

std::int64_t steps_for(double epochs, int images, int batch) {
  return static_cast<std::int64_t>(std::ceil(epochs * images / std::min(batch, images)));
}

std::string command_line(const Settings& settings) {
  std::string line = "--pool " + settings.pool;
  if (settings.pool_parameter) line += option(" --pool-parameter ", *settings.pool_parameter);
  if (settings.dropout > 0) line += option(" --dropout ", settings.dropout);
  if (settings.drop_connect > 0) line += option(" --dropconnect ", settings.drop_connect);
  if (settings.augment) line += " --augment";
  if (settings.batch_norm) line += " --batch-norm";
  return line + option(" --maps ", settings.maps[0]) + option(",", settings.maps[1]) +
         option(" --hidden ", settings.hidden) + option(" --weight-scale ", settings.weight_scale) +
         option(" --rate ", settings.rate) + option(" --momentum ", settings.momentum) +
         option(" --decay ", settings.decay) + option(" --batch ", settings.batch) +
         option(" --steps ", settings.steps) + option(" --warm-up ", settings.warm_up) +
         option(" --clip ", settings.clip) + option(" --seed ", settings.seed);
}

}  // namespace cnn
