// What calls cost in memory, and how they share threads.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <new>
#include <poolfold/poolfold.hpp>

namespace {
std::atomic<std::size_t> allocated_bytes{0};
}

// Counts all of the library's own allocations. Eigen's tensors use malloc.
[[gnu::noinline]] void* operator new(std::size_t bytes, std::align_val_t alignment) {
  allocated_bytes += bytes;
  const auto unit = static_cast<std::size_t>(alignment);
  if (void* memory = std::aligned_alloc(unit, (bytes / unit + 1) * unit)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t bytes) {
  return operator new (bytes, std::align_val_t{alignof(std::max_align_t)});
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}

namespace {

namespace pf = poolfold;
using Eigen::Index;
using Rule = std::variant<pf::Max, pf::Average, pf::Stochastic>;
using Tensor = Eigen::Tensor<float, 4>;  // Column-major, so the batch is innermost.

struct Layer {
  pf::Pool<Rule, pf::Window<2>> pool;
  Tensor x;
  Tensor y{pool.output_shape(x.dimensions())};
  Tensor dx{x.dimensions()};
  pf::Saved saved{};
  std::mt19937_64 generator{};

  // Returns the bytes that it allocated.
  std::size_t step() {
    const std::size_t before = allocated_bytes;
    pool(x, y);
    pool.forward(x, y, saved, generator);
    pool.backward(x, y, saved, dx);
    return allocated_bytes - before;
  }
};

Layer make_layer(Rule rule, Index size, Index batch,
                 pf::Layout layout = pf::Layout::channels_first) {
  Tensor x =
      layout == pf::Layout::channels_first ? Tensor(batch, 16, 24, 24) : Tensor(24, 24, 16, batch);
  return {{rule, {.size = size, .stride = 1}, layout}, x.setConstant(1)};
}

const std::vector<Rule> rules{pf::Max{}, pf::Average{}, pf::Stochastic{}};

TEST(Memory, NothingIsAllocatedOnceWarm) {
  Eigen::ThreadPool threads(2);
  for (const Rule& rule : rules) {
    Layer first = make_layer(rule, 3, 128);
    Layer second = make_layer(rule, 7, 2, pf::Layout::spatial_first);
    EXPECT_GT(first.step() + second.step(), 0);
    EXPECT_EQ(first.step() + second.step(), 0);
    first.pool = first.pool.on(Eigen::ThreadPoolDevice(&threads, 2));
    first.step();
    EXPECT_EQ(first.step(), 0);
  }
}

TEST(Memory, ScratchDoesNotGrowWithTheBatch) {
  for (const pf::Layout layout : {pf::Layout::channels_first, pf::Layout::spatial_first}) {
    // A new thread has no scratch yet.
    const auto scratch_bytes = [&](Index batch) {
      Layer layer = make_layer(pf::Average{}, 7, batch, layout);
      layer.pool = layer.pool.on(Eigen::DefaultDevice{});
      return std::async(std::launch::async, [&] { return layer.step(); }).get();
    };
    EXPECT_LE(scratch_bytes(2048), scratch_bytes(512));
  }
}

TEST(Memory, SavedHoldsOneBytePerOutputOrNone) {
  for (const Rule& rule : rules) {
    Layer layer = make_layer(rule, 16, 8);
    layer.step();
    const auto outputs = static_cast<std::size_t>(layer.y.size());
    EXPECT_LE(layer.saved.bytes(), std::holds_alternative<pf::Average>(rule) ? 0 : outputs + 128);
  }
}

TEST(Threads, CanShareAPoolAndCallItFromInsideItsDevice) {
  Eigen::ThreadPool threads(2);
  Layer layer = make_layer(pf::Average{}, 3, 128);
  const auto pool = layer.pool.on(Eigen::ThreadPoolDevice(&threads, 2));
  std::vector<std::packaged_task<Tensor()>> tasks;
  std::vector<std::future<Tensor>> results;
  results.reserve(4);
  for (int i = 0; i < 4; ++i) {
    results.push_back(tasks.emplace_back([&] { return pool(layer.x); }).get_future());
  }
  for (auto& task : tasks) threads.Schedule([&task] { task(); });
  for (auto& result : results) {
    const Tensor y = result.get();
    EXPECT_EQ(std::count(y.data(), y.data() + y.size(), 1.0F), layer.y.size());
  }
}

}  // namespace
