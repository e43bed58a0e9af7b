#include "support/harness.hpp"

template support::Outcome support::run<double>(const Problem&, const Setup&);
