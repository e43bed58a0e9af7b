// Plans a pass that pools nothing: one that brings a tile into scratch, or takes it from there.
#pragma once

#include "poolfold/cpu/plan/pass.hpp"
#include "poolfold/cpu/plan/request.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

class MappingBuilder {
 public:
  /// With `counts`, the box is one of windows, whose Counts the pass needs.
  MappingBuilder(const Request& request, const Array<Range, dimensions>& box, bool counts,
                 const PerDimension& source_strides, const PerDimension& target_strides)
      : request_(request), box_(box), source_(source_strides), target_(target_strides) {
    for (std::size_t d = 0; d < dimensions; ++d) list_counts(d, counts);
  }

  POOLFOLD_COLD Mapping build(Index longest_run) && {
    // A line is the first row or plane that is a few packs long. Where Counts do not differ among
    // them it takes in more, which lets stretches run on.
    std::size_t first = row_dimension;
    for (Index length = box_[row_dimension].count * box_[inner_dimension].count; first > 0;
         length *= box_[first].count) {
      const bool is_short = first > 1 && length < 2 * long_stretch_;
      if (!is_short && (alike_[first - 1].size() > 1 || varies_from(first))) break;
      --first;
    }
    add(mapping_.lines, 0, first, {{0, 0}, 1, 1, 1});
    List<Stretch> stretches;
    add(stretches, first, dimensions, {{0, 0}, 1, 1, 1});
    for (const Stretch& stretch : stretches) keep(stretch);
    for (int lane = 0; lane < request_.lanes && !mapping_.real.empty(); ++lane) list({{}, 1, 1, 1});
    for (const Stretch& stretch : mapping_.stretches)
      mapping_.work += ceil_divide(stretch.length, request_.lanes) * std::ssize(mapping_.lines);
    mapping_.longest_run = longest_run;
    return std::move(mapping_);
  }

 private:
  // Neighbours along one dimension that have the same factor of their Counts.
  struct Alike {
    Index count;
    double real;
    double padded;
  };

  POOLFOLD_COLD void list_counts(std::size_t d, bool counts) {
    const Axis axis = dimension(request_.geometry, d);
    const auto counts_at = [&](Index at) {
      return Array<Index, 2>{axis.elements(at).count, axis.padded_count(at)};
    };
    if (!counts || untouched(axis)) return alike_[d].push_back({box_[d].count, 1, 1});
    for (Index at = box_[d].first, end = at; at < box_[d].end(); at = end) {
      const auto own = counts_at(at);
      // All windows that no border clips are alike.
      if (!axis.uneven() && own[0] == axis.size)
        end = smaller((axis.input + axis.pad - axis.span()) / axis.stride, box_[d].end() - 1);
      for (++end; end < box_[d].end() && counts_at(end) == own;) ++end;
      alike_[d].push_back({end - at, static_cast<double>(own[0]), static_cast<double>(own[1])});
    }
  }

  bool varies_from(std::size_t d) const {
    while (d < dimensions && alike_[d].size() == 1) ++d;
    return d < dimensions;
  }

  // Goes through the dimensions [d, end) from `place`. Up to the last one, neighbours are joined.
  POOLFOLD_COLD void add(List<Stretch>& all, std::size_t d, std::size_t end, Stretch place) {
    if (d == end && end < dimensions) return all.push_back(place);
    Index length = 1;
    bool is_contiguous = end == dimensions && !varies_from(d + 1);
    for (std::size_t e = dimensions; is_contiguous && e-- > d; length *= e > d ? box_[e].count : 1)
      is_contiguous = box_[e].count == 1 || (source_[e] == length && target_[e] == length);
    for (const Alike& alike : alike_[d]) {
      const Index together = is_contiguous ? alike.count : 1;
      for (Index n = 0; n < alike.count; n += together) {
        Stretch own{place.first, together * length, place.real * alike.real,
                    place.padded * alike.padded};
        for (std::size_t e = d + 1; is_contiguous && e < dimensions; ++e) {
          own.real *= alike_[e][0].real;
          own.padded *= alike_[e][0].padded;
        }
        is_contiguous ? all.push_back(own) : add(all, d + 1, end, own);
        place.first = {place.first.source + together * source_[d],
                       place.first.target + together * target_[d]};
      }
    }
  }

  // Short stretches would leave lanes idle, so those that follow each other are joined, and their
  // Counts listed.
  POOLFOLD_COLD void keep(const Stretch& stretch) {
    const auto is_short = [&](const Stretch& own) {
      return own.length < long_stretch_ && own.length % request_.lanes != 0;
    };
    Stretch* const last = mapping_.stretches.empty() ? nullptr : &mapping_.stretches.back();
    const bool follows =
        last != nullptr && stretch.first == Block{last->first.source + last->length,
                                                  last->first.target + last->length};
    if (follows && last->listed < 0 && last->real == stretch.real &&
        last->padded == stretch.padded) {
      last->length += stretch.length;
    } else if (follows && stretch.length < long_stretch_ &&
               (last->listed >= 0 || is_short(*last))) {
      if (last->listed < 0) {
        last->listed = std::ssize(mapping_.real);
        list(*last);
      }
      list(stretch);
      last->length += stretch.length;
    } else {
      mapping_.stretches.push_back(stretch);
    }
  }

  void list(const Stretch& stretch) {
    for (Index n = 0; n < stretch.length; ++n) {
      mapping_.real.push_back(stretch.real);
      mapping_.padded.push_back(stretch.padded);
    }
  }

  const Request& request_;
  Array<Range, dimensions> box_;
  PerDimension source_;
  PerDimension target_;
  Index long_stretch_ = Index{group_size} * request_.lanes;
  Array<List<Alike>, dimensions> alike_;
  Mapping mapping_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu
