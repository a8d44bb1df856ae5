#include "core/tables/refit.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/physics.hpp"

namespace driftline {
namespace {

struct Hypothesis {
  float mass;
  double prior;  ///< Its share of the tracks.
};

/// The commonest first. dE/dx cannot tell a muon from a pion.
std::vector<Hypothesis> dedx_hypotheses() {
  return {{parse_mass("pion"), 0.8},
          {parse_mass("kaon"), 0.1},
          {parse_mass("proton"), 0.07},
          {parse_mass("electron"), 0.03}};
}

/// The logarithm of the ionisation of a gas over its minimum, by Bethe's formula up to its plateau.
double log_ionisation(double beta_gamma) {
  constexpr double log_excitation = 9;  // ln(2 m_e / I) for I = 126 eV, as in neon.
  constexpr double slowest = 0.1;
  constexpr double minimum = 3.5;
  constexpr double plateau = 100;
  const auto bethe = [](double bg2) { return bethe_bracket(1 + 1 / bg2, std::log(bg2), log_excitation); };
  return std::log(bethe(std::pow(std::clamp(beta_gamma, slowest, plateau), 2)) / bethe(minimum * minimum));
}

}  // namespace

float parse_mass(const std::string& text) {
  if (text == "dedx") return 0;
  std::string names;
  for (const ParticleKind& kind : particle_kinds) {
    if (text == kind.name) return static_cast<float>(kind.mass);
    names += fmt::format(", {}", kind.name);
  }
  char* end = nullptr;
  const float mass = std::strtof(text.c_str(), &end);
  if (*end == '\0' && mass >= 0.0005F && mass <= 10) return mass;
  throw Error("the mass '{}' is not dedx{} or 0.0005 to 10 GeV/c^2", text, names);
}

void assume_masses(float mass, const Settings& settings, bool has_field, HostTracks& tracks) {
  const size_t n = tracks.x.size();
  tracks.mass.assign(n, mass > 0 ? mass : settings.merger.mass);
  if (mass > 0 || !has_field) return;
  const std::vector<Hypothesis> hypotheses = dedx_hypotheses();
  const auto momentum = [&](size_t i) {
    return std::hypot(1, tracks.tan_lambda[i]) / std::fabs(tracks.q_over_pt[i]);
  };
  const auto excess = [&](size_t i, const Hypothesis& hypothesis) {
    return std::log(tracks.dedx[i]) - log_ionisation(momentum(i) / hypothesis.mass);
  };

  // Most tracks are pions.
  std::vector<double> as_pions;
  for (size_t i = 0; i < n; ++i) {
    if (std::isfinite(excess(i, hypotheses[0]))) as_pions.push_back(excess(i, hypotheses[0]));
  }
  if (as_pions.empty()) return;
  std::sort(as_pions.begin(), as_pions.end());
  const double minimum =
      settings.dedx.minimum > 0 ? std::log(settings.dedx.minimum) : as_pions[as_pions.size() * 2 / 5];

  for (size_t i = 0; i < n; ++i) {
    double best = -INFINITY;
    for (const Hypothesis& hypothesis : hypotheses) {
      // The formula is least sure where it is far above its minimum.
      const double error = 0.09 + 0.1 * log_ionisation(momentum(i) / hypothesis.mass);
      const double score =
          std::log(hypothesis.prior / error) - std::pow((excess(i, hypothesis) - minimum) / error, 2) / 2;
      if (!(score > best)) continue;
      best = score;
      tracks.mass[i] = hypothesis.mass;
    }
  }
}

}  // namespace driftline
