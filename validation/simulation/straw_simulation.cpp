#include "validation/simulation/straw_simulation.hpp"

#include <algorithm>
#include <bitset>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/base/physics.hpp"
#include "validation/simulation/species.hpp"

namespace driftline::validation {
namespace {

constexpr double tube_efficiency = 0.98, noise_per_ns = 2e-6;
constexpr double longest_path = 300;  // cm

struct Signal {
  double time;
  int tube;  ///< An index.
  int32_t particle;
};

class Straws {
 public:
  Straws(const Tubes& tubes, const StrawSettings& settings, double bz)
      : tubes_(tubes),
        settings_(settings),
        bz_(bz),
        radius_(settings.drift_distances.back()),
        step_(radius_ / 2) {
    for (size_t i = 0; i < tubes.size(); ++i) {
      const Tube& tube = tubes[i];
      const double r = std::hypot(tube.centre[0], tube.centre[1]);
      r_min_ = std::min(r_min_, r - radius_);
      r_max_ = std::max(r_max_, r + radius_);
      const double reach = 2 * radius_ + tube.half_length * std::hypot(tube.direction[0], tube.direction[1]);
      for (int x = cell_of(tube.centre[0] - reach); x <= cell_of(tube.centre[0] + reach); ++x) {
        for (int y = cell_of(tube.centre[1] - reach); y <= cell_of(tube.centre[1] + reach); ++y)
          cells_[key_of(x, y)].push_back(static_cast<int>(i));
      }
    }
  }

  /// Follows a particle in short straight steps, and adds a signal for its closest approach to each wire.
  void fly(Particle particle, double time, int32_t label, Random& random,
           std::vector<Signal>& signals) const {
    struct Approach {
      double distance, time;
    };
    std::map<int, Approach> inside;
    const auto leave = [&](std::map<int, Approach>::iterator tube) {
      const double measured = std::fabs(tube->second.distance + settings_.resolution * random.gauss());
      if (random.flat() < tube_efficiency)
        signals.push_back({tube->second.time + drift_time(measured), tube->first, label});
      return inside.erase(tube);
    };
    for (int i = 0; i * step_ < longest_path && std::abs(particle.position) < 1.3 * r_max_; ++i) {
      const Particle before = particle;
      if (!advance(particle, random)) break;
      const double taken = step_ * std::hypot(1, before.mass / before.momentum) / 29.9792;
      time += taken;
      for (auto tube = inside.begin(); tube != inside.end();)
        tube = time - tube->second.time > 20 * taken ? leave(tube) : std::next(tube);
      const auto cell = cells_.find(key_of(cell_of(before.position.real()), cell_of(before.position.imag())));
      if (cell == cells_.end()) continue;
      for (const int tube : cell->second) {
        const double distance = distance_of(tubes_[tube], before, particle);
        if (distance >= radius_) continue;
        Approach& approach = inside.try_emplace(tube, Approach{radius_, time}).first->second;
        if (distance < approach.distance) approach = {distance, time - taken / 2};
      }
    }
    while (!inside.empty()) leave(inside.begin());
  }

 private:
  int cell_of(double place) const { return static_cast<int>(std::floor(place / std::max(2 * radius_, 1.0))); }
  static int key_of(int x, int y) { return x * 16384 + y; }

  /// Returns false if it stops.
  bool advance(Particle& particle, Random& random) const {
    const double before = std::abs(particle.position);
    const double across = step_ / std::hypot(1, particle.tan_lambda);
    const Transverse half_turn =
        std::polar(1.0, bend_per_kg * bz_ * particle.charge / particle.pt() * across / 2);
    particle.position += across * particle.direction * half_turn;
    particle.direction *= half_turn * half_turn;
    particle.z += across * particle.tan_lambda;

    // The inner material fills the middle of its space evenly, and the tubes fill theirs.
    const double inner = settings_.inner_radius;
    const double material =
        step_ * (before > r_min_ && before < r_max_      ? settings_.material / (r_max_ - r_min_)
                 : std::fabs(before - inner) < inner / 2 ? settings_.inner_material / inner
                                                         : 0);
    if (material == 0) return true;
    const double share = material / (settings_.inner_material + settings_.material / 2);
    const double per_beta2 = 1 + std::pow(particle.mass / particle.momentum, 2);
    return traverse(particle, material, share * per_beta2 * settings_.energy_loss / 1000, random);
  }

