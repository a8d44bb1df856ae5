#include "validation/simulate.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "validation/digitiser.hpp"

namespace driftline::validation {
namespace {

struct Species {
  int positive_pdg;
  double mass, abundance;
};
constexpr Species all_species[] = {{211, 0.13957, 0.82},
                                   {321, 0.49368, 0.11},
                                   {2212, 0.93827, 0.05},
                                   {-11, 0.000511, 0.01},
                                   {-13, 0.10566, 0.01}};

/// A simulated frame is held in memory, several times over.
constexpr double max_particles = 2e6, max_noisy_bins = 2e5;

Primary draw_primary(const Simulation& simulation, Random& random) {
  const Species* species = all_species;
  double left = random.flat();
  while (left > species->abundance && species + 1 != std::end(all_species)) left -= (species++)->abundance;
  const int pdg = random.flat() < 0.5 ? species->positive_pdg : -species->positive_pdg;
  // pT exp(-pT/T), the shape of a thermal spectrum.
  const double pt =
      simulation.min_pt + simulation.mean_pt / 2 * (random.exponential() + random.exponential());
  return {pdg, pt, 2 * M_PI * random.flat(), simulation.max_eta * (2 * random.flat() - 1)};
}

Particle launch(const Primary& primary, double z) {
  const Species* species =
      std::find_if(std::begin(all_species), std::end(all_species),
                   [&](const Species& s) { return std::abs(s.positive_pdg) == std::abs(primary.pdg); });
  if (species == std::end(all_species))
    throw Error("particles with PDG code {} cannot be simulated", primary.pdg);
  return {species->mass,
          primary.pdg == species->positive_pdg ? 1.0 : -1.0,
          0,
          std::polar(1.0, primary.phi),
          z,
          std::sinh(primary.eta),
          primary.pt * std::cosh(primary.eta)};
}

void push(HostColumn<float>& x, HostColumn<float>& y, HostColumn<float>& z, Transverse across, double along) {
  x.push_back(static_cast<float>(across.real()));
  y.push_back(static_cast<float>(across.imag()));
  z.push_back(static_cast<float>(along));
}

}  // namespace

Frame simulate(const Detector& detector, const Simulation& simulation, int frame_number) {
  if (static_cast<double>(simulation.collisions) * simulation.particles > max_particles) {
    throw Error("a simulated frame holds at most {:.0f} particles; make more frames", max_particles);
  }
  Random random(simulation.seed, 2 * frame_number);
  std::vector<Collision> collisions(simulation.collisions);
  for (Collision& collision : collisions) {
    collision.time = simulation.time_bins * random.flat();
    collision.z = simulation.vertex_spread * random.gauss();
    for (int i = 0; i < simulation.particles; ++i)
      collision.primaries.push_back(draw_primary(simulation, random));
  }
  std::stable_sort(collisions.begin(), collisions.end(),
                   [](const Collision& a, const Collision& b) { return a.time < b.time; });
  return simulate(detector, simulation, frame_number, collisions);
}

Frame simulate(const Detector& detector, const Simulation& simulation, int frame_number,
               const std::vector<Collision>& collisions) {
  if (simulation.noise > 0 && simulation.time_bins > max_noisy_bins) {
    throw Error("a frame with noise has at most {:.0f} time bins; give --noise 0 for a longer one",
                max_noisy_bins);
  }
  constexpr int tail_bins = 15;
  Frame frame;
  frame.info = {
      static_cast<float>(simulation.bz), simulation.time_bins > 0,
      simulation.time_bins + std::lround(detector.drift_length / detector.cm_per_time_bin) + tail_bins};
  HostCollisions& vertices = frame.collisions.emplace();
  HostParticles& truth = frame.particles.emplace();
  Random random(simulation.seed, 2 * frame_number + 1);
  Digitiser digitiser(detector, frame.info.n_time_bins);

  for (const Collision& collision : collisions) {
    for (const Primary& primary : collision.primaries) {
      const Particle start = launch(primary, collision.z);
      const std::vector<Step> steps = transport(detector, simulation.bz, start, random);
      const Particle ref = digitiser.first_crossing(steps).value_or(start);
      truth.n_rows.push_back(static_cast<uint16_t>(
          digitiser.add(steps, collision.time, static_cast<int32_t>(truth.pdg.size()), random)));
      truth.pdg.push_back(primary.pdg);
      truth.charge.push_back(static_cast<int8_t>(start.charge));
      truth.primary.push_back(1);
      truth.collision.push_back(static_cast<int32_t>(vertices.time.size()));
      push(truth.vx, truth.vy, truth.vz, start.position, start.z);
      push(truth.px, truth.py, truth.pz, start.pt() * start.direction, start.pt() * start.tan_lambda);
      push(truth.ref_x, truth.ref_y, truth.ref_z, ref.position, ref.z);
      push(truth.ref_px, truth.ref_py, truth.ref_pz, ref.pt() * ref.direction, ref.pt() * ref.tan_lambda);
    }
    vertices.time.push_back(collision.time);
    push(vertices.x, vertices.y, vertices.z, 0, collision.z);
  }
  frame.digits = digitiser.read_out(simulation.noise, random);
  return frame;
}

std::string to_toml(const Simulation& s) {
  return fmt::format(
      "[simulation]\ncollisions = {}\nparticles = {}\ntime_bins = {}\nbz = {}\nmin_pt = {}\nmean_pt = {}\n"
      "max_eta = {}\nvertex_spread = {}\nnoise = {}\nseed = {}\n",
      s.collisions, s.particles, s.time_bins, s.bz, s.min_pt, s.mean_pt, s.max_eta, s.vertex_spread, s.noise,
      s.seed);
}

}  // namespace driftline::validation
