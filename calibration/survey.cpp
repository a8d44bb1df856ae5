#include "calibration/steps.hpp"

namespace driftline::calibration {

class Survey::Watcher : public Observer {
 public:
  explicit Watcher(const SurveyPlan& plan) : plan_(plan) {}

  void see(const Context& context, const Digits& digits) override {
    count_digits(context, digits, made(context, pads_, n_pads(context) * n_pad_sums));
    sum_triples(
        context, digits, n_with_digits_++,
        {made(context, triples_.triples, n_pads(context) * 2 * n_triple_sums),
         made(context, triples_.ramps, int64_t{context.geometry.n_sector_rows()} * 2 * n_triple_sums)});
  }

  void see(const Context& context, const SeenTracks& seen) override {
    sums_.n_triggered += context.frame.continuous ? 0 : 1;
    if (plan_.gains) {
      made(context, charges_.gains, n_pads(context) * n_gain_sums);
      made(context, charges_.rows, int64_t{context.geometry.n_sector_rows()} * n_row_sums);
    }
    made(context, charges_.mip_dedx, dedx_bins().n);
    sum_charges(context, seen, plan_.mip_dedx, charges_);
    if (plan_.drift) {
      sum_trends(context, seen, made(context, trends_, n_trend_columns * n_trend_columns + 1));
      sums_.electrode.resize(end_bins().n);
      const std::optional<float> electrode =
          sum_drift_ends(context, seen, made(context, at_pads_, end_bins().n));
      if (electrode && end_bins().has(*electrode)) ++sums_.electrode[end_bins().bin(*electrode)];
    }
    // More tracks would not improve a map, whose weakest shapes then have their errors from the method.
    constexpr int64_t enough_primaries = 60'000;
    if (plan_.distortion && sums_.n_primaries < enough_primaries) {
      if (equations_.empty()) {
        equations_ =
            filled(context.exec, arena_,
                   int64_t{context.geometry.n_sectors()} * MapBasis::n_columns * MapBasis::n_columns, 0.0);
      }
      sums_.n_primaries += sum_equations(context, seen, plan_, equations_);
    }
    if (plan_.errors)
      sum_errors(context, seen, made(context, errors_, int64_t{n_error_columns + 1} * n_error_columns));
  }

  void count(const char* step, int64_t n) override { sums_.steps[step] += n; }

  int64_t n_tracks() const { return sums_.steps.count("tracks") > 0 ? sums_.steps.at("tracks") : 0; }

  Sums sums() const {
    const Exec exec;
    Sums all = sums_;
    all.pads = pads_.read(exec);
    all.triples = triples_.triples.read(exec);
    all.ramps = triples_.ramps.read(exec);
    all.gains = charges_.gains.read(exec);
    all.rows = charges_.rows.read(exec);
    all.trends = trends_.read(exec);
    all.mip_dedx = charges_.mip_dedx.read(exec);
    all.at_pads = at_pads_.read(exec);
    all.errors = errors_.read(exec);
    copy_to_host(exec, equations_, all.equations);
    exec.fence();
    return all;
  }

 private:
  static int64_t n_pads(const Context& context) {
    return int64_t{context.geometry.n_sector_rows()} * context.geometry.max_pads;
  }

  /// Those sums, which start at 0 with the first frame.
  const Accumulators& made(const Context& context, Accumulators& sums, int64_t n) {
    if (sums.empty()) sums.values = filled(context.exec, arena_, n, atomic::Wide{0});
    return sums;
  }

  SurveyPlan plan_;
  Pool pool_{size_t{1} << 20};
  Arena arena_{pool_};
  Accumulators pads_, trends_, at_pads_, errors_;
  TripleSums triples_;
  int64_t n_with_digits_ = 0;
  ChargeSums charges_;
  Span<double> equations_;
  Sums sums_;  ///< Those that the host keeps.
};

Survey::Survey(const SurveyPlan& plan) : watcher_(std::make_unique<Watcher>(plan)) {}
Survey::~Survey() = default;

Observer& Survey::observer() { return *watcher_; }
int64_t Survey::n_tracks() const { return watcher_->n_tracks(); }
Sums Survey::sums() const { return watcher_->sums(); }

}  // namespace driftline::calibration
