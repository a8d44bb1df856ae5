#include "reco/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "io/dlz_file.hpp"
#include "io/track_list.hpp"

namespace driftline {
namespace {

namespace fs = std::filesystem;
using Record = nlohmann::ordered_json;

std::string dumped(const Record& record) {
  return record.dump(1, ' ', false, Record::error_handler_t::replace);
}

/// Empty if there is no such file.
std::string text_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_whole(const std::string& path, const std::string& text) {
  io::OutputFile file(path);
  std::ofstream stream = file.open();
  stream << text;
  file.check(stream);
  file.commit();
}

/// Changes whenever the file does.
std::string stamp_of(const std::string& path) {
  std::error_code absent;
  if (!fs::exists(path, absent)) return path;
  return fmt::format("{}, {} bytes, {}", fs::weakly_canonical(path).string(),
                     fs::is_regular_file(path) ? fs::file_size(path) : 0,
                     fs::last_write_time(path).time_since_epoch().count());
}

/// All that a result depends on, but its input.
Record describe_run(const Job& job, const RunOptions& run, const std::string& settings) {
  const JobOptions& options = job.options();
  std::vector<std::string> files{options.pad_map, options.tube_map};
  files.insert(files.end(), options.calibrations.begin(), options.calibrations.end());
  files.insert(files.end(), options.models.begin(), options.models.end());
  for (std::string& file : files) file = stamp_of(file);
  return {{"version", DRIFTLINE_VERSION},
          {"settings", settings},
          {"detector", job.detector().name + job.detector().description},
          {"maps, calibration or model", files},
          {"--bz", options.bz ? fmt::format("{}", *options.bz) : ""},
          {"--first-orbit", options.first_orbit ? std::to_string(*options.first_orbit) : ""},
          {"--from", options.from},
          {"--columns", options.list.columns},
          {"--where", options.list.where},
          {"--until", run.wanted.tracks},
          {"--compressed",
           run.compressed.empty() ? "" : fs::absolute(run.compressed).lexically_normal().string()},
          {"--round", run.wanted.round},
          {"--reject", run.wanted.reject}};
}

}  // namespace

std::string to_json(const std::vector<BadFrame>& bad) {
  Record list = Record::array();
  for (const BadFrame& one : bad)
    list.push_back({{"name", one.name}, {"file", one.file}, {"frame", one.frame}, {"cause", one.cause}});
  return dumped(list);
}

Journal::Journal(const Job& job, const RunOptions& run, const FrameList& frames)
    : job_(job),
      run_(run),
      frames_(frames),
      folder_((run.output.empty() ? run.compressed : run.output) + ".parts"),
      settings_(job.settings().to_toml(false)),
      manifest_(dumped(describe_run(job, run, settings_))) {}

Journal::~Journal() {
  if (lock_ >= 0) close(lock_);
}

std::string Journal::part(size_t frame, const std::string& kind) const {
  return fmt::format("{}/{}.{}", folder_, frame, kind);
}

std::vector<std::string> Journal::kinds() const {
  std::vector<std::string> all;
  if (!run_.output.empty()) all.emplace_back(io::is_csv_name(run_.output) ? "csv" : "h5");
  if (!run_.compressed.empty()) all.emplace_back("dlz");
  return all;
}

std::string Journal::origin(size_t frame) const {
  const ListedFrame& listed = frames_[frame];
  return dumped({stamp_of(frames_.files()[listed.file]), listed.name, listed.output_name});
}

std::string Journal::source_of(size_t frame) const {
  return frames_.files().size() > 1 ? frames_.place(frame) : "";
}

bool Journal::begin() {
  const std::string manifest = folder_ + "/run.json";
  const std::string output = folder_.substr(0, folder_.rfind('.'));
  const bool begun = fs::exists(manifest);
  const bool force = job_.options().force;
  if (run_.resume && !begun && !force && fs::exists(output)) {
    if (kinds().front() != "csv") {
      const std::unique_ptr<io::Source> earlier = io::open_source(output);
      const std::string bad = earlier->attribute("bad_frames");
      if (earlier->attribute("settings") != settings_ || earlier->frame_names().size() != frames_.size() ||
          !bad.empty())
        throw Error("{}: it is finished, but {}; --force replaces it", output,
                    bad.empty() ? "is of another run" : "lists bad frames");
    }
    std::error_code not_there;
    if (fs::is_directory(folder_)) fs::remove(folder_, not_there);  // A kill can leave it empty.
    return false;
  }
  if (!(run_.resume && begun)) {
    if (begun && !force)
      throw Error("{}: it holds an unfinished run; --resume goes on with that, and --force starts again",
                  folder_);
    refuse_existing(job_.options(), run_.output);
    refuse_existing(job_.options(), run_.compressed);
  }

  std::error_code error;
  fs::create_directory(folder_, error);
  if (error) throw Error("{}: cannot create it: {}", output, error.message());
  lock_ = open(folder_.c_str(), O_RDONLY | O_CLOEXEC);
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error("{}: another run is writing it", output);

  // Only finished frames are of use, and only to a run that resumes.
  const bool keep = run_.resume && begun;
  if (keep) join();
  if (!keep) fs::remove(manifest);
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    const std::string name = file.filename();
    const bool ours =
        std::isdigit(static_cast<unsigned char>(name[0])) != 0 || name.rfind("run.json", 0) == 0;
    if (ours && (!keep || file.extension() == ".bad" || name.find(".partial-") != std::string::npos))
      fs::remove(file);
  }
  for (const fs::path whole : {run_.output, run_.compressed}) {
    if (!begun || whole.empty()) continue;
    for (const fs::path& file : fs::directory_iterator(fs::absolute(whole).parent_path())) {
      if (file.filename().string().rfind(whole.filename().string() + ".partial-", 0) == 0) fs::remove(file);
    }
  }
  write_whole(manifest, manifest_);
  return true;
}

