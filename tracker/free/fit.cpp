// The final fit. A thread fits one track as one species, from its last slice to its first (slowing.hpp). The
// likelihood of the slices under each fit picks the species: the mass and the charge show in how fast the
// turn grows, in the range of a track that stops, and in the scattering. The vertices are then fitted again
// to these states.
#include "tracker/free/slowing.hpp"
#include "tracker/free/vertex_fit.hpp"

namespace driftline::tracker::free {
namespace {

/// A slice beyond this counts less.
constexpr float fit_outlier_chi2 = 9;
/// A track that ends nearer a wall has left the gas.
constexpr float wall_steps = 2;
/// The last turn is uncertain by this part of the reference's.
constexpr float turn_prior_part = 0.5F;
/// The fit is repeated if it changes the range that is left by this fraction,
constexpr float refit_range_change = 0.2F;
/// unless that is over so many of the track's lengths, where it hardly slows.
constexpr float refit_range_lengths = 50;
/// A track may also end in a dead region, by a reaction, or because it was lost: 1 in 20 does.
constexpr float not_stopping_cost = 6;
/// A stop is tried if the turn that it implies is within this fraction of the measured one.
constexpr float stop_window = 0.3F;
/// In variances of a hit.
constexpr float first_refit_slack = 0.1F;
/// A track with this chi2 counts half.
constexpr float refit_half_weight_chi2 = 6;

/// A track's filled slices, against its flight.
class Upstream {
 public:
  KOKKOS_FUNCTION Upstream(ConstSpan<Slice> slices, bool backwards)
      : slices_(slices), backwards_(backwards) {}

  template <class Visit>
  KOKKOS_FUNCTION void each(const Visit& visit) const {
    for (int64_t k = 0; k < slices_.size(); ++k) {
      const Slice& slice = slices_[backwards_ ? k : slices_.size() - 1 - k];
      if (slice.n_hits > 0) visit(slice);
    }
  }

 private:
  ConstSpan<Slice> slices_;
  bool backwards_;
};

struct FitTracks {
  ConstSpan<Scales> scales;
  ConstSpan<float> bz;
  Slices all;
  Paths paths;
  ConstSpan<Module> modules;
  int axis;
  float radiation_length, rigidity_without_field;
  Fits fits;

  KOKKOS_FUNCTION static Fitted run(const Upstream& slices, const Filter& start, const Scales& own,
                                    Slowing* slowing) {
    Fitted fitted{start, 0, 0, 0, 0, false};
    Filter& filter = fitted.filter;
    slices.each([&](const Slice& slice) {
      const float path = filter.helix.path_to(slice.centroid);
      if (slowing != nullptr) {
        slowing->advance(filter, path, 2 * own.step);
      } else {
        filter.advance(path, own.noise(filter.helix.turn));
      }
      const Agreement agreement = filter.update(slice.centroid, slice.variance, fit_outlier_chi2);
      fitted.chi2 += agreement.chi2;
      fitted.cost += agreement.chi2 + math::log(agreement.variances);
      ++fitted.n_slices;
    });
    if (slowing != nullptr) fitted.range = slowing->range();
    return fitted;
  }

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    const int64_t i = k / fits.per_track();
    const Path& path = paths.paths[i];
    const Scales& own = scales[path.event];
    const Upstream slices(all.of(path), path.backwards);
    const End& first = path.ends[path.backwards ? 1 : 0];
    const End& last = path.ends[path.backwards ? 0 : 1];
    const auto start_with = [&](float turn, float error) {
      return Filter({last.helix.place, -last.helix.direction, turn},
                    3 * math::max(own.width_across, own.width_along), start_tilt_error, error);
    };
    if (fits.species.empty()) {
      fits.fitted[k] = run(slices, start_with(-last.helix.turn, 10 * last.turn), own, nullptr);
      return;
    }

