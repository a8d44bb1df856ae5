// Kinks: a track that ends in the gas, and another of the same charge that starts there. Most are a pion or a
// kaon and its muon. The fit has split some of them, and the others were never joined. The starts are hashed
// by their place. A thread takes a track's end, and fits it to one point with each start nearby
// (pair_fit.hpp). Pairs that meet and then differ in direction or momentum contest their tracks, by chi2.
#include "analysis/decays/pair_fit.hpp"
#include "analysis/steps.hpp"

namespace driftline::analysis {
namespace {

constexpr atomic::Wide no_kink = ~atomic::Wide{0};

/// A hash of cubes that are twice as wide as the longest gap, so that eight hold all that is near a place.
struct StartGrid {
  Scene scene;
  float max_gap;
  uint32_t n_buckets;  ///< A power of 2.

  /// The z that a flight's place would have for a collision at time 0 is the same whatever its own time.
  KOKKOS_FUNCTION uint32_t bucket(const Flight& flight, Vec place, Vec offset = {}) const {
    const auto cell = [&](double at) {
      constexpr double most = 1e9;  // Keeps a NaN within an int.
      return static_cast<uint32_t>(
          static_cast<int32_t>(math::floor(math::clamp(at / (2 * max_gap), -most, most))));
    };
    const double z =
        place.z + offset.z - (scene.continuous ? flight.side * flight.time0 * scene.cm_per_time_bin : 0);
    constexpr uint32_t primes[4] = {73856093, 19349663, 83492791, 2654435761};
    return (cell(place.x + offset.x) * primes[0] + cell(place.y + offset.y) * primes[1] +
            cell(z) * primes[2] + (2 * flight.event + (flight.start.q_over_pt > 0 ? 1 : 0)) * primes[3]) &
           (n_buckets - 1);
  }
};

struct KeyStarts {
  StartGrid grid;
  Span<uint32_t> keys;
  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Flight& flight = grid.scene.flights[i];
    keys[i] = flight.starts_in_gas ? grid.bucket(flight, flight.start.place) : grid.n_buckets;
  }
};

struct FittedKink {
  Vec place;
  float angle, qt, chi2;
};

struct KinkFitter {
  Scene scene;
  float max_gap, max_chi2;

  /// Follows the mother to its last hit, a quarter of a turn at a time.
  KOKKOS_FUNCTION SpaceState end_of(const Flight& mother) const {
    constexpr float most_turn = 1.5F;
    constexpr int most_legs = 8;
    SpaceState state = mother.start;
    float left = mother.arc;
    for (int leg = 0; leg < most_legs && left > 1; ++leg) {
      const float curvature = mother.bend * state.q_over_pt;
      const float arc = math::fabs(curvature) * left > most_turn ? most_turn / math::fabs(curvature) : left;
      left -= scene.carry(mother, state, mother.mass, goal::NearestTo{state.after(arc, curvature).place});
    }
    return state;
  }

  /// For the mother's time.
  KOKKOS_FUNCTION float shift_of(const Flight& mother, const Flight& daughter) const {
    return scene.continuous ? scene.shift_to(daughter, mother.time0) : 0;
  }

