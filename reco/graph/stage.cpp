#include "reco/graph/stage.hpp"

#include <atomic>

#include "core/base/error.hpp"

namespace driftline {

size_t next_table_id() {
  static std::atomic<size_t> next{0};
  return next++;
}

std::vector<const Stage*> plan(const std::vector<Stage>& stages, Tables at_hand, Tables wanted) {
  std::vector<const Stage*> possible;
  for (const Stage& candidate : stages) {
    if ((candidate.reads & ~at_hand).any() || (candidate.writes & at_hand).any()) continue;
    possible.push_back(&candidate);
    at_hand |= candidate.writes;
  }
  if ((wanted & ~at_hand).any()) throw Error("it has neither digits nor clusters");
  std::vector<const Stage*> needed;
  for (auto last = possible.rbegin(); last != possible.rend(); ++last) {
    if (((*last)->writes & wanted).none()) continue;
    needed.insert(needed.begin(), *last);
    wanted |= (*last)->reads;
  }
  return needed;
}

}  // namespace driftline
