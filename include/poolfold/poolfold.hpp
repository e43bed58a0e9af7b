// Window pooling over Eigen tensors. Start at Pool, in pool.hpp.
#pragma once

#include "poolfold/pool.hpp"
#include "poolfold/rules/average.hpp"
#include "poolfold/rules/hybrid.hpp"
#include "poolfold/rules/l_half.hpp"
#include "poolfold/rules/lp.hpp"
#include "poolfold/rules/max.hpp"
#include "poolfold/rules/stochastic.hpp"
