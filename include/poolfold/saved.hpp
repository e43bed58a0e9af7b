#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "poolfold/cpu/call.hpp"
#include "poolfold/layout.hpp"

namespace poolfold::inline POOLFOLD_TARGET {

/// What `backward` needs from `forward`. It owns its data, and a later `forward` reuses its memory.
class Saved {
 public:
  Saved() = default;
  Saved(const Saved&) = default;
  Saved(Saved&& other) noexcept { *this = std::move(other); }
  Saved& operator=(const Saved& other) { return *this = Saved(other); }
  Saved& operator=(Saved&& other) noexcept {
    if (this == &other) return *this;
    origin_ = std::exchange(other.origin_, std::nullopt);
    record_ = std::move(other.record_);
    return *this;
  }
  ~Saved() = default;

  /// The heap memory that it holds.
  std::size_t bytes() const { return record_.taps.bytes() + record_.coefficients.bytes(); }

 private:
  template <class, WindowKind>
  friend class Pool;

  // The call that filled it.
  struct Origin {
    std::string_view rule;
    double parameter = 0;
    std::string_view scalar;
    bool column_major = false;
    Placement placement;
  };

  const Shape& input_shape(std::size_t rank) const {
    if (!origin_) refuse("saved is empty; pass it to forward first");
    const Shape& shape = origin_->placement.input;
    if (shape.rank != rank) {
      refuse("saved is from an input of shape ", shape, ", not of rank ", rank);
    }
    return shape;
  }

  const cpu::Record& record_for(const Origin& call) const {
    const Shape& shape = input_shape(call.placement.input.rank);
    const Origin& own = *origin_;
    if (own.rule != call.rule) refuse("saved is from the rule ", own.rule, ", not ", call.rule);
    if (own.parameter != call.parameter) {
      refuse("saved is from the rule ", own.rule, " with parameter ", own.parameter, ", not ",
             call.parameter);
    }
    if (own.scalar != call.scalar) {
      refuse("saved is from the scalar type ", own.scalar, ", not ", call.scalar);
    }
    if (own.column_major != call.column_major) refuse("saved is from the other storage order");
    if (own.placement.layout != call.placement.layout) refuse("saved is from another layout");
    if (shape != call.placement.input) {
      refuse("saved is from an input of shape ", shape, ", not ", call.placement.input);
    }
    if (own.placement.geometry != call.placement.geometry) refuse("saved is from another window");
    return record_;
  }

  std::optional<Origin> origin_;
  cpu::Record record_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET
