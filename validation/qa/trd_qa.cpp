#include "validation/qa/trd_qa.hpp"

#include <cmath>
#include <map>

#include "core/base/error.hpp"

namespace driftline::validation {

void TrdQa::add(const Frame& truth, const Frame& result, const std::vector<int32_t>& owners) {
  if (!result.trd_matches || !result.trd_tracklets || !truth.particles || !truth.trd_tracklets) return;
  const HostColumn<int32_t>& labels = truth.trd_tracklets->particle;
  if (labels.empty()) return;
  if (labels.size() != result.trd_tracklets->time.size()) throw Error("their TRD tracklets are not the same");
  std::map<int32_t, int> n_tracklets;
  for (const int32_t label : labels) ++n_tracklets[label];
  const HostTrdMatches& matches = *result.trd_matches;
  size_t k = 0;
  for (size_t track = 0; track < owners.size(); ++track) {
    const int32_t owner = owners[track];
    Entry entry{0, n_tracklets[owner], 0, 0};
    for (; k < matches.track.size() && matches.track[k] == track; ++k, ++entry.taken)
      entry.right += labels[matches.tracklet[k]] == owner ? 1 : 0;
    if (owner == no_particle) continue;
    entry.pt = std::hypot(truth.particles->ref_px[owner], truth.particles->ref_py[owner]);
    entries_.push_back(entry);
  }
}

TrdQa::Figures TrdQa::sum(double low, double high) const {
  constexpr int enough = 4;
  Figures sum;
  for (const Entry& entry : entries_) {
    if (entry.pt <= low || entry.pt > high) continue;
    sum.matchable += entry.own >= enough ? 1 : 0;
    if (entry.taken == 0) continue;
    sum.found += entry.own >= enough ? 1 : 0;
    ++sum.matched;
    sum.wrong += 2 * entry.right <= entry.taken ? 1 : 0;
    sum.impure += entry.right < entry.taken ? 1 : 0;
  }
  return sum;
}

}  // namespace driftline::validation
