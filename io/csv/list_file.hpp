// A CSV file of hits or digits (docs/csv.md).
#pragma once

#include <set>

#include "core/input/points.hpp"
#include "io/source.hpp"

namespace driftline::io {

/// Gives the labels of particles the 31 bits that a table has for them. One that fits keeps its value, and a
/// barcode or a name gets a number from the top that no other has.
class ParticleNumbers {
 public:
  /// None for a missing value or a negative number.
  std::optional<double> of(const std::string& label);

 private:
  std::map<std::string, int32_t> large_;
  std::set<int32_t> taken_;
  int32_t next_ = INT32_MAX;
};

/// It is read whole when it is opened, since the lines of an event may be anywhere. A line with a bad value
/// makes only its event bad.
class ListFile : public Source {
 public:
  ListFile(const InputFile& file, const SourceOptions& options);

  bool has_field() const override { return has_field_; }
  bool has_readout() const override { return of_hits_; }

 private:
  struct Event {
    HitList hits;
    DigitList digits;
    HostPoints points;
    HostChannelDigits samples;
    std::optional<double> bz;
    Strays strays;
    std::string fault;  ///< That of its first bad line.
  };

  void choose_columns(const ListColumns& columns, const SourceOptions& options);
  void add(ListColumns& columns, uint32_t line, const Fields& fields, Event& event);
  void name_frames();
  std::string fault_of(const std::string& name) const override;
  Frame read_parts(const std::string& name, const Parts& parts) const override;

  Detector detector_;
  bool of_hits_ = false, has_field_ = false;
  ParticleNumbers particles_;
  std::map<uint64_t, Event> events_;
};

}  // namespace driftline::io