    const RangeTable& table = fits.species[k % fits.per_track()];
    const float per_momentum = math::fabs(static_cast<float>(bend_per_kg) * bz[path.event]) *
                               static_cast<float>(table.species.charge);
    const auto range_of = [&](float turn, float error) {
      return table.range_of(own.has_field
                                ? per_momentum / math::sqrt(turn * turn + error * error)
                                : rigidity_without_field * static_cast<float>(table.species.charge));
    };
    const bool ends_in_gas = depth_in_gas(modules, axis, last.helix.place) > wall_steps * own.step;
    const float at_rest = own.step;
    const auto fit_with = [&](float sign, float left, bool stops) {
      Slowing slowing(table, radiation_length, bz[path.event], sign, left);
      const float error =
          own.has_field ? turn_prior_part * math::fabs(slowing.turn()) + (stops ? 0 : 3 * first.turn) : 0;
      Fitted fitted = run(slices, start_with(slowing.turn(), error), own, &slowing);
      fitted.stops = stops;
      return fitted;
    };
    const float sign = first.helix.turn < 0 ? -1 : 1;
    const float left = range_of(first.helix.turn, first.turn) - path.length;
    Fitted fitted = fit_with(sign, math::max(left, at_rest), false);
    if (own.has_field) {
      const Filter& found = fitted.filter;
      const float better = range_of(found.helix.turn, math::sqrt(found.turn_variance())) - path.length;
      if (math::fabs(better - left) > refit_range_change * math::max(math::min(better, left), at_rest) &&
          better < refit_range_lengths * path.length)
        fitted = fit_with(found.helix.turn < 0 ? -1 : 1, math::max(better, at_rest), false);
    }
    if (ends_in_gas) {
      fitted.cost += not_stopping_cost;
      const float turn_to_stop = per_momentum / table.at(path.length + at_rest).momentum;
      if (math::fabs(turn_to_stop - math::fabs(first.helix.turn)) <=
          4 * first.turn + stop_window * turn_to_stop) {
        const Fitted stopping = fit_with(sign, at_rest, true);
        if (stopping.cost < fitted.cost) fitted = stopping;
      }
    }
    fits.fitted[k] = fitted;
  }
};

struct RefitVertices {
  ConstSpan<Scales> scales;
  Paths all;
  Fits fits;
  KnownTarget target;
  ConstSpan<float> bz;
  float radiation_length;

  /// A track's state where it passes a point.
  KOKKOS_FUNCTION End carried_to(int64_t i, Vec point) const {
    const Path& path = all.paths[i];
    return End(carry_upstream(fits, i, point, scales[path.event], radiation_length, bz[path.event]));
  }

  KOKKOS_FUNCTION void operator()(int64_t event) const {
    const Scales& own = scales[event];
    const auto begin = static_cast<int64_t>(all.event_offsets[event]);
    const auto end = static_cast<int64_t>(all.event_offsets[event + 1]);
    for (int number = 0;; ++number) {
      const auto each_track = [&](const auto& visit) {
        for (int64_t i = begin; i < end; ++i) {
          if (all.paths[i].vertex == number) visit(i);
        }
      };
      Vec place{NAN, NAN, NAN};
      each_track([&](int64_t i) { place = all.paths[i].vertex_place; });
      if (!(place.x == place.x)) return;
      const bool in_target = target.exists && target.chi2(place) < target_window;
      for (const float slack : {first_refit_slack, first_refit_slack / 10, first_refit_slack / 100}) {
        VertexFit fit(place, own.max_gap);
        if (in_target) fit.add(target);
        each_track([&](int64_t i) {
          const Approach approach(carried_to(i, place), place, own, slack);
          fit.add(approach, 1 / (1 + approach.chi2 / refit_half_weight_chi2));
        });
        place = fit.solve();
      }
      each_track([&](int64_t i) { all.paths[i].vertex_place = place; });
    }
  }
};

ConstSpan<RangeTable> make_range_tables(const Context& context, const Chamber& chamber, Arena& arena) {
  if (chamber.modules.empty()) return {};
  const FreeSettings& settings = context.settings.free;
  std::vector<RangeTable> tables;
  for (const Species species :
       settings.mass > 0 ? std::vector{Species{settings.mass, settings.charge}} : chamber.species)
    tables.push_back(make_range_table(context.detector.gas, species));
  const ConstSpan<RangeTable> copied = copy_to_device(context.exec, tables, arena);
  context.exec.fence();
  return copied;
}

}  // namespace

Fits fit_tracks(const Context& context, const ChamberView& chamber, const Batch& batch, const Slices& slices,
                const Paths& paths, Arena& arena) {
  const Exec& exec = context.exec;
  const float radiation_length = context.detector.gas.radiation_length;
  Fits fits{make_range_tables(context, *chamber.host, arena), {}};
  fits.fitted = arena.take<Fitted>(paths.paths.size() * fits.per_track());
  launch<Kernel::free_fit>(
      exec, "free::fit_tracks", fits.fitted.size(),
      FitTracks{batch.scales, batch.cloud.events.bz, slices, paths, chamber.modules, chamber.host->axis,
                radiation_length, context.settings.merger.pt_without_field, fits});
  launch<Kernel::free_fit>(exec, "free::refit_vertices", batch.scales.size(),
                           RefitVertices{batch.scales, paths, fits, KnownTarget(*chamber.host),
                                         batch.cloud.events.bz, radiation_length});
  return fits;
}

}  // namespace driftline::tracker::free
