// Tracks that only a vertex reveals. A thread takes one event. A track that runs through a vertex is two that
// leave it back to back, and is cut there. A short track is hidden by the others near their common vertex,
// and shows only as a few hits that fit none of them. The line from the vertex that passes most of those
// becomes a track, and the next round of competition gives it its share.
#include "tracker/free/steps.hpp"

namespace driftline::tracker::free {
namespace {

/// A spiral may come back to its own vertex, so it is cut only within so many knots of its start.
constexpr uint32_t start_knots = 12;
/// Of either part.
constexpr uint32_t least_part_knots = 3;
/// A longer track would have had a seed.
constexpr float stub_steps = 10;
/// This holds 99 % of a track's hits.
constexpr float stub_tube_chi2 = 9;
/// Hits for each step of their mean distance.
constexpr float least_stub_density = 1.5F;
/// Fewer are too often noise.
constexpr float least_stub_hits = 4;

/// For each event, with two knots each.
constexpr int most_stubs = 8;

struct AddProngs {
  Batch batch;
  ConstSpan<uint8_t> settled;
  Paths all;
  Span<Helix> knots;  ///< Those of `all`, and then the stubs'.

  /// Adds the path, in two if it passes the vertex of another.
  KOKKOS_FUNCTION void cut_at_vertex(const Path& path, ConstSpan<Vec> vertices, const Scales& own,
                                     Sink<Path>& sink) const {
    const bool has_vertex = path.vertex != no_vertex;
    float least = math::square(own.step);
    uint32_t nearest = 0;
    int vertex = no_vertex;
    for (int v = 0; v < vertices.size(); ++v) {
      for (uint32_t k = 0; k < path.n_knots; ++k) {
        if (has_vertex && (v != path.vertex || (path.backwards ? path.n_knots - k : k) > start_knots))
          continue;
        const Vec off = knots[path.first_knot + k].place - vertices[v];
        if (!(dot(off, off) < least)) continue;
        least = dot(off, off);
        nearest = k;
        vertex = v;
      }
    }
    if (nearest < least_part_knots || nearest + least_part_knots >= path.n_knots) return sink.add(path);
    for (const bool backwards : {true, false}) {
      Path part = path;
      part.first_knot += backwards ? 0 : nearest + 1;
      part.n_knots = backwards ? nearest : path.n_knots - nearest - 1;
      part.backwards = backwards;
      part.vertex = vertex;
      part.vertex_place = vertices[vertex];
      sink.add(part);
    }
  }

  /// `n_stubs` counts those of the event.
  KOKKOS_FUNCTION void add_stubs(uint32_t event, int vertex, Vec place, int& n_stubs,
                                 Sink<Path>& sink) const {
    const Scales& own = batch.scales[event];
    const ConstSpan<Point> points = batch.cloud.points;
    // More than these are no short tracks, but a shower or noise.
    constexpr int most_hits = 64;
    uint32_t loose[most_hits];
    int n = 0;
    const float radius = stub_steps * own.step;
    batch.cloud.each_near(event, Box::round(place, {radius, radius, radius}), [&](uint32_t i) {
      if (settled[i] == 0 && length_of(points[i].place - place) < radius && n++ < most_hits) loose[n - 1] = i;
    });
    if (n > most_hits) return;

    const auto each_in_tube = [&](Vec direction, const auto& visit) {
      const Road road({place, direction, 0}, Across(direction), own.variances({place, direction, 0}));
      for (int k = n - 1; k >= 0; --k) {
        const Road::Offset off = road.offset_of(points[loose[k]].place);
        if (off.along > 0 && road.chi2(off) < stub_tube_chi2) visit(k, off.along);
      }
    };
    while (n_stubs < most_stubs) {
      Vec best{};
      float most = 0;
      for (int trial = 0; trial < n; ++trial) {
        Vec sum{};
        float count = 0;
        each_in_tube(unit(points[loose[trial]].place - place), [&](int k, float /*along*/) {
          sum = sum + (points[loose[k]].place - place);
          ++count;
        });
        // Scattered hits far out along a line are the halo of a track that is known.
        if (count > most && count * count * own.step > least_stub_density * length_of(sum)) {
          most = count;
          best = unit(sum);
        }
      }
      if (most < least_stub_hits) return;
      Path stub{};
      each_in_tube(best, [&](int k, float along) {
        stub.length = math::max(stub.length, along);
        stub.mean_charge += points[loose[k]].charge;
        ++stub.n_hits;
        loose[k] = loose[--n];
      });
      if (stub.n_hits == 0) return;
      stub.event = event;
      stub.first_knot = static_cast<uint32_t>(all.knots.size()) + 2 * (event * most_stubs + n_stubs++);
      stub.n_knots = 2;
      stub.mean_charge /= static_cast<float>(stub.n_hits);
      stub.widening = {1, 1};
      stub.vertex = vertex;
      stub.vertex_place = place;
      knots[stub.first_knot] = {place, best, 0};
      knots[stub.first_knot + 1] = knots[stub.first_knot].at(stub.length);
      sink.add(stub);
    }
  }

  KOKKOS_FUNCTION void operator()(int64_t event, Sink<Path>& sink) const {
    const ConstSpan<Path> paths = all.paths.slice(all.event_offsets, event);
    Vec vertices[most_vertices];
    int n_vertices = 0;
    for (int64_t i = 0; i < paths.size(); ++i) {
      if (paths[i].vertex == no_vertex) continue;
      vertices[paths[i].vertex] = paths[i].vertex_place;
      n_vertices = math::max(n_vertices, paths[i].vertex + 1);
    }
    for (int64_t i = 0; i < paths.size(); ++i)
      cut_at_vertex(paths[i], {vertices, n_vertices}, batch.scales[event], sink);
    int n_stubs = 0;
    for (int v = 0; v < n_vertices; ++v)
      add_stubs(static_cast<uint32_t>(event), v, vertices[v], n_stubs, sink);
  }
};

}  // namespace

Paths add_prongs(const Context& context, const Batch& batch, const Slices& slices, const Paths& paths,
                 Arena& arena) {
  const Exec& exec = context.exec;
  const int64_t n_events = batch.scales.size();
  const Span<Helix> knots = arena.take<Helix>(paths.knots.size() + 2 * most_stubs * n_events);
  copy_bytes<policies::DeviceSpace, policies::DeviceSpace>(exec, knots.data(), paths.knots.data(),
                                                           paths.knots.size() * sizeof(Helix));
  return as_paths(list_each<Path, Kernel::free_fit>(exec, "free::add_prongs", n_events,
                                                    AddProngs{batch, slices.settled, paths, knots}, arena),
                  knots);
}

}  // namespace driftline::tracker::free
