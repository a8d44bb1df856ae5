#include "io/event_file.hpp"
#include "reco/commands.hpp"

namespace driftline {

void simulate_command(const validation::Simulation& simulation, const std::string& detector_name,
                      int n_frames, const std::string& output, std::ostream& out) {
  const Detector detector = find_detector(detector_name);
  io::EventWriter writer(output, detector, validation::to_toml(simulation));
  size_t n_particles = 0;
  size_t n_digits = 0;
  for (int i = 0; i < n_frames; ++i) {
    const Frame frame = validation::simulate(detector, simulation, i);
    writer.write(io::frame_name(i), frame);
    n_particles += frame.particles->pdg.size();
    n_digits += frame.digits->time.size();
  }
  writer.commit();
  out << fmt::format("{}: {} of {}, {} particles, {} digits\n", output, counted(n_frames, "frame"),
                     detector.name, n_particles, n_digits);
}

}  // namespace driftline