  /// Its chi2 is `unbounded` if the two make no kink.
  KOKKOS_FUNCTION FittedKink operator()(const Flight& mother, SpaceState end, const Flight& daughter) const {
    constexpr float least_change_chi2 = 20;  // Otherwise the two are pieces of one track.
    constexpr float most_growth =
        1.3F;  // Of the momentum. A daughter that is thrown forwards gains a little.
    FittedKink kink{{}, 0, 0, unbounded};
    SpaceState start = daughter.start;
    start.place.z += daughter.slide * shift_of(mother, daughter);
    const Vec guess = 0.5F * (end.place + start.place);
    end.move(end.arc_to_nearest(guess, mother.bend * end.q_over_pt), mother.bend);
    start.move(start.arc_to_nearest(guess, mother.bend * start.q_over_pt), mother.bend);
    PairFit fit(end, start, guess, max_gap / 2, mother.bend);
    const float chi2 = fit.meet();
    if (!(chi2 < max_chi2)) return kink;
    const Vec before = unit(value_of(fit.direction(0)));
    const Vec after = unit(value_of(fit.direction(1)));
    const float sine = length_of(cross(before, after));
    const float momentum = length_of(value_of(fit.momentum(1)));
    if (momentum > most_growth * length_of(value_of(fit.momentum(0)))) return kink;
    kink = {value_of(fit.point()), math::atan2(sine, dot(before, after)),
            mother.bend != 0 ? momentum * sine : NAN, unbounded};
    const LinearVec a = fit.direction(0);
    const LinearVec b = fit.direction(1);
    float change = fit.demand(a.x * b.y - a.y * b.x);
    change += fit.demand(fit.direction(0).z - fit.direction(1).z);
    if (mother.bend != 0) change += fit.demand(fit.q_over_pt(0) - fit.q_over_pt(1));
    // A track that comes back along itself is the next leg of a looper.
    if (change > least_change_chi2 && dot(before, after) > -0.5F) kink.chi2 = chi2;
    return kink;
  }
};

/// Goes through the starts near a mother's end that pass the cheap tests.
class NearStarts {
 public:
  KOKKOS_FUNCTION NearStarts(const KinkFitter& fitter, const StartGrid& grid, const Groups& starts,
                             uint32_t mother)
      : fitter_(fitter),
        grid_(grid),
        starts_(starts),
        index_(mother),
        mother_(grid.scene.flights[mother]),
        rough_end_(mother_.start.after(mother_.arc, mother_.bend * mother_.start.q_over_pt).place) {}

  /// Returns false if none is left.
  KOKKOS_FUNCTION bool next() {
    for (;;) {
      while (bucket_.begin < bucket_.end) {
        if (daughter = starts_.members[bucket_.begin++]; suits()) return true;
      }
      if (corner_ == 8) return false;
      const auto offset = [&](int bit) { return (corner_ & bit) != 0 ? grid_.max_gap : -grid_.max_gap; };
      const uint32_t key = grid_.bucket(mother_, rough_end_, {offset(1), offset(2), offset(4)});
      bucket_ = {starts_.offsets[key], starts_.offsets[key + 1]};
      ++corner_;
    }
  }

  /// For the mother's time.
  KOKKOS_FUNCTION Vec place() const {
    const Flight& flight = grid_.scene.flights[daughter];
    return flight.start.place + Vec{0, 0, flight.slide * fitter_.shift_of(mother_, flight)};
  }

  uint32_t daughter = 0;

 private:
  KOKKOS_FUNCTION bool suits() const {
    // Of the arc: how far the end may be from where a plain helix puts it.
    constexpr float lost_share = 0.03F;
    const Flight& flight = grid_.scene.flights[daughter];
    const Vec off = place() - rough_end_;
    // One outside the eight cubes is here only by the chance of the hash.
    return math::max(math::max(math::fabs(off.x), math::fabs(off.y)), math::fabs(off.z)) < grid_.max_gap &&
           daughter != index_ && length_of(off) < grid_.max_gap + lost_share * mother_.arc &&
           flight.event == mother_.event && (flight.start.q_over_pt > 0) == (mother_.start.q_over_pt > 0) &&
           (!grid_.scene.continuous || flight.side == mother_.side);
  }

  const KinkFitter& fitter_;
  const StartGrid& grid_;
  const Groups& starts_;
  uint32_t index_;
  const Flight& mother_;
  Vec rough_end_;
  int corner_ = 0;
  Range bucket_{0, 0};
};

/// Few ends have a start nearby, and only those are worth a thread of a warp that fits.
struct HasNearStart {
  KinkFitter fitter;
  StartGrid grid;
  Groups starts;
  Span<uint8_t> flags;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    flags[i] = grid.scene.flights[i].ends_in_gas &&
               NearStarts(fitter, grid, starts, static_cast<uint32_t>(i)).next();
  }
};

