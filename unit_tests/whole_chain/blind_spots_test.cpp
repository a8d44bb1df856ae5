// Tracks that a barrel's tracker could lose without a word, and faults of a detector that could make false
// ones.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/tables/track_summary.hpp"
#include "unit_tests/support/fixtures.hpp"

namespace {

using namespace driftline;
using namespace driftline::testing;

/// The one track that some crossings must give, with nearly all of them.
HostTracks whole_track(const std::vector<Crossing>& seen, const Settings& settings = {},
                       const Calibration& calibration = {}) {
  Frame result = reconstruct(frame_of(seen, -5), settings, alice(), calibration);
  REQUIRE(result.tracks->x.size() == 1);
  CHECK(track_length(result, 0) + 3 >= seen.size());
  return std::move(*result.tracks);
}

/// A flat stripe of charge, 12 pads wide, with three peaks.
Frame stripe() {
  std::vector<Digit> digits;
  for (int pad = 20; pad < 32; ++pad) {
    for (int bin = -1; bin <= 1; ++bin)
      digits.push_back({0, 100, pad, 200 + bin,
                        (pad == 25      ? 90.0
                         : pad % 4 == 1 ? 70.0
                                        : 30.0) /
                            (1 + bin * bin)});
  }
  return frame_of(digits);
}

}  // namespace

TEST_SUITE("blind_spots") {
  TEST_CASE("a steep track from a target far off the centre is found") {
    CHECK(whole_track(crossings({1, 0.4, -2.6, 245}, -5)).tan_lambda[0] ==
          doctest::Approx(-2.6).epsilon(0.01));
  }

  TEST_CASE("pile-up through the electrode of a triggered frame stays whole, and tells its time") {
    for (const double late : {0.0, 1.0, 40.0}) {
      CAPTURE(late);
      const HostTracks tracks = whole_track(crossings({1, 0.4, 0.2, -30, late}, -5));
      CHECK(std::fabs(tracks.time0[0] - late) < 0.1);
      CHECK(std::fabs(summarise_track(tracks, 0, -5).z0 + 30) < 0.1);
    }
  }

  TEST_CASE("a track is joined over two dead chambers") {
    whole_track(without_rows(crossings({1, 0.2, 0.3}, -5), 63, 126));
  }

  TEST_CASE("a track that never lights more than three rows in succession is found") {
    std::vector<Crossing> seen = crossings({0.2, 0.2, 0.3}, -5);
    seen.erase(std::remove_if(seen.begin(), seen.end(), [](const Crossing& c) { return c.row % 8 > 2; }),
               seen.end());
    whole_track(seen);
  }

  TEST_CASE("a flash on a tenth of the pads makes no track") {
    std::mt19937 random(3);
    std::vector<Crossing> flash;
    for (int row = 0; row < alice().n_rows(); ++row) {
      const PadRow& pads = alice().rows[row];
      for (int pad = 1; pad + 1 < pads.n_pads; ++pad) {
        if (random() % 10 == 0) flash.push_back({3, row, alice().place_of(3, row, pad).imag(), 1});
      }
    }
    CHECK(reconstruct(frame_of(flash, -5)).tracks->x.empty());
  }

  TEST_CASE("a cosmic ray is one track, which starts at the top and flies down") {
    Settings settings;
    settings.tracker.finder = Finder::cosmics;
    const HostTracks tracks = whole_track(
        crossings({0.2, 1.3, 0.3, 40}, -5) + crossings({-0.2, 1.3 - M_PI, -0.3, 40}, -5), settings);
    const TrackSummary track = summarise_track(tracks, 0, -5);
    CHECK(track.y > 230);
    CHECK(std::sin(track.first_phi) < -0.9);
    CHECK(tracks.q_over_pt[0] == doctest::Approx(-0.2).epsilon(0.01));
  }

  TEST_CASE("the pieces of a wide cluster are joined, with all their charge") {
    const HostClusters pieces = *reconstruct(stripe()).clusters;
    REQUIRE(pieces.pad.size() == 3);
    Settings settings;
    settings.clusterer.join_reach = {2, {7, 5}};
    const HostClusters joined = *reconstruct(stripe(), settings).clusters;
    REQUIRE(joined.pad.size() == 1);
    CHECK(joined.q_tot[0] == pieces.q_tot[0] + pieces.q_tot[1] + pieces.q_tot[2]);
    CHECK(std::abs(joined.pad[0] / double{position_scale} - 25.4) < 0.2);
    CHECK(joined.sigma_pad[0] > 3 * width_scale);
  }

  TEST_CASE("thresholds and joining follow the description") {
    Detector odd = alice();
    CHECK(settings_for(odd).to_toml(false) == Settings().to_toml(false));
    odd.response.adc_per_electron /= 10;
    odd.gas.diffusion_transverse *= 5;
    CHECK(settings_for(odd).clusterer.min_peak < 2);
    CHECK(settings_for(odd).clusterer.join_reach.values[0] > 5);
  }

  TEST_CASE("a hot pad holds no peak, and one that the detector lacks is named") {
    Calibration calibration;
    calibration.hot_pads = {{1, 3}, {0, 100, 25}};
    const HostClusters clusters = *reconstruct(stripe(), {}, alice(), calibration).clusters;
    for (const uint16_t q_max : clusters.q_max) CHECK(q_max <= 70);
    CHECK(std::count(clusters.q_max.begin(), clusters.q_max.end(), 70) == 2);
    calibration.hot_pads->values[2] = 500;
    CHECK_HAS(error_of([&] { validate(calibration, alice()); }), "hot_pads[0, 2] is 500");
  }

  TEST_CASE("attachment raises dE/dx, and the velocity at z < 0 moves only that side") {
    const auto calibrated_track = [](double z, float attachment, std::optional<float> negative_z) {
      Calibration calibration;
      calibration.drift = {alice().cm_per_time_bin, 0, attachment, negative_z};
      return whole_track(crossings({0.5, 0.2, 0, z}, -5), {}, calibration);
    };
    CHECK(calibrated_track(125, 0.19F, {}).dedx[0] ==
          doctest::Approx(calibrated_track(125, 0, {}).dedx[0] / 0.9).epsilon(0.01));
    const float faster = 1.02F * alice().cm_per_time_bin;
    CHECK(std::fabs(calibrated_track(50, 0, faster).z[0] - 50) < 0.05);
    CHECK(std::fabs(calibrated_track(-50, 0, faster).z[0] + 46) < 0.05);
  }
}
