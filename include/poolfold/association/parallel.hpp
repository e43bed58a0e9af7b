#pragma once

#include <algorithm>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "poolfold/config.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association::detail {

/// Fewer steps than this, of about a nanosecond each, do not repay waking a thread.
inline constexpr Index least_parallel_work = 200'000;

/// Calls `task(first, size)` on consecutive pieces of [0, count), on Eigen's threads when `work` is
/// large. The pieces do not depend on the number of threads, so neither do results.
template <class Task>
void for_each_piece(Index count, Index piece, [[maybe_unused]] Index work, Task task) {
  const auto run = [&](Index first) { task(first, (std::min)(piece, count - first)); };
#ifdef _OPENMP
  if (work >= least_parallel_work && count > piece && Eigen::nbThreads() > 1 &&
      omp_in_parallel() == 0) {
    std::exception_ptr failure;  // One that left the parallel region would end the process.
#pragma omp parallel for schedule(dynamic) num_threads(Eigen::nbThreads())
    for (Index first = 0; first < count; first += piece) {
      try {
        run(first);
      } catch (...) {
#pragma omp critical(poolfold_association_failure)
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  for (Index first = 0; first < count; first += piece) run(first);
}

/// Runs `task` with its matrix products on one thread. Eigen shares out even small products, and
/// its threads spin for each other: thousands in a row gain little, and take a hundred times longer
/// when a core is busy. It has no switch for one caller, but it holds back inside a parallel
/// region.
template <class Task>
void with_serial_products(Index work, Task task) {
  for_each_piece(2, 1, work, [&](Index first, Index /*size*/) {
    if (first == 0) task();
  });
}

}  // namespace poolfold::inline POOLFOLD_TARGET::association::detail
