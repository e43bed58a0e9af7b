#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "poolfold/core/callback.hpp"
#include "poolfold/core/digest.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// Rises and falls with the memory of the Lists that this thread makes and destroys. Its change
/// while a plan is built is that plan's size.
inline Index& list_bytes() {
  thread_local Index bytes = 0;
  return bytes;
}

/// The part of std::vector that plans need. They have lists of some twenty types, and instantiating
/// std::vector for each would add a second to the compilation of every file that pools.
template <class T>
class List {
 public:
  List() = default;
  POOLFOLD_NOINLINE explicit List(std::size_t size)
      : items_(new T[size]()), size_(size), room_(size) {
    list_bytes() += bytes();
  }
  // These two delegate, so that the destructor runs if a later allocation fails.
  POOLFOLD_COLD List(std::initializer_list<T> items) : List() {
    for (const T& item : items) push_back(item);
  }
  POOLFOLD_COLD List(const List& other) : List(other.size_) {
    for (std::size_t i = 0; i < size_; ++i) items_[i] = other.items_[i];
  }
  List(List&& other) noexcept { swap(other); }
  List& operator=(List other) noexcept {
    swap(other);
    return *this;
  }
  POOLFOLD_NOINLINE ~List() {
    if (items_ != nullptr) list_bytes() -= bytes();
    delete[] items_;
  }

  void push_back(const T& item) { push_back(T(item)); }
  void push_back(T&& item) {
    if (size_ == room_) reserve(size_ == 0 && sizeof(T) <= 64 ? 8 : 2 * size_ + 1);
    items_[size_++] = static_cast<T&&>(item);
  }
  /// `room` must not be less than the size.
  POOLFOLD_NOINLINE void reserve(std::size_t room) {
    List larger;
    larger.items_ = new T[room];
    larger.room_ = room;
    list_bytes() += larger.bytes();
    for (; larger.size_ < size_; ++larger.size_)
      larger.items_[larger.size_] = static_cast<T&&>(items_[larger.size_]);
    swap(larger);
  }

  bool operator==(const List& other) const {
    std::size_t same = 0;
    while (same < size_ && same < other.size_ && items_[same] == other.items_[same]) ++same;
    return same == size_ && same == other.size_;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  T& back() { return items_[size_ - 1]; }
  T& operator[](std::size_t i) { return items_[i]; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  const T& back() const { return items_[size_ - 1]; }
  const T& operator[](std::size_t i) const { return items_[i]; }

 private:
  // With what an allocator keeps for itself, and may lose to alignment.
  Index bytes() const { return static_cast<Index>(room_ * sizeof(T) + 32 + 2 * alignof(T)); }

  void swap(List& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(room_, other.room_);
  }

  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t room_ = 0;
};

inline std::uint64_t hash_of(std::initializer_list<Index> numbers) {
  Digest digest;
  for (const Index number : numbers) digest.add(number);
  return digest.value;
}

/// A hash table over the items of one List, which keeps planning linear however many differ.
class Interner {
 public:
  /// The place of an equal item in `items`, to which it is added if there is none.
  template <class T>
  std::size_t place_of(const T& item, std::uint64_t hash, List<T>& items) {
    const std::size_t place =
        find(hash, items.size(), [&](std::size_t other) { return items[other] == item; });
    if (place == items.size()) items.push_back(item);
    return place;
  }

 private:
  struct Slot {
    std::uint64_t hash;
    std::size_t place_after;  // 0 in a free slot.
  };

  POOLFOLD_NOINLINE std::size_t find(std::uint64_t hash, std::size_t next,
                                     Callback<bool(std::size_t)> is_same) {
    if (2 * next >= slots_.size()) {
      const List<Slot> old = std::exchange(slots_, List<Slot>(std::bit_ceil(16 + 4 * next)));
      for (const Slot& slot : old) {
        if (slot.place_after > 0)
          find(slot.hash, slot.place_after - 1, [](std::size_t) { return false; });
      }
    }
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.place_after == 0) slot = {hash, next + 1};
      if (slot.place_after == next + 1 || (slot.hash == hash && is_same(slot.place_after - 1)))
        return slot.place_after - 1;
    }
  }

  List<Slot> slots_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
