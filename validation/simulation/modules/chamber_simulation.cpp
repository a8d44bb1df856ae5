// A particle takes steps of half a pad. Within the gas it scatters, and slows down by Bethe's formula until
// it stops. Outside there is the field, but no material.
#include "validation/simulation/modules/chamber_simulation.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/physics.hpp"
#include "validation/simulation/modules/chamber_digitiser.hpp"

namespace driftline::validation {
namespace {

/// Every electron is followed, so an event takes seconds at this number.
constexpr double most_chamber_particles = 2000;
/// The tries at a place in the gas, or at a direction that leads there.
constexpr int most_draws = 1000;
/// A spiral is given up after so many radii of the detector.
constexpr float longest_flight = 12;
/// GeV for each electron, as in argon.
constexpr double work_per_electron = 26e-9;
/// The rms of the logarithm of the ionisation in a step of 1 cm, at its minimum.
constexpr double straggling = 0.5;

Vec draw_gauss(Random& random) {
  return {static_cast<float>(random.gauss()), static_cast<float>(random.gauss()),
          static_cast<float>(random.gauss())};
}

void push_vector(HostColumn<float>& x, HostColumn<float>& y, HostColumn<float>& z, Vec vector) {
  x.push_back(vector.x);
  y.push_back(vector.y);
  z.push_back(vector.z);
}

int pdg_of(const Species& species, int sign) {
  constexpr std::pair<double, int> codes[] = {
      {0.0005, -11}, {0.1057, -13}, {0.1396, 211}, {0.4937, 321}, {0.935, 2212}};
  for (const auto& [mass, code] : codes) {
    if (std::fabs(species.mass - mass) < 0.01) return sign * code;
  }
  return 1'000'000'000 + 10'000 * species.charge +
         10 * static_cast<int>(std::lround(species.mass / atomic_mass_unit));
}

struct Flyer {
  Vec place, direction;
  double momentum, mass, charge;

  void turn(int axis, double angle) {
    const Vec upright = axis_to_z(direction, axis);
    const std::complex<float> across =
        std::complex(upright.x, upright.y) * std::polar(1.0F, static_cast<float>(angle));
    direction = z_to_axis({across.real(), across.imag(), upright.z}, axis);
  }

  void advance(int axis, double bz, float length) {
    const double angle = bend_per_kg * bz * charge / momentum * length;
    turn(axis, angle / 2);
    place = place + length * direction;
    turn(axis, angle / 2);
  }