void Journal::join() const {
  const Record begun = Record::parse(text_of(folder_ + "/run.json"), nullptr, false);
  if (!begun.is_object())
    throw Error("{}: it cannot be read; all ranks need the same output, on a shared file system", folder_);
  const Record own = Record::parse(manifest_);
  for (const auto& [key, value] : own.items()) {
    if (begun.value(key, Record()) != value)
      throw Error("{}: its run differs in {}; --force without --resume starts again", folder_, key);
  }
}

bool Journal::has(size_t frame) const {
  const Record record = Record::parse(text_of(part(frame, "json")), nullptr, false);
  const std::vector<std::string> all = kinds();
  return record.is_object() && record.value("origin", "") == origin(frame) &&
         std::all_of(all.begin(), all.end(),
                     [&](const std::string& kind) { return fs::exists(part(frame, kind)); });
}

std::unique_ptr<io::EventWriter> Journal::start_events(const std::string& path) const {
  auto writer = std::make_unique<io::EventWriter>(path, job_.detector(), settings_);
  const std::vector<std::string>& calibrations = job_.options().calibrations;
  if (!calibrations.empty()) writer->note("calibration", fmt::format("{}", fmt::join(calibrations, "\n")));
  return writer;
}

void Journal::write(size_t frame, const Frame& result, const Counts& counts) const {
  const std::string& name = frames_[frame].output_name;
  for (const std::string& kind : kinds()) {
    if (kind == "h5") {
      const std::unique_ptr<io::EventWriter> events = start_events(part(frame, kind));
      events->write(name, result, source_of(frame));
      events->commit();
    } else if (kind == "csv") {
      io::TrackListWriter list(part(frame, kind), job_.detector());
      list.write(name, result);
      list.commit();
    } else {
      io::DlzWriter dlz(part(frame, kind), job_.detector(), settings_);
      dlz.write(name, result.info, *result.compressed);
      dlz.commit();
    }
  }
  write_whole(part(frame, "json"), dumped({{"origin", origin(frame)}, {"counts", counts}}));
}

void Journal::write_bad(size_t frame, const std::string& cause) const {
  write_whole(part(frame, "bad"), cause);
}

Tally Journal::tally() const {
  Tally tally;
  for (size_t i = 0; i < frames_.size(); ++i) {
    if (has(i)) {
      ++tally.finished;
      for (const auto& [what, n] : Record::parse(text_of(part(i, "json")))["counts"].get<Counts>())
        tally.counts[what] += n;
    } else if (fs::exists(part(i, "bad"))) {
      tally.bad.push_back({frames_[i].output_name, frames_.files()[frames_[i].file], frames_[i].name,
                           text_of(part(i, "bad"))});
    }
  }
  return tally;
}

void Journal::finish(const Tally& tally, const std::function<void()>& interrupted) const {
  for (const std::string& kind : kinds()) {
    const auto each_part = [&](const auto& add) {
      for (size_t i = 0; i < frames_.size(); ++i) {
        interrupted();
        if (!fs::exists(part(i, "bad"))) add(part(i, kind), frames_[i].output_name, source_of(i));
      }
    };
    if (kind == "dlz") {
      io::DlzWriter dlz(run_.compressed, job_.detector(), settings_);
      each_part([&](const std::string& path, const std::string& name, const std::string& /*source*/) {
        const Frame frame = io::DlzReader(path).read(name, {false, true}, job_.detector());
        dlz.write(name, frame.info, *frame.compressed);
      });
      dlz.commit();
    } else if (frames_.size() == 1 && tally.finished == 1) {
      fs::rename(part(0, kind), run_.output);
    } else if (kind == "csv") {
      io::TrackListWriter list(run_.output, job_.detector());
      each_part([&](const std::string& path, const std::string& /*name*/, const std::string& /*source*/) {
        list.append(path);
      });
      list.commit();
    } else {
      const std::unique_ptr<io::EventWriter> events = start_events(run_.output);
      each_part([&](const std::string& path, const std::string& name, const std::string& source) {
        // H5Ocopy would do, but it crashes on a full disk.
        events->write(name, io::EventReader(path).read(name, {true, true, true, true, true}, job_.detector()),
                      source);
      });
      if (!tally.bad.empty()) events->note("bad_frames", to_json(tally.bad));
      events->commit();
    }
  }
  remove();
}

void Journal::abandon(const Tally& tally) const {
  if (tally.finished == 0) remove();
}

void Journal::remove() const {
  // The manifest goes last: while it is there, a run that resumes makes up for whatever has gone.
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    if (std::isdigit(static_cast<unsigned char>(file.filename().string()[0])) != 0) fs::remove(file);
  }
  std::error_code not_only_ours;
  fs::remove(folder_ + "/run.json");
  fs::remove(folder_, not_only_ours);
}

}  // namespace driftline
