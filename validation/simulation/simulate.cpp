#include "validation/simulation/simulate.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "validation/simulation/digitiser.hpp"
#include "validation/simulation/species.hpp"
#include "validation/simulation/trd_simulation.hpp"

namespace driftline::validation {
namespace {

/// A simulated frame is held in memory, several times over.
constexpr double max_particles = 2e6, max_noisy_bins = 2e5;

Primary draw_primary(const Simulation& simulation, Random& random) {
  const int pdg = draw_species(random);
  // pT exp(-pT/T), the shape of a thermal spectrum.
  const double pt =
      simulation.min_pt + simulation.mean_pt / 2 * (random.exponential() + random.exponential());
  return {pdg, pt, 2 * M_PI * random.flat(), simulation.max_eta * (2 * random.flat() - 1)};
}

void push(HostColumn<float>& x, HostColumn<float>& y, HostColumn<float>& z, Transverse across, double along) {
  x.push_back(static_cast<float>(across.real()));
  y.push_back(static_cast<float>(across.imag()));
  z.push_back(static_cast<float>(along));
}

void record_rows(HostParticles& truth, const Particle& ref, int n_rows) {
  truth.n_rows.push_back(static_cast<uint16_t>(n_rows));
  push(truth.ref_x, truth.ref_y, truth.ref_z, ref.position, ref.z);
  push(truth.ref_px, truth.ref_py, truth.ref_pz, ref.pt() * ref.direction, ref.pt() * ref.tan_lambda);
}

}  // namespace

Vector momentum_of(const Primary& primary) {
  return {std::polar(primary.pt, primary.phi), primary.pt * std::sinh(primary.eta)};
}

void record_birth(HostParticles& truth, const Particle& start, bool primary, size_t collision) {
  truth.pdg.push_back(start.pdg);
  truth.charge.push_back(static_cast<int8_t>(start.charge));
  truth.primary.push_back(primary ? 1 : 0);
  truth.collision.push_back(static_cast<int32_t>(collision));
  push(truth.vx, truth.vy, truth.vz, start.position, start.z);
  push(truth.px, truth.py, truth.pz, start.pt() * start.direction, start.pt() * start.tan_lambda);
}

void record_collision(HostCollisions& truth, const Collision& collision) {
  truth.time.push_back(collision.time);
  push(truth.x, truth.y, truth.z, 0, collision.z);
}

std::vector<Collision> draw_collisions(const Simulation& simulation, int frame_number) {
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
  return collisions;
}

Frame simulate(const Detector& detector, const Simulation& simulation, int frame_number) {
  return simulate(detector, simulation, frame_number, draw_collisions(simulation, frame_number));
}

Frame simulate(const Detector& detector, const Simulation& simulation, int frame_number,
               const std::vector<Collision>& collisions) {
  if (simulation.noise > 0 && simulation.time_bins > max_noisy_bins) {
    throw Error("a frame with noise has at most {:.0f} time bins; give `noise` 0 for a longer one",
                max_noisy_bins);
  }
  if (simulation.trd && detector.trd.n_layers == 0)
    throw Error("the description of {} has no [trd]", detector.name);
  constexpr int tail_bins = 15;
  Frame frame;
  const TrueDetector flawed(detector, simulation.flaws, simulation.seed);
  const double full_drift = detector.drift_length / flawed.cm_per_time_bin();
  frame.info = {static_cast<float>(simulation.bz), simulation.time_bins > 0,
                simulation.time_bins + std::lround(full_drift + std::max(simulation.flaws.time_offset, 0.0)) +
                    tail_bins};
  HostCollisions& vertices = frame.collisions.emplace();
  HostParticles& truth = frame.particles.emplace();
  Random random(simulation.seed, 2 * frame_number + 1);
  Digitiser digitiser(flawed, frame.info.n_time_bins);
  TrdSimulation trd(flawed, simulation.bz, Random(~simulation.seed, frame_number));
  const auto happens = [&](double chance) { return chance > 0 && random.flat() < chance; };

  for (const Collision& collision : collisions) {
    if (simulation.trd) trd.trigger(collision.time);
    std::vector<Particle> queue;  // The primaries, and then whatever is born later.
    queue.reserve(collision.primaries.size());
    for (const Primary& primary : collision.primaries)
      queue.push_back(make_particle(primary.pdg, {0, collision.z}, momentum_of(primary)));
    for (size_t i = 0; i < queue.size(); ++i) {
      const Particle start = queue[i];
      const bool primary = i < collision.primaries.size();
      const Flight flight =
          transport(flawed, simulation.bz, start,
                    simulation.decays ? draw_decay_length(start, random) : INFINITY, random);
      const std::vector<Step>& steps = flight.steps;
      record_rows(truth, digitiser.first_crossing(steps).value_or(start),
                  digitiser.add(steps, collision.time, static_cast<int32_t>(truth.pdg.size()), random));
      if (flight.escaped) trd.add(*flight.escaped, static_cast<int32_t>(truth.pdg.size()));
      record_birth(truth, start, primary, vertices.time.size());

      if (flight.decayed) queue.push_back(decay_to_muon(*flight.decayed, random));
      if (primary && happens(simulation.secondaries)) {
        const Vector momentum = momentum_of(draw_primary(simulation, random));
        for (const Particle& one : draw_pair(collision.z, momentum, detector.rows.front().x, random))
          queue.push_back(one);
      }
      if (!steps.empty() && happens(simulation.saturated)) {
        const auto step = static_cast<size_t>(random.flat() * static_cast<double>(steps.size() - 1));
        digitiser.add_saturated(steps[step].particle, collision.time, random);
      }
    }
    record_collision(vertices, collision);
  }
  frame.digits = digitiser.read_out(simulation.noise, random);
  if (simulation.trd) frame.trd_tracklets = trd.tracklets();
  return frame;
}

std::string to_toml(const Simulation& s) {
  return fmt::format(
      "[simulation]\ncollisions = {}\nparticles = {}\ntime_bins = {}\nbz = {}\nmin_pt = {}\nmean_pt = {}\n"
      "max_eta = {}\nvertex_spread = {}\nnoise = {}\nseed = {}\ndecays = {}\nsecondaries = {}\n"
      "saturated = {}\ndistortion = {}\ndead_pads = {}\ngain_spread = {}\nfield_variation = {}\n"
      "drift_error = {}\ntime_offset = {}\nmaterial = {}\ntrd = {}\n",
      s.collisions, s.particles, s.time_bins, s.bz, s.min_pt, s.mean_pt, s.max_eta, s.vertex_spread, s.noise,
      s.seed, s.decays, s.secondaries, s.saturated, s.flaws.distortion, s.flaws.dead_pads,
      s.flaws.gain_spread, s.flaws.field_variation, s.flaws.drift_error, s.flaws.time_offset,
      s.flaws.material, s.trd);
}

}  // namespace driftline::validation
