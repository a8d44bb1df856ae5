#include "core/detector/gases.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <sstream>

#include "core/base/error.hpp"
#include "core/base/physics.hpp"

namespace driftline {
namespace {

struct Molecule {
  const char* name;
  double molar_mass, electrons;
  double excitation;        ///< eV
  double radiation_length;  ///< g/cm^2
  double collisions;        ///< In a cm at 1 bar and 20 degrees C, at minimum ionisation.
};

/// From the Particle Data Group's tables of materials and of gases for detectors.
constexpr Molecule molecules[] = {
    {"H2", 2.016, 2, 19.2, 63.04, 5},       {"D2", 4.028, 2, 19.2, 125.97, 5},
    {"He", 4.003, 2, 41.8, 94.32, 3.5},     {"3He", 3.016, 2, 41.8, 71.07, 3.5},
    {"N2", 28.01, 14, 82, 37.99, 21},       {"Ne", 20.18, 10, 137, 28.93, 13},
    {"Ar", 39.95, 18, 188, 19.55, 25},      {"Kr", 83.80, 36, 352, 11.37, 32},
    {"Xe", 131.29, 54, 482, 8.48, 41},      {"CH4", 16.04, 10, 41.7, 46.47, 28},
    {"C2H6", 30.07, 18, 45.4, 45.66, 48},   {"C3H8", 44.10, 26, 47.1, 45.37, 68},
    {"iC4H10", 58.12, 34, 48.3, 45.23, 90}, {"CO2", 44.01, 22, 85, 36.20, 35},
    {"CF4", 88.00, 42, 115, 33.99, 63},     {"SF6", 146.06, 70, 128, 28.6, 100}};

constexpr std::pair<const char*, const char*> other_names[] = {
    {"P5", "Ar:CH4 95:5"}, {"P10", "Ar:CH4 90:10"}, {"T2K", "Ar:CF4:iC4H10 95:3:2"},
    {"hydrogen", "H2"},    {"deuterium", "D2"},     {"helium", "He"},
    {"4He", "He"},         {"neon", "Ne"},          {"argon", "Ar"},
    {"xenon", "Xe"},       {"methane", "CH4"},      {"isobutane", "iC4H10"}};

bool same_letters(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

Error unknown_gas(const std::string& word) {
  std::string names;
  for (const Molecule& molecule : molecules) names += fmt::format("{}, ", molecule.name);
  return Error("'{}' is none of {}P5, P10 and T2K; a mixture by volume is written as \"Ar:CO2 70:30\"", word,
               names);
}

/// The molecules of a name, and their shares of the volume.
std::vector<std::pair<Molecule, double>> parts_of(std::string name) {
  for (const auto& [other, meant] : other_names) {
    if (same_letters(name, other)) name = meant;
  }
  std::replace_if(
      name.begin(), name.end(),
      [](char c) { return std::string_view(":-/,+()%").find(c) != std::string_view::npos; }, ' ');
  std::vector<Molecule> named;
  std::vector<double> shares;
  std::istringstream words(name);
  for (std::string word; words >> word;) {
    char* end = nullptr;
    const double share = std::strtod(word.c_str(), &end);
    const auto* molecule =
        std::find_if(std::begin(molecules), std::end(molecules),
                     [&](const Molecule& known) { return same_letters(word, known.name); });
    if (molecule != std::end(molecules)) {
      named.push_back(*molecule);
    } else if (*end == '\0' && share > 0 && share <= 100) {
      shares.push_back(share);
    } else {
      throw unknown_gas(word);
    }
  }
  if (named.empty()) throw unknown_gas(name);
  if (named.size() == 1 && shares.empty()) shares = {1};
  if (shares.size() != named.size())
    throw Error("it names {} gases and {} shares; a mixture by volume is written as \"Ar:CO2 70:30\"",
                named.size(), shares.size());
  std::vector<std::pair<Molecule, double>> parts;
  for (size_t i = 0; i < named.size(); ++i) parts.emplace_back(named[i], shares[i]);
  return parts;
}

}  // namespace

Gas gas_named(const std::string& name, double pressure, double temperature) {
  constexpr double gas_constant = 83.1446;  // cm^3 bar / (mol K)
  constexpr double room_temperature = 293.15;
  double volume = 0;
  double mass = 0;
  double electrons = 0;
  double log_excitation = 0;
  double radiation = 0;
  double collisions = 0;
  for (const auto& [molecule, share] : parts_of(name)) {
    volume += share;
    mass += share * molecule.molar_mass;
    electrons += share * molecule.electrons;
    log_excitation += share * molecule.electrons * std::log(molecule.excitation);
    radiation += share * molecule.molar_mass / molecule.radiation_length;
    collisions += share * molecule.collisions;
  }
  const double density = mass / volume * pressure / (gas_constant * temperature);
  return {static_cast<float>(mass / radiation / density),
          static_cast<float>(density),
          static_cast<float>(electrons / mass),
          static_cast<float>(1e-9 * std::exp(log_excitation / electrons)),
          0,
          0,
          static_cast<float>(collisions / volume * pressure * room_temperature / temperature)};
}

// Bethe's formula fails for a particle that is slower than the atoms' electrons. Two changes carry it down to
// rest. A slow ion picks up electrons, which Barkas's effective charge describes, and the 1 in the logarithm
// keeps that from turning negative.
double stopping_power(const Gas& gas, Species species, double beta_gamma) {
  const double squared = beta_gamma * beta_gamma;
  const double beta2 = squared / (1 + squared);
  const double charge =
      species.charge * -std::expm1(-125 * std::sqrt(beta2) / std::cbrt(species.charge * species.charge));
  return bethe_constant * gas.density * gas.z_over_a * charge * charge *
         bethe_bracket(1 / beta2, std::log1p(2 * electron_mass * squared / gas.excitation), 0);
}

}  // namespace driftline
