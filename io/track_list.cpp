#include "io/track_list.hpp"

#include <csv.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/track_summary.hpp"
#include "io/bytes.hpp"
#include "io/text.hpp"

namespace driftline::io {
namespace {

/// A frame's number or, if its name is none, that name in a form that no spreadsheet takes for a formula.
std::string event_field(std::string name) {
  if (name.find_first_not_of("0123456789") == std::string::npos)
    return name.substr(std::min(name.find_first_not_of('0'), name.size() - 1));
  if (std::isalnum(static_cast<unsigned char>(name.front())) == 0) name.insert(0, "'");
  std::string quoted(2 * name.size() + 2, ' ');
  quoted.resize(csv_write(quoted.data(), quoted.size(), name.data(), name.size()));
  return quoted;
}

}  // namespace

bool is_csv_name(const std::string& path) {
  return lower_case(std::filesystem::path(path).extension()) == ".csv";
}

TrackListWriter::TrackListWriter(const std::string& path, const Detector& detector)
    : output_(path), stream_(output_.open()) {
  stream_ << "event,track,pt,eta,phi,charge,"
          << (detector.has_straws()
                  ? "time0,n_hits,hits\n"
                  : "dedx,d0,z0,time0,first_x,first_y,first_z,first_phi,chi2,ndf,n_hits,lines,clusters\n");
}

void TrackListWriter::write_straws(const std::string& event, const HostStrawTracks& tracks) {
  const auto if_measured = [](double value, const char* format) {
    return std::isfinite(value) ? fmt::format(fmt::runtime(format), value) : "";
  };
  for (size_t i = 0; i < tracks.phi.size(); ++i) {
    const float q_over_pt = tracks.q_over_pt[i];
    const uint32_t* begin = tracks.hit_index.data() + tracks.hit_offsets[i];
    const uint32_t* end = tracks.hit_index.data() + tracks.hit_offsets[i + 1];
    stream_ << fmt::format("{},{},{},{},{:.5f},{},{},{},{}\n", event, i,
                           if_measured(1 / std::fabs(q_over_pt), "{:.6g}"),
                           if_measured(std::asinh(tracks.tan_lambda[i]), "{:.5f}"), tracks.phi[i],
                           q_over_pt > 0   ? 1
                           : q_over_pt < 0 ? -1
                                           : 0,
                           if_measured(tracks.time0[i], "{:.2f}"), end - begin, fmt::join(begin, end, " "));
  }
  output_.check(stream_);
}

void TrackListWriter::write(const std::string& name, const Frame& frame) {
  if (frame.straw_tracks) return write_straws(event_field(name), *frame.straw_tracks);
  if (!frame.tracks || !frame.clusters)
    throw Error("{}: frame {} has no tracks to list; 'reco run' finds them", output_.path(), name);
  const HostTracks& tracks = *frame.tracks;
  const HostColumn<uint32_t>& line = frame.clusters->line;
  const std::string event = event_field(name);
  std::vector<uint32_t> lines;
  for (size_t i = 0; i < tracks.x.size(); ++i) {
    const TrackSummary track = summarise_track(tracks, i, frame.info.bz);
    const uint32_t* begin = tracks.cluster_index.data() + tracks.cluster_offsets[i];
    const uint32_t* end = tracks.cluster_index.data() + tracks.cluster_offsets[i + 1];
    lines.resize(line.empty() ? 0 : end - begin);
    std::transform(begin, begin + lines.size(), lines.begin(),
                   [&](uint32_t cluster) { return line[cluster]; });
    const auto if_known = [](double value) { return value > 0 ? fmt::format("{:.6g}", value) : ""; };
    stream_ << fmt::format(
        "{},{},{},{:.5f},{:.5f},{},{},{:.4f},{:.4f},{:.3f},{:.4f},{:.4f},{:.4f},{:.5f},{:.2f},{},{},{},{}\n",
        event, i, if_known(track.pt.value_or(0)), track.eta, track.phi, track.charge,
        if_known(tracks.dedx[i]), track.d0, track.z0, tracks.time0[i], track.x, track.y, track.z,
        track.first_phi, tracks.chi2[i], tracks.ndf[i], end - begin, fmt::join(lines, " "),
        fmt::join(begin, end, " "));
  }
  output_.check(stream_);
}

void TrackListWriter::append(const std::string& path) {
  const Bytes text = within(path, [&] { return read_file(path); });
  const auto header = std::find(text.begin(), text.end(), '\n');
  if (header != text.end()) std::copy(header + 1, text.end(), std::ostreambuf_iterator<char>(stream_));
}

void TrackListWriter::commit() {
  output_.check(stream_);
  output_.commit();
}

}  // namespace driftline::io
