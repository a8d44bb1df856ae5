#include "core/tables/raw_pages.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace driftline {
namespace {

const char* cause(Damage damage) {
  switch (damage) {
    case Damage::none: break;
    case Damage::unreadable: return "there is no valid page header";
    case Damage::cut_short: return "the file ends within the page";
    case Damage::unknown_payload: return "its kind of payload is unknown";
    case Damage::other_format: return "its format is not that of the frame's other pages";
    case Damage::bad_header: return "its payload header does not fit the page";
    case Damage::bad_orbit: return "its orbit lies before the frame's first, or far past it";
    case Damage::overrun: return "a block runs past the page's end";
    case Damage::bad_block: return "a block is malformed";
    case Damage::bad_address: return "a link, row or pad does not belong to the stream";
    case Damage::bad_time: return "a time bin lies outside the frame";
    case Damage::disorder: return "its data are out of order, or there twice";
    case Damage::bad_count: return "its number of samples disagrees with its blocks";
    case Damage::overlap: return "it covers data that another page has";
    case Damage::lost_continuation: return "the rest of its last block is missing, so that block is lost";
  }
  return "no damage";
}

}  // namespace

PageFault in_file(PageFault fault, const std::vector<PageRun>& runs) {
  const PageRun& run = *std::partition_point(
      runs.begin(), runs.end(), [&](const PageRun& each) { return each.begin + each.size <= fault.offset; });
  fault.offset += run.file_offset - run.begin;
  fault.file = run.file;
  return fault;
}

std::string describe(const PageFault& fault) {
  const std::string byte =
      fmt::format("byte {}{}{}", fault.offset, fault.file.empty() ? "" : " of ", fault.file);
  if (fault.stream < 0) return fmt::format("{}: {}", byte, cause(fault.damage));
  return fmt::format("{}, stream {} (sector {}, region {}, endpoint {}): {}", byte, fault.stream,
                     fault.stream / readout::streams_per_sector,
                     fault.stream % readout::streams_per_sector / 2, fault.stream % 2, cause(fault.damage));
}

}  // namespace driftline
