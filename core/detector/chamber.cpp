#include "core/detector/chamber.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string_view>

#include "core/base/error.hpp"
#include "core/base/physics.hpp"
#include "core/detector/detector.hpp"

namespace driftline {
namespace {

/// The elements up to uranium, in lower case and with a blank on either side.
constexpr std::string_view element_symbols =
    " h he li be b c n o f ne na mg al si p s cl ar k ca sc ti v cr mn fe co ni cu zn ga ge as se br kr rb "
    "sr y"
    " zr nb mo tc ru rh pd ag cd in sn sb te i xe cs ba la ce pr nd pm sm eu gd tb dy ho er tm yb lu hf ta w "
    "re"
    " os ir pt au hg tl pb bi po at rn fr ra ac th pa u ";

/// From a mass number and a symbol. Its binding energy is neglected, which is under a per cent.
std::optional<Species> nucleus_named(const std::string& name) {
  constexpr long most_nucleons = 300;
  char* symbol = nullptr;
  const long nucleons = std::strtol(name.c_str(), &symbol, 10);
  const size_t at = element_symbols.find(" " + std::string(symbol) + " ");
  if (at == std::string_view::npos || std::string_view(symbol).find(' ') != std::string_view::npos)
    return std::nullopt;
  const auto protons =
      static_cast<int>(std::count(element_symbols.begin(), element_symbols.begin() + at + 1, ' '));
  if (nucleons < protons || nucleons > most_nucleons) return std::nullopt;
  return Species{static_cast<float>(static_cast<double>(nucleons) * atomic_mass_unit), protons};
}

}  // namespace

const PadStrip* Chamber::strip_of(uint32_t channel) const {
  const int64_t below = strip_below(strips.data(), static_cast<int64_t>(strips.size()), channel);
  return below >= 0 && channel - strips[below].first_channel < strips[below].n_pads ? &strips[below]
                                                                                    : nullptr;
}

bool Chamber::may_hold(Vec place) const {
  // Beyond 100 m a float no longer tells pixels apart.
  constexpr float farthest = 1e4F;
  constexpr float most_off_plane = 0.1F;  // Of the plane's size.
  if (!(length_of(place) < farthest)) return false;
  return modules.empty() || std::any_of(modules.begin(), modules.end(), [&](const Module& module) {
           const Vec local = module.to_local(place);
           const float size = std::max(module.high_u - module.low_u, module.high_v - module.low_v);
           return module.depth_in_plane(local) > -most_off_plane * size && local.z > -module.drift_length &&
                  local.z < 2 * module.drift_length;
         });
}

Species species_named(const std::string& name) {
  std::string lower = name;
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  std::string names;
  for (const ParticleKind& kind : particle_kinds) {
    if (lower == kind.name) return {static_cast<float>(kind.mass), kind.charge};
    names += fmt::format("{}, ", kind.name);
  }
  if (const std::optional<Species> nucleus = nucleus_named(lower)) return *nucleus;
  throw Error("'{}' is none of {}or a nucleus such as 16C", name, names);
}

std::vector<Species> usual_species() {
  std::vector<Species> species;
  for (const char* name : {"pion", "proton", "deuteron", "triton", "helium3", "alpha"})
    species.push_back(species_named(name));
  return species;
}

Chamber modules_of_barrel(const Detector& barrel) {
  const PadRow& first = barrel.rows.front();
  const PadRow& last = barrel.rows.back();
  const auto corner = static_cast<float>(barrel.circular ? 1 : 1 / std::cos(barrel.sector_angle() / 2));
  const float inner = first.x - first.pad_height / 2;
  const float outer = (last.x + last.pad_height / 2) * corner;
  const float length = barrel.drift_length;
  Chamber chamber;
  for (const float side : {1.0F, -1.0F}) {
    chamber.modules.push_back({{0, 0, side * length},
                               {1, 0, 0},
                               {0, 1, 0},
                               {0, 0, -side},
                               length,
                               -outer,
                               outer,
                               -outer,
                               outer,
                               inner,
                               outer});
  }
  const PadRow& middle = barrel.rows[barrel.rows.size() / 2];
  chamber.pad_width = middle.pad_width;
  chamber.pad_height = middle.pad_height;
  constexpr float beam_width = 1;  // In cm. It stands for the scattering on the way to the gas.
  chamber.target = Target{{0, 0, 0}, {beam_width, beam_width, length / 2}};
  chamber.species = {species_named("pion"), species_named("proton")};
  return chamber;
}

Detector point_cloud() {
  Detector detector;
  detector.name = point_cloud_name;
  detector.usual_bz = 0;
  detector.chamber.emplace();
  return detector;
}

}  // namespace driftline
