// The short form of the library (docs/library.md): hits or digits in, tracks out. Lengths are in cm, momenta
// in GeV/c, angles in radians and fields in kG. Bad input throws a std::runtime_error that names the cause.
#pragma once

#include <Kokkos_Core.hpp>
#include <array>
#include <cstddef>
#include <cstdint>
#include <driftline/detector.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace driftline::api {

/// Numbers of any type. Those in host memory are not copied, so a vector must outlive its column. Those on a
/// device are copied when the column is made.
class Column {
 public:
  Column() = default;

  template <class Data, class... Properties>
  Column(const Kokkos::View<Data, Properties...>& view) : size_(view.extent(0)) {
    static_assert(Kokkos::View<Data, Properties...>::rank == 1, "a column is a View of rank 1");
    Kokkos::fence();
    at_ = [host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view)](size_t i) {
      return static_cast<double>(host(i));
    };
  }

  template <class T>
  Column(const std::vector<T>& values)
      : size_(values.size()),
        at_([data = values.data()](size_t i) { return static_cast<double>(data[i]); }) {}
  template <class T>
  Column(std::vector<T>&& temporary) = delete;

  size_t size() const { return size_; }
  double operator[](size_t i) const { return at_(i); }

 private:
  size_t size_ = 0;
  std::function<double(size_t)> at_;
};

/// Global positions, in any order. The other columns may be left empty.
struct Hits {
  Column x, y, z;
  Column sector, row;  ///< In the detector's own numbering.
  Column charge;       ///< In any unit.
};

/// In any order, and in the detector's own numbering.
struct Digits {
  Column sector, row, pad, time, adc;
};

struct Point {
  float x, y, z;
};

struct Track {
  float pt;  ///< 0 without a field, as is the charge.
  int charge;
  float eta, phi, d0, z0;  ///< Where it passes nearest the beam line.
  float dedx;              ///< Charge per cm; 0 if it is not known.
  double time0;            ///< Its collision's time bin; 0 in a triggered event.
  float chi2;
  int ndf;

  /// At the innermost hit: y, z, sin(phi), tan(lambda) and q/pT, on the plane `x` of the frame turned by
  /// `alpha`.
  float alpha, x;
  std::array<float, 5> state;
  std::array<float, 15> covariance;  ///< The lower triangle, by rows.

  std::vector<Point> points;   ///< Of its hits or clusters, from the inside out.
  std::vector<uint32_t> hits;  ///< Their indices in the input, if that was hits.
};

/// The stages from digits to tracks, with all their memory, which later events use again. Kokkos must be
/// initialised for as long as a graph lives. Any thread may call it, and all graphs take turns.
class Graph {
 public:
  explicit Graph(const Detector& detector);
  Graph(const Detector& detector, const Settings& settings);
  ~Graph();
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;

  std::vector<Track> run(const Hits& hits, double bz);

  /// Unless the readout is given here or in the detector's description, the digits' times tell it. If they
  /// leave it open, that is an error.
  std::vector<Track> run(const Digits& digits, double bz);
  std::vector<Track> run(const Digits& digits, double bz, Readout readout);

  /// Fits tracks again from their `points`, which may have been moved. One whose fit fails stays as it was.
  std::vector<Track> refit(const std::vector<Track>& tracks, double bz, const Refit& how = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace driftline::api