struct ChooseDaughters {
  HasNearStart search;
  ConstSpan<uint32_t> mothers;
  /// For a mother, and for a daughter: the chi2 above the other's number.
  Span<atomic::Wide> choices, offers;

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    constexpr float steps = 1024;
    const uint32_t i = mothers[k];
    const ConstSpan<Flight> flights = search.grid.scene.flights;
    const SpaceState end = search.fitter.end_of(flights[i]);
    NearStarts near(search.fitter, search.grid, search.starts, i);
    // The threads of a warp each find their next start, and then all fit at once.
    const auto next_start = [&] {
      while (near.next()) {
        if (length_of(near.place() - end.place) < search.grid.max_gap) return true;
      }
      return false;
    };
    while (next_start()) {
      const float chi2 = search.fitter(flights[i], end, flights[near.daughter]).chi2;
      if (!(chi2 < unbounded)) continue;
      const auto rank = static_cast<atomic::Wide>(steps * chi2) << 32;
      choices[i] = math::min(choices[i], rank | near.daughter);
      atomic::lower(offers[near.daughter], rank | i);
    }
  }
};

struct IsMother {
  ConstSpan<atomic::Wide> choices, offers;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const {
    return choices[i] != no_kink && static_cast<uint32_t>(offers[static_cast<uint32_t>(choices[i])]) == i;
  }
};

struct WriteKinks {
  KinkFitter fitter;
  ConstSpan<uint32_t> mothers;
  ConstSpan<atomic::Wide> choices;
  KinkTable<Span> out;

  KOKKOS_FUNCTION void operator()(int64_t row) const {
    const Flight& mother = fitter.scene.flights[out.mother[row] = mothers[row]];
    out.daughter[row] = static_cast<uint32_t>(choices[mothers[row]]);
    const FittedKink kink = fitter(mother, fitter.end_of(mother), fitter.scene.flights[out.daughter[row]]);
    const Vec place = z_to_axis(kink.place, fitter.scene.axis);
    out.x[row] = place.x;
    out.y[row] = place.y;
    out.z[row] = place.z;
    out.angle[row] = kink.angle;
    out.qt[row] = kink.qt;
    out.chi2[row] = kink.chi2;
  }
};

}  // namespace

Kinks find_kinks(const Context& context, const Scene& scene, Arena& arena) {
  const Exec& exec = context.exec;
  const KinkSettings& settings = context.settings.kinks;
  const int64_t n = scene.flights.size();
  Arena work(context.pool);
  const StartGrid grid{scene, settings.max_gap, 1U << math::bit_width(static_cast<uint32_t>(n))};
  const Span<uint32_t> keys = work.take<uint32_t>(n);
  launch(exec, "analysis::key_starts", n, KeyStarts{grid, keys});
  const KinkFitter fitter{scene, settings.max_gap, settings.max_chi2};
  const HasNearStart search{fitter, grid, group_by_key(context, keys, grid.n_buckets, work),
                            work.take<uint8_t>(n)};
  launch<Kernel::walk_path>(exec, "analysis::look_for_starts", n, search);
  const ChooseDaughters choose{search,
                               select(exec, "analysis::select_ends", n, IsFlagged{search.flags}, work),
                               filled(exec, work, n, no_kink), filled(exec, work, n, no_kink)};
  launch<Kernel::walk_path>(exec, "analysis::choose_daughters", choose.mothers.size(), choose);
  const ConstSpan<uint32_t> mothers =
      select(exec, "analysis::select_mothers", n, IsMother{choose.choices, choose.offers}, work);
  const KinkTable<Span> out = take_table<KinkTable>(arena, mothers.size());
  launch<Kernel::walk_path>(exec, "analysis::write_kinks", mothers.size(),
                            WriteKinks{fitter, mothers, choose.choices, out});
  return read_only(out);
}

}  // namespace driftline::analysis
