#pragma once

#include "core/parallel/primitives.hpp"
#include "unit_tests/support/fixtures.hpp"

namespace driftline::testing {

/// What a single stage needs to run outside the graph.
struct Device {
  Pool pool;
  Arena arena{pool};
  Context context;

  explicit Device(const FrameInfo& info)
      : context{Exec(), pool, alice(), make_geometry(Exec(), alice(), arena), {}, info} {}

  template <class T>
  std::vector<std::remove_const_t<T>> fetch(Span<T> span) const {
    std::vector<std::remove_const_t<T>> values;
    copy_to_host(context.exec, span, values);
    context.exec.fence();
    return values;
  }
};

}  // namespace driftline::testing
