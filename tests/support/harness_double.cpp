#include "support/harness.hpp"
#include "support/kernels.hpp"

template support::Outcome support::run<double>(const Problem&, const Setup&);
