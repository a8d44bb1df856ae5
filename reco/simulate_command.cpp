#include "io/calibration_file.hpp"
#include "io/event_file.hpp"
#include "io/track_list.hpp"
#include "reco/commands.hpp"

namespace driftline {

void simulate_command(const validation::Simulation& simulation, const Detector& detector, int n_frames,
                      const std::string& output, const std::string& calibration_output, std::ostream& out) {
  if (io::is_csv_name(output))
    throw Error("{}: a simulation is written as an event file, not as CSV", output);
  refuse_one_name(output, calibration_output);
  io::EventWriter writer(output, detector, validation::to_toml(simulation));
  std::optional<io::OutputFile> calibration;
  if (!calibration_output.empty()) {
    io::write_calibration(calibration.emplace(calibration_output),
                          validation::TrueDetector(detector, simulation.flaws, simulation.seed).calibration(),
                          detector);
  }
  size_t n_particles = 0;
  size_t n_digits = 0;
  for (int i = 0; i < n_frames; ++i) {
    const Frame frame = validation::simulate(detector, simulation, i);
    writer.write(io::frame_name(i), frame);
    n_particles += frame.particles->pdg.size();
    n_digits += frame.digits->time.size();
  }
  writer.commit();
  if (calibration) calibration->commit();
  out << fmt::format("{}: {} of {}, {} particles, {} digits\n", output, counted(n_frames, "frame"),
                     detector.name, n_particles, n_digits);
}

}  // namespace driftline
