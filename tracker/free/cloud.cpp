// Sorts each event's points twice, and builds the tree of boxes. A point's Morton key interleaves the bits of
// its three coordinates. The second order, from the outside in, is that in which seeds are tried: it starts
// at the tracks' far ends, where they lie apart, and it does not change if the event is turned, shifted or
// listed in another order.
#include "tracker/free/cloud.hpp"

#include "core/parallel/sort_groups.hpp"

namespace driftline::tracker::free {
namespace {

/// 21 bits of such cells span the 200 m that points may lie in.
constexpr float cells_per_cm = 100;
constexpr int32_t middle_cell = 1 << 20;

struct Keyed {
  uint64_t key;
  uint32_t event, index;
};

struct KeyOrder {
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(const Keyed& a, const Keyed& b) const {
    return a.key != b.key ? a.key < b.key : a.index < b.index;
  }
};

/// Puts two zeros after each of the 21 bits of a coordinate's cell.
KOKKOS_FORCEINLINE_FUNCTION uint64_t spread_bits(float coordinate) {
  const int32_t cell = static_cast<int32_t>(math::floor(coordinate * cells_per_cm)) + middle_cell;
  auto bits = static_cast<uint64_t>(cell);
  bits = (bits | bits << 32) & 0x001F00000000FFFF;
  bits = (bits | bits << 16) & 0x001F0000FF0000FF;
  bits = (bits | bits << 8) & 0x100F00F00F00F00F;
  bits = (bits | bits << 4) & 0x10C30C30C30C30C3;
  return (bits | bits << 2) & 0x1249249249249249;
}

struct KeyByPlace {
  InEvents<PointColumns> given;
  Span<Keyed> keyed;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const PointColumns& points = given.table;
    keyed[i] = {spread_bits(points.x[i]) | spread_bits(points.y[i]) << 1 | spread_bits(points.z[i]) << 2,
                given.events.of_row(i), static_cast<uint32_t>(i)};
  }
};

struct GatherPoints {
  PointColumns given;
  ConstSpan<Keyed> sorted;
  int axis;
  Span<Point> points;
  Span<uint32_t> input_row;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const uint32_t row = input_row[i] = sorted[i].index;
    // Signals may be recorded as negative, and a failed fit of a pulse may be so too.
    const float charge = given.charge.empty() ? 0 : math::fabs(given.charge[row]);
    points[i] = {axis_to_z({given.x[row], given.y[row], given.z[row]}, axis), charge > 0 ? charge : 1};
  }
};

struct FindMeans {
  Events events;
  ConstSpan<Point> points;
  Span<Vec> means;

  KOKKOS_FUNCTION void operator()(int64_t event) const {
    const ConstSpan<Point> own = points.slice(events.offsets, event);
    Vector3<double> sum{0, 0, 0};
    for (int64_t i = 0; i < own.size(); ++i)
      sum = {sum.x + own[i].place.x, sum.y + own[i].place.y, sum.z + own[i].place.z};
    const auto mean = [&](double total) {
      return static_cast<float>(total / static_cast<double>(math::max(own.size(), int64_t{1})));
    };
    means[event] = {mean(sum.x), mean(sum.y), mean(sum.z)};
  }
};

struct KeyByDistance {
  ConstSpan<Point> points;
  ConstSpan<Vec> means;
  Span<Keyed> keyed;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Vec off = points[i].place - means[keyed[i].event];
    // The bits of a positive float rise with its value.
    keyed[i].key = ~math::bits_of(dot(off, off));
    keyed[i].index = static_cast<uint32_t>(i);
  }
};

struct TakeIndices {
  ConstSpan<Keyed> sorted;
  Span<uint32_t> indices;
  KOKKOS_FUNCTION void operator()(int64_t i) const { indices[i] = sorted[i].index; }
};

struct BoundPoints {
  ConstSpan<Point> points;
  Span<Box> boxes;

  KOKKOS_FUNCTION void operator()(int64_t leaf) const {
    const int64_t begin = leaf << Cloud::leaf_bits;
    Box box{points[begin].place, points[begin].place};
    for (int64_t i = begin + 1; i < math::min((leaf + 1) << Cloud::leaf_bits, points.size()); ++i)
      box.add({points[i].place, points[i].place});
    boxes[leaf] = box;
  }
};

struct BoundBoxes {
  ConstSpan<Box> smaller;
  Span<Box> boxes;

  KOKKOS_FUNCTION void operator()(int64_t parent) const {
    const int64_t begin = parent << Cloud::fan_bits;
    Box box = smaller[begin];
    for (int64_t i = begin + 1; i < math::min((parent + 1) << Cloud::fan_bits, smaller.size()); ++i)
      box.add(smaller[i]);
    boxes[parent] = box;
  }
};

void build_tree(const Exec& exec, Cloud& cloud, Arena& arena) {
  int64_t sizes[Cloud::max_levels];
  int64_t total = 0;
  for (int level = 0; level < Cloud::max_levels; ++level) {
    cloud.first_box[level] = static_cast<uint32_t>(total);
    sizes[level] = (cloud.points.size() + (int64_t{1} << Cloud::bits_of(level)) - 1) >> Cloud::bits_of(level);
    total += sizes[level];
  }
  const Span<Box> boxes = arena.take<Box>(total);
  const auto of_level = [&](int level) { return boxes.part(cloud.first_box[level], sizes[level]); };
  launch(exec, "free::bound_points", sizes[0], BoundPoints{cloud.points, of_level(0)});
  for (int level = 1; level < Cloud::max_levels && sizes[level - 1] > 1; ++level)
    launch(exec, "free::bound_boxes", sizes[level], BoundBoxes{of_level(level - 1), of_level(level)});
  cloud.boxes = boxes;
}

}  // namespace

Cloud make_cloud(const Context& context, const InEvents<PointColumns>& points, int axis, Arena& arena) {
  const Exec& exec = context.exec;
  const int64_t n = points.table.x.size();
  const Span<Point> sorted = arena.take<Point>(n + Cloud::leaf_size).part(0, n);
  const Span<uint32_t> input_row = arena.take<uint32_t>(n);
  const Span<uint32_t> outside_in = arena.take<uint32_t>(n);
  Arena work(context.pool);
  const Span<Keyed> keyed = work.take<Keyed>(n);
  launch(exec, "free::key_by_place", n, KeyByPlace{points, keyed});
  sort_groups(context, points.events.offsets, keyed, KeyOrder());
  launch(exec, "free::gather_points", n, GatherPoints{points.table, keyed, axis, sorted, input_row});

  const Span<Vec> means = work.take<Vec>(points.events.size());
  launch<Kernel::free_fit>(exec, "free::find_means", means.size(), FindMeans{points.events, sorted, means});
  launch(exec, "free::key_by_distance", n, KeyByDistance{sorted, means, keyed});
  sort_groups(context, points.events.offsets, keyed, KeyOrder());
  launch(exec, "free::take_indices", n, TakeIndices{keyed, outside_in});

  Cloud cloud{points.events, sorted, input_row, outside_in, {}, {}};
  build_tree(exec, cloud, arena);
  return cloud;
}

}  // namespace driftline::tracker::free
