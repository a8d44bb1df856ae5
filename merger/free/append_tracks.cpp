// The free finder's tracks as rows of a barrel's track table. A thread takes one track. Its frame is turned
// along its flight, so that sin(phi) is 0 whichever way it flies. The free finder's errors are those of two
// shifts and two tilts across the track, one level and one steep, and of q/p. With lambda the dip,
//
//   dy = level shift                  dsin(phi)    = level tilt / cos(lambda) + turn tan(lambda) steep shift
//   dz = steep shift / cos(lambda)    dtan(lambda) = steep tilt / cos^2(lambda)
//   d(q/pT) = d(q/p) / cos(lambda) + q/pT tan(lambda) steep tilt.
#include "core/base/physics.hpp"
#include "merger/merger.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

struct WriteFreeRows {
  FreeTracks found;
  float bz;
  int64_t first_row;
  uint64_t first_entry;
  TrackTable<Span> out;

  static constexpr int n = 5;

  /// J C J^T, for lower triangles.
  KOKKOS_FUNCTION static void transform(const float (&jacobian)[n][n], const float* from, float* to) {
    const auto term = [&](int a, int b) {
      return a > b ? from[a * (a + 1) / 2 + b] : from[b * (b + 1) / 2 + a];
    };
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j <= i; ++j) {
        float sum = 0;
        for (int k = 0; k < n * n; ++k) sum += jacobian[i][k / n] * term(k / n, k % n) * jacobian[j][k % n];
        *to++ = sum;
      }
    }
  }

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    constexpr float least_cos = 1e-4F;  // A track exactly along z has no such parameters.
    const int64_t i = first_row + k;
    const float alpha = math::atan2(found.dir_y[k], found.dir_x[k]);
    const float cos =
        math::max(math::sqrt(math::square(found.dir_x[k]) + math::square(found.dir_y[k])), least_cos);
    const float tan = found.dir_z[k] / cos;
    const float q_over_p = bz != 0 ? 1 / found.rigidity[k] : 0;
    out.alpha[i] = alpha;
    out.x[i] = found.first_x[k] * math::cos(alpha) + found.first_y[k] * math::sin(alpha);
    out.y[i] = found.first_y[k] * math::cos(alpha) - found.first_x[k] * math::sin(alpha);
    out.z[i] = found.first_z[k];
    out.tan_lambda[i] = tan;
    out.q_over_pt[i] = q_over_p / cos;
    const float turn = static_cast<float>(bend_per_kg) * bz * q_over_p;
    const float jacobian[n][n] = {{1, 0, 0, 0, 0},
                                  {0, 1 / cos, 0, 0, 0},
                                  {0, turn * tan, 1 / cos, 0, 0},
                                  {0, 0, 0, 1 / (cos * cos), 0},
                                  {0, 0, 0, q_over_p / cos * tan, 1 / cos}};
    transform(jacobian, &found.covariance[k * covariance_terms], &out.covariance[i * covariance_terms]);
    out.chi2[i] = found.chi2[k];
    out.ndf[i] = found.ndf[k];
    out.dedx[i] = found.dedx[k] > 0 ? found.dedx[k] : 0;
    out.length[i] = found.length[k];
    out.collision[i] = no_collision;
    out.cluster_offsets[i + 1] = first_entry + found.point_offsets[k + 1];
  }
};

struct WriteFreeClusters {
  ConstSpan<uint32_t> points, cluster_of_point;
  Span<uint32_t> clusters;
  KOKKOS_FUNCTION void operator()(int64_t k) const { clusters[k] = cluster_of_point[points[k]]; }
};

}  // namespace

TrackColumns append_free_tracks(const Context& context, const TrackColumns& table, const FreeTracks& found,
                                const LooseClusters& loose, Arena& arena) {
  const Exec& exec = context.exec;
  const int64_t n_before = table.x.size();
  const int64_t n_rows = n_before + found.length.size();
  const int64_t first_entry = table.cluster_index.size();
  TrackTable<Span> out;
  TrackColumns::columns(
      [&](const ColumnInfo& column, const auto& from, auto& to) {
        using Value = ValueOf<decltype(to)>;
        if (column.role == Role::optional) return;
        const int64_t size = column.has_rows()              ? n_rows * column.width
                             : column.role == Role::offsets ? n_rows + 1
                                                            : first_entry + found.point_index.size();
        to = filled(exec, arena, size, Value{0});
        copy_bytes<policies::DeviceSpace, policies::DeviceSpace>(exec, to.data(), from.data(),
                                                                 from.size() * sizeof(Value));
      },
      table, out);
  launch<Kernel::walk_path>(
      exec, "merger::write_free_rows", found.length.size(),
      WriteFreeRows{found, context.frame.bz, n_before, static_cast<uint64_t>(first_entry), out});
  launch(exec, "merger::write_free_clusters", found.point_index.size(),
         WriteFreeClusters{found.point_index, loose.cluster_of_point,
                           out.cluster_index.part(first_entry, found.point_index.size())});
  if (context.conditions.has_material) reach_beam_line(context, {}, out, arena);
  return read_only(out);
}

}  // namespace driftline::merger
