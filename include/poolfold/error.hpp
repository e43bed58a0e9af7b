#pragma once

#include <sstream>
#include <stdexcept>

#include "poolfold/config.hpp"

namespace poolfold::inline POOLFOLD_TARGET {

/// Throws std::invalid_argument with `parts` written one after another.
template <class... Parts>
[[noreturn]] POOLFOLD_COLD void refuse(Parts... parts) {
  std::ostringstream message;
  ((message << "poolfold: ") << ... << parts);
  throw std::invalid_argument(message.str());
}

}  // namespace poolfold::inline POOLFOLD_TARGET
