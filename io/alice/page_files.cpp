#include "io/alice/page_files.hpp"

#include <filesystem>

#include "io/alice/pages.hpp"

namespace driftline::io {
namespace {

Frame frame_for_pages() {
  Frame frame;
  frame.info = {nominal_bz, true, 0};
  return frame;
}

/// A .tf file is a series of messages. Each has one or more headers, of which one describes the payload that
/// follows them.
struct Message {
  std::string origin, description;
  std::optional<uint32_t> first_orbit;
  uint64_t payload_size = 0;
};

std::string padded_text(const uint8_t* bytes, size_t size) {
  return {bytes, std::find(bytes, bytes + size, 0)};
}

/// Leaves the reader at the payload. `base` is where its bytes lie in the file.
Message read_headers(ByteReader& in, uint64_t base) {
  // Where a header has its fields. The first four are common to all kinds.
  constexpr size_t size_at = 4;
  constexpr size_t flags_at = 8;
  constexpr size_t kind_at = 16;
  constexpr size_t common_bytes = 32;
  constexpr size_t description_at = 32;
  constexpr size_t origin_at = 48;
  constexpr size_t payload_at = 72;
  constexpr size_t orbit_at = 80;
  Message message;
  for (bool more = true; more;) {
    const uint64_t start = base + in.position();
    const uint8_t* header = in.take(common_bytes, 1, "the headers of a message");
    const auto size = load<uint32_t>(header + size_at);
    if (padded_text(header, time_frame_magic.size()) != time_frame_magic || size < common_bytes)
      throw Error("it is damaged: no message starts at byte {}", start);
    in.take(size - common_bytes, 1, "the headers of a message");
    more = (load<uint32_t>(header + flags_at) & 1) != 0;
    if (padded_text(header + kind_at, 8) != "DataHead" || size < orbit_at) continue;
    message.description = padded_text(header + description_at, 16);
    message.origin = padded_text(header + origin_at, 4);
    message.payload_size = load<uint64_t>(header + payload_at);
    if (size >= orbit_at + sizeof(uint32_t)) message.first_orbit = load<uint32_t>(header + orbit_at);
  }
  return message;
}

/// A time frame's first message holds a version, and then the bytes that the whole time frame takes.
uint64_t size_of_time_frame(const Bytes& start, uint64_t base) {
  ByteReader in(start.data(), start.size());
  if (read_headers(in, base).description != "FILE_STF_META")
    throw Error("it is damaged: no time frame starts at byte {}", base);
  in.get<uint64_t>("the sizes of a time frame");
  const auto size = in.get<uint64_t>("the sizes of a time frame");
  if (size < in.position()) throw Error("it is damaged: the time frame at byte {} has {} bytes", base, size);
  return size;
}

}  // namespace

PageSource::PageSource(const std::string& name, const char* format, std::optional<uint32_t> first_orbit)
    : Source(name), first_orbit_(first_orbit) {
  attributes_ = {{"format", format}, {"detector", page_detector}};
}

PageFiles::PageFiles(const std::string& name, std::vector<InputFile> files,
                     std::optional<uint32_t> first_orbit)
    : PageSource(name, "ALICE raw pages", first_orbit),
      files_(std::move(files)),
      frames_(find_time_frames(files_)) {
  for (size_t i = 0; i < frames_.size(); ++i) frame_names_.push_back(frame_name(i));
}

std::vector<std::string> PageFiles::files_of(const std::string& /*name*/) const {
  std::vector<std::string> names(files_.size());
  std::transform(files_.begin(), files_.end(), names.begin(),
                 [](const InputFile& file) { return file.name(); });
  return names;
}

Frame PageFiles::read_parts(const std::string& name, const Parts& parts) const {
  Frame frame = frame_for_pages();
  if (!parts.digits) return frame;
  const size_t number = std::stoull(name);
  const std::vector<FileRange>& ranges = frames_.at(number).ranges;
  std::vector<PageRun> runs;
  uint64_t size = 0;
  for (const FileRange& range : ranges) {
    runs.push_back({size, range.size, range.offset, files_.size() > 1 ? files_[range.file].name() : ""});
    size += range.size;
  }
  Bytes bytes(size);
  for (size_t i = 0; i < ranges.size(); ++i)
    read_into(files_[ranges[i].file].plain_path(), ranges[i].offset, &bytes[runs[i].begin], ranges[i].size);
  // An orbit that the user gives is that of the first frame.
  const std::optional<uint32_t> first_orbit = number == 0 ? first_orbit_ : frames_[number].earliest_orbit;
  index_pages(std::move(bytes), std::move(runs), Spacing::any, first_orbit, frame);
  return frame;
}

TimeFrameFile::TimeFrameFile(InputFile file, std::optional<uint32_t> first_orbit)
    : PageSource(file.name(), "ALICE raw time frames", first_orbit), file_(std::move(file)) {
  constexpr uint64_t first_message_bytes = 4096;  // It has about 120.
  const uint64_t file_size = std::filesystem::file_size(file_.plain_path());
  for (uint64_t start = 0; start < file_size;) {
    frame_names_.push_back(frame_name(starts_.size()));
    starts_.push_back(start);
    try {
      const Bytes first = read_file(file_.plain_path(), start, first_message_bytes);
      start += std::min(size_of_time_frame(first, start), file_size - start);
    } catch (const Error&) {
      break;  // The rest is one bad frame, and reading it will say why. Those before it are whole.
    }
  }
  starts_.push_back(file_size);
}

Frame TimeFrameFile::read_parts(const std::string& name, const Parts& parts) const {
  Frame frame = frame_for_pages();
  if (!parts.digits) return frame;
  const size_t number = std::stoull(name);
  const uint64_t start = starts_.at(number);
  Bytes bytes = read_file(file_.plain_path(), start, starts_.at(number + 1) - start);
  if (const uint64_t size = size_of_time_frame(bytes, start); size != bytes.size())
    throw Error("it is cut short: the time frame at byte {} has {} of its {} bytes", start, bytes.size(),
                size);

  std::optional<uint32_t> first_orbit = number == 0 ? first_orbit_ : std::nullopt;
  std::vector<PageRun> runs;
  for (ByteReader in(bytes.data(), bytes.size()); !in.at_end();) {
    const Message message = read_headers(in, start);
    if (message.origin == "TPC" && message.description == "RAWDATA") {
      runs.push_back({in.position(), message.payload_size, start + in.position(), ""});
      constexpr uint32_t orbit_not_known = UINT32_MAX;
      if (!first_orbit && message.first_orbit != orbit_not_known) first_orbit = message.first_orbit;
    }
    in.take(message.payload_size, 1, "the bytes of a message");
  }
  if (runs.empty()) throw Error("it holds no raw data of the TPC");
  index_pages(std::move(bytes), std::move(runs), Spacing::any, first_orbit, frame);
  return frame;
}

}  // namespace driftline::io
