// Work that is shared out among a GPU's queues.
#pragma once

#include <functional>

#include "core/context/context.hpp"

namespace driftline::tracker {

/// Does some work in two halves, and waits for them. A GPU runs them at once, each with a context of its own,
/// so that one half's kernel fills the card while the last threads of the other's finish. More parts fill it
/// no better.
struct Workers {
  static constexpr int n_halves = 2;

  /// What it leaves in the arena lasts for the frame.
  using Work = std::function<void(int half, const Context& context, Arena& arena)>;
  std::function<void(const Work&)> run;  ///< Empty if the work is better done whole.
};

}  // namespace driftline::tracker