  /// From a step to a wire, seen along that wire. Infinite beyond the tube's ends.
  static double distance_of(const Tube& tube, const Particle& from, const Particle& to) {
    if (std::fabs(from.z - tube.centre[2]) > tube.half_length * tube.direction[2]) return INFINITY;
    const auto seen = [&](const Particle& at) {
      return at.position - Transverse(tube.at(0, at.z), tube.at(1, at.z));
    };
    const Transverse start = seen(from);
    const Transverse step = seen(to) - start;
    return std::sqrt(
        std::norm(start + std::clamp(-(start * std::conj(step)).real() / std::norm(step), 0.0, 1.0) * step));
  }

  double drift_time(double distance) const {
    const Numbers& distances = settings_.drift_distances;
    const float* times = settings_.drift_times.values;
    const auto k = std::upper_bound(distances.begin(), distances.end() - 1, distance) - distances.begin();
    const double time = k > 0 ? times[k - 1] : 0;
    const double from = k > 0 ? distances.values[k - 1] : 0;
    return time + (times[k] - time) * (distance - from) / (distances.values[k] - from);
  }

  const Tubes& tubes_;
  const StrawSettings& settings_;
  double bz_, radius_, step_, r_min_ = INFINITY, r_max_ = 0;
  std::unordered_map<int, std::vector<int>> cells_;
};

}  // namespace

Frame simulate_straws(const Tubes& tubes, const StrawSettings& settings, const Simulation& simulation,
                      int frame_number) {
  return simulate_straws(tubes, settings, simulation, frame_number,
                         draw_collisions(simulation, frame_number));
}

Frame simulate_straws(const Tubes& tubes, const StrawSettings& settings, const Simulation& simulation,
                      int frame_number, const std::vector<Collision>& collisions) {
  Frame frame;
  frame.info = {static_cast<float>(simulation.bz), true,
                simulation.time_bins + std::lround(2 * settings.drift_times.back())};
  HostCollisions& vertices = frame.collisions.emplace();
  HostParticles& truth = frame.particles.emplace();
  Random random(simulation.seed, 2 * frame_number + 1);
  const Straws straws(tubes, settings, simulation.bz);
  std::vector<Signal> signals;
  for (const Collision& collision : collisions) {
    for (const Primary& primary : collision.primaries) {
      const Particle start = make_particle(primary.pdg, {0, 0}, momentum_of(primary));
      straws.fly(start, collision.time, static_cast<int32_t>(truth.pdg.size()), random, signals);
      record_birth(truth, start, true, vertices.time.size());
    }
    record_collision(vertices, {collision.time, 0, {}});
  }
  const double noise_rate = simulation.noise * noise_per_ns * static_cast<double>(tubes.size());
  for (double time = random.exponential() / noise_rate; time < static_cast<double>(frame.info.n_time_bins);) {
    signals.push_back(
        {time, static_cast<int>(random.flat() * static_cast<double>(tubes.size())), no_particle});
    time += random.exponential() / noise_rate;
  }

  for (Signal& signal : signals) signal.time = std::round(4 * signal.time) / 4;
  std::sort(signals.begin(), signals.end(), [](const Signal& a, const Signal& b) {
    return std::tie(a.time, a.tube, a.particle) < std::tie(b.time, b.tube, b.particle);
  });
  HostStrawHits& hits = frame.straw_hits.emplace();
  std::vector<double> last(tubes.size(), -INFINITY);
  std::vector<std::bitset<max_straw_layers>> layers(truth.pdg.size());
  for (const Signal& signal : signals) {
    if (signal.time - std::exchange(last[signal.tube], signal.time) <= settings.dead_time) continue;
    hits.tube.push_back(static_cast<uint16_t>(tubes[signal.tube].number));
    hits.time.push_back(signal.time);
    hits.particle.push_back(signal.particle);
    if (signal.particle != no_particle) layers[signal.particle].set(tubes[signal.tube].layer);
  }
  for (const auto& own : layers) truth.n_layers.push_back(static_cast<uint8_t>(own.count()));
  return frame;
}

}  // namespace driftline::validation
