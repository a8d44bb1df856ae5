#include "io/csv/pad_table.hpp"
#include "io/hdf5/calibration_file.hpp"
#include "io/hdf5/event_file.hpp"
#include "reco/cli/commands.hpp"
#include "validation/simulation/modules/chamber_simulation.hpp"
#include "validation/simulation/straw_simulation.hpp"

namespace driftline {
namespace {

/// With the detector's defaults for what was not given. Those of straws are a stream at 20 MHz.
validation::Simulation completed(const SimulateOptions& options, const Detector& detector) {
  validation::Simulation simulation = options.simulation;
  const auto given = [&](const char* option) { return options.given.count(option) > 0; };
  if (!given("--bz")) {
    if (!detector.usual_bz) throw Error("{} gives no field; give --bz, in kG", detector.name);
    simulation.bz = *detector.usual_bz;
  }
  const auto refuse = [&](std::initializer_list<const char*> names, const char* what) {
    for (const char* name : names) {
      if (given(name)) throw Error("{} is for {}, and {} is {}", name, what, detector.name, detector.kind());
    }
  };
  if (!detector.has_straws() && (given("--set") || given("--config")))
    throw Error("a TPC's simulation does not use --set or --config");
  if (!detector.chamber) refuse({"--pad-map"}, "a TPC of modules");
  if (detector.is_barrel()) return simulation;
  refuse({"--vertex-spread", "--decays", "--secondaries", "--saturated", "--distortion", "--dead-pads",
          "--gain-spread", "--field-variation", "--drift-error", "--time-offset", "--material", "--trd",
          "--write-calibration"},
         "a TPC of sectors and rows");
  if (detector.chamber) {
    refuse({"--time-bins", "--max-eta", "--noise"}, "a barrel or straws");
    if (!given("--particles")) simulation.particles = detector.chamber->down ? 1 : 4;
    if (!given("--min-pt"))
      simulation.min_pt =
          std::max(simulation.min_pt, validation::rigidity_to_cross(*detector.chamber, simulation.bz));
    return simulation;
  }
  constexpr int ns_apart = 50;
  simulation.vertex_spread = 0;
  if (!given("--particles")) simulation.particles = 3;
  if (!given("--collisions"))
    simulation.collisions = given("--time-bins") ? simulation.time_bins / ns_apart + 1 : 1000;
  if (!given("--time-bins")) simulation.time_bins = ns_apart * simulation.collisions;
  return simulation;
}

}  // namespace

void simulate_command(const JobOptions& options, const SimulateOptions& simulate, const std::string& output,
                      std::ostream& out) {
  if (io::is_csv_name(output))
    throw Error("{}: a simulation is written as an event file, not as CSV", output);
  refuse_existing(options, output);
  for (const std::string& path : {output, simulate.calibration})
    io::check_output_name(path, io::Format::hdf5);
  refuse_existing(options, simulate.calibration);
  refuse_one_name(output, simulate.calibration);
  Detector detector = chosen_detector(options);
  io::apply_pad_table(options.pad_map, detector);
  const bool straws = detector.has_straws();
  const Settings settings = load_settings(options, detector);
  const validation::Simulation simulation = completed(simulate, detector);
  std::optional<validation::ChamberSimulation> chamber;
  if (detector.chamber) chamber.emplace(detector, simulation);
  const std::string all = settings.to_toml(false);
  io::EventWriter writer(
      output, detector, validation::to_toml(simulation) + (straws ? all.substr(all.find("\n[straws]")) : ""));
  std::optional<io::OutputFile> calibration;
  if (!simulate.calibration.empty()) {
    io::write_calibration(calibration.emplace(simulate.calibration),
                          validation::TrueDetector(detector, simulation.flaws, simulation.seed).calibration(),
                          detector);
  }
  size_t n_particles = 0;
  size_t n_signals = 0;
  for (int i = 0; i < simulate.frames; ++i) {
    const Frame frame = chamber  ? chamber->event(i)
                        : straws ? validation::simulate_straws(detector.tubes, settings.straws, simulation, i)
                                 : validation::simulate(detector, simulation, i);
    writer.write(io::frame_name(i), frame);
    n_particles += frame.particles->pdg.size();
    n_signals += chamber  ? frame.channel_digits->time.size()
                 : straws ? frame.straw_hits->time.size()
                          : frame.digits->time.size();
  }
  writer.commit(options.sync);
  if (calibration) calibration->commit(options.sync);
  out << fmt::format("{}: {} of {}, {} particles, {} {}\n", output, counted(simulate.frames, "frame"),
                     detector.name, n_particles, n_signals, straws ? "hits" : "digits");
}

}  // namespace driftline
