#include "support/harness.hpp"

template support::Outcome support::run<float>(const Problem&, const Setup&);