  /// Returns the energy that it leaves in the gas. Its momentum is 0 if it stops.
  double traverse(const Gas& gas, double length, Random& random) {
    const double energy = std::hypot(momentum, mass);
    const double angle = highland_constant * charge * energy / (momentum * momentum) *
                         std::sqrt(length / gas.radiation_length);
    const Vec kick = draw_gauss(random);
    direction = unit(direction + static_cast<float>(angle) * (kick - dot(kick, direction) * direction));
    const double loss =
        std::min(charge * charge * energy_loss(gas, momentum / mass) * gas.density * length, energy - mass);
    momentum = loss < energy - mass ? std::sqrt(std::max(std::pow(energy - loss, 2) - mass * mass, 0.0)) : 0;
    return loss;
  }
};

double draw_electrons(const Gas& gas, double loss, Random& random) {
  const double in_minimum_cm = energy_loss(gas, 3.5) * gas.density;
  const double spread = std::min(straggling * std::pow(in_minimum_cm / loss, 0.25), 1.0);
  return loss / work_per_electron * std::exp(spread * (random.gauss() - spread / 2));
}

}  // namespace

double rigidity_to_cross(const Chamber& chamber, double bz) {
  double farthest = 0;
  for (const Module& module : chamber.modules) {
    if (!chamber.target || module.depth(chamber.target->position) > 0) return 0;
    const Vec target = module.to_local(chamber.target->position);
    farthest =
        std::max<double>(farthest, std::hypot(std::max(module.high_u - target.x, target.x - module.low_u),
                                              std::max(module.high_v - target.y, target.y - module.low_v)));
  }
  return std::fabs(bend_per_kg * bz) * farthest;
}

ChamberSimulation::ChamberSimulation(const Detector& detector, const Simulation& simulation)
    : detector_(detector), chamber_(*detector.chamber), simulation_(simulation), pads_(chamber_) {
  if (chamber_.strips.empty()) {
    throw Error("a simulation needs the pads' places; give {}",
                detector.is_described() ? "a table of them with `pad_map`" : "`detector`");
  }
  if (static_cast<double>(simulation.collisions) * simulation.particles > most_chamber_particles)
    throw Error("a simulated event of {} holds at most {:.0f} particles", detector.name,
                most_chamber_particles);
  std::vector<Vec> corners;
  for (const Module& module : chamber_.modules) {
    for (const float u : {module.low_u, module.high_u}) {
      for (const float v : {module.low_v, module.high_v}) {
        for (const float drift : {0.0F, module.drift_length})
          corners.push_back(module.to_global({u, v, drift}));
      }
    }
  }
  for (const Vec corner : corners) centre_ = centre_ + (1 / static_cast<float>(corners.size())) * corner;
  if (chamber_.target) corners.push_back(chamber_.target->position);
  for (const Vec corner : corners) radius_ = std::max(radius_, length_of(corner - centre_));
}

bool ChamberSimulation::is_in_gas(Vec place) const {
  return std::any_of(chamber_.modules.begin(), chamber_.modules.end(),
                     [&](const Module& module) { return module.depth(place) > 0; });
}

Vec ChamberSimulation::draw_place(Random& random) const {
  const Module& module =
      chamber_.modules[static_cast<size_t>(random.flat() * static_cast<double>(chamber_.modules.size()))];
  const auto between = [&](float low, float high) {
    return low + static_cast<float>(random.flat()) * (high - low);
  };
  Vec place{};
  for (int draw = 0; draw == 0 || (draw < most_draws && module.depth(place) <= 0); ++draw)
    place = module.to_global({between(module.low_u, module.high_u), between(module.low_v, module.high_v),
                              between(0, module.drift_length)});
  return place;
}

Vec ChamberSimulation::draw_vertex(Random& random) const {
  if (!chamber_.target) return draw_place(random);
  const auto& [position, size] = *chamber_.target;
  Vec vertex{};
  // The part of a beam that makes an active target is that within the gas.
  for (int draw = 0; draw == 0 || (draw < most_draws && is_in_gas(position) && !is_in_gas(vertex)); ++draw) {
    const Vec off = draw_gauss(random);
    vertex = position + Vec{off.x * size.x, off.y * size.y, off.z * size.z};
  }
  return vertex;
}

ChamberSimulation::Ray ChamberSimulation::draw_ray(Vec vertex, Random& random) const {
  if (chamber_.down) {
    constexpr float zenith_spread = 0.45F;  // Nearly the cos^2 law.
    Ray ray{draw_place(random), unit(*chamber_.down + zenith_spread * draw_gauss(random))};
    while (is_in_gas(ray.place)) ray.place = ray.place - chamber_.pad_width * ray.direction;
    return ray;
  }
  if (is_in_gas(vertex)) return {vertex, unit(draw_gauss(random))};
  const Vec chord = draw_place(random) - vertex;
  return {vertex, unit(chord), length_of(chord)};
}

Frame ChamberSimulation::event(int number) const {
  Random random(simulation_.seed, number);
  Frame frame;
  frame.info.bz = static_cast<float>(simulation_.bz);
  HostCollisions& vertices = frame.collisions.emplace();
  HostParticles& truth = frame.particles.emplace();
  ChamberDigitiser digitiser(detector_, pads_);
  const float step = std::min(chamber_.pad_width, chamber_.pad_height) / 2;
  const auto most_steps = static_cast<int64_t>(longest_flight * radius_ / step);
  for (int collision = 0; collision < simulation_.collisions; ++collision) {
    const Vec vertex = draw_vertex(random);
    vertices.time.push_back(0);
    push_vector(vertices.x, vertices.y, vertices.z, vertex);
    for (int k = 0; k < simulation_.particles; ++k) {
      const Species species =
          chamber_.species[static_cast<size_t>(random.flat() * static_cast<double>(chamber_.species.size()))];
      const int sign = species.mass > atomic_mass_unit * 0.99 || random.flat() < 0.5 ? 1 : -1;
      const double rigidity =
          simulation_.min_pt + simulation_.mean_pt / 2 * (random.exponential() + random.exponential());
      const Ray ray = draw_ray(vertex, random);
      Flyer born{ray.place, ray.direction, rigidity * species.charge, species.mass,
                 static_cast<double>(sign * species.charge)};
      born.turn(chamber_.axis, -bend_per_kg * simulation_.bz * sign / rigidity * ray.aimed_over / 2);
      std::optional<Flyer> entering;
      double in_gas = 0;
      Flyer flyer = born;
      for (int64_t n = 0;
           n < most_steps && flyer.momentum > 0 && length_of(flyer.place - centre_) < 2 * radius_; ++n) {
        const Flyer before = flyer;
        flyer.advance(chamber_.axis, simulation_.bz, step);
        if (!is_in_gas(flyer.place)) continue;
        entering = entering.value_or(before);
        in_gas += step;
        const double electrons =
            draw_electrons(detector_.gas, flyer.traverse(detector_.gas, step, random), random);
        digitiser.add(before.place, flyer.place, electrons, static_cast<int32_t>(truth.pdg.size()), random);
      }
      const Flyer first = entering.value_or(born);
      truth.pdg.push_back(pdg_of(species, sign));
      truth.charge.push_back(static_cast<int8_t>(born.charge));
      truth.primary.push_back(chamber_.down ? 0 : 1);
      truth.collision.push_back(collision);
      push_vector(truth.vx, truth.vy, truth.vz, born.place);
      push_vector(truth.px, truth.py, truth.pz, static_cast<float>(born.momentum) * born.direction);
      push_vector(truth.ref_x, truth.ref_y, truth.ref_z, first.place);
      push_vector(truth.ref_px, truth.ref_py, truth.ref_pz,
                  static_cast<float>(first.momentum) * first.direction);
      truth.n_rows.push_back(
          static_cast<uint16_t>(std::min<double>(in_gas / chamber_.pad_height, UINT16_MAX)));
    }
  }
  frame.channel_digits = digitiser.read_out(random);
  return frame;
}

}  // namespace driftline::validation
