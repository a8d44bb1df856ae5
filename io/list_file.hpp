// A CSV file of hits or digits (docs/csv.md).
#pragma once

#include "core/lists.hpp"
#include "io/source.hpp"

namespace driftline::io {

/// It is read whole when it is opened, since the lines of an event may be anywhere.
class ListFile : public Source {
 public:
  ListFile(const std::string& path, const SourceOptions& options);

  bool has_field() const override { return has_field_; }

 private:
  struct Event {
    HitList hits;
    DigitList digits;
    std::optional<double> bz;
  };

  void add(ListColumns& columns, uint32_t line, const Fields& fields);
  void name_frames();
  Frame read_parts(const std::string& name, const Parts& parts) const override;

  Detector detector_;
  bool of_hits_ = false, has_field_ = false;
  std::map<int64_t, Event> events_;
};

}  // namespace driftline::io
