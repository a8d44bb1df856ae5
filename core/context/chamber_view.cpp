#include "core/context/chamber_view.hpp"

#include "core/tables/transfer.hpp"

namespace driftline {

ChamberView make_chamber_view(const Exec& exec, const Chamber& chamber, const Calibration& calibration,
                              Arena& arena) {
  ChamberView view{&chamber,
                   copy_to_device(exec, chamber.modules, arena),
                   copy_to_device(exec, chamber.strips, arena),
                   {},
                   {},
                   {}};
  if (const std::optional<Pedestals>& pedestals = calibration.pedestals) {
    view.pedestal_channels = copy_to_device(exec, pedestals->channel, arena);
    view.baselines = copy_to_device(exec, pedestals->baseline, arena);
    view.noises = copy_to_device(exec, pedestals->noise, arena);
  }
  exec.fence();
  return view;
}

}  // namespace driftline
