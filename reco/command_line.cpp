#include <CLI/CLI.hpp>
#include <algorithm>

#include "io/detector_file.hpp"
#include "io/dlz_file.hpp"
#include "io/policies_file.hpp"
#include "io/track_list.hpp"
#include "reco/commands.hpp"

namespace driftline {
namespace {

constexpr int exit_failure = 1, exit_usage = 2;

CLI::Validator one_of(const std::vector<std::string>& names) {
  return CLI::IsMember(names, CLI::ignore_case);
}

void add_settings_options(CLI::App& command, JobOptions& job) {
  command.add_option("--config", job.config, "A TOML file of settings; 'reco settings' prints one")
      ->type_name("FILE");
  command.add_option("--set", job.assignments, "Change one setting, after --config; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void add_policies_option(CLI::App& command, JobOptions& job) {
  command
      .add_option("--policies", job.policies, "Launch parameters from 'reco tune'; no result depends on them")
      ->type_name("FILE");
}

void add_machine_options(CLI::App& command, JobOptions& job) {
  add_policies_option(command, job);
  command
      .add_option("--max-memory", job.max_memory,
                  "The most working memory, such as 8GB; a larger frame is taken in parts")
      ->transform(CLI::AsSizeValue(true))
      ->check([](const std::string& bytes) {
        return std::atof(bytes.c_str()) >= 16e6 ? "" : "it must be at least 16MB, with its unit";
      });
  command.add_option("--threads", job.threads, "CPU threads (default: all)")->check(CLI::Range(1, 512));
  command.add_option("--device", job.device, "The GPU to use (default: the first)")
      ->check(CLI::Range(0, 255));
}

void add_from_option(CLI::App& command, JobOptions& job) {
  command.add_option("--from", job.from, "The table to start from, if the input has both")
      ->transform(one_of({"digits", "clusters"}));
}

void add_detector_option(CLI::App& command, JobOptions& job, const char* by_default) {
  command
      .add_option("--detector", job.detector,
                  fmt::format("A TOML file, or one of {}, {} (default: {})",
                              fmt::join(io::detector_names(), ", "), io::straw_detector, by_default))
      ->type_name("NAME|FILE");
  command.add_option("--tube-map", job.tube_map, "For straws: the table of the tubes")->type_name("FILE.csv");
}

void add_list_options(CLI::App& command, JobOptions& job) {
  command
      .add_option("--columns", job.list.columns, "Other names for the columns, such as x=posX,y=posY,z=posZ")
      ->type_name("OURS=THEIRS")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group("CSV");
  command
      .add_option("--where", job.list.where,
                  "Take only the lines with, say, kind=tpc or 'q>3'; may be repeated")
      ->type_name("CONDITION")
      ->allow_extra_args(false)
      ->group("CSV");
}

void add_field_option(CLI::App& command, JobOptions& job) {
  command.add_option("--bz", job.bz, "The field in kG, in place of the input's or the detector's usual one")
      ->check([](const std::string& text) {
        return std::fabs(std::atof(text.c_str())) <= max_field ? "" : "it must be within +-1000 kG";
      });
}

void add_input_options(CLI::App& command, JobOptions& job) {
  command
      .add_option("input", job.input,
                  "An event file, a CSV of hits or digits, ALICE raw pages, an O2 dump folder or a .dlz file")
      ->required()
      ->type_name("IN");
  add_detector_option(command, job, "the input's");
  add_list_options(command, job);
  add_field_option(command, job);
  add_machine_options(command, job);
  const char* pages = "ALICE pages";
  command
      .add_option("--pad-map", job.pad_map,
                  "For link-based pages: the CSV, or a folder with ALICE's four tables")
      ->type_name("PATH")
      ->group(pages);
  command
      .add_option("--first-orbit", job.first_orbit,
                  "The frame's first orbit (default: the dump's, or the earliest page's)")
      ->group(pages);
  command.add_flag("--strict", job.strict, "Stop at a damaged page, rather than skip it")->group(pages);
}

void add_model_option(CLI::App& command, JobOptions& job) {
  command
      .add_option("--model", job.models,
                  "Find clusters with this network; repeat it for a classifier and its regressors")
      ->type_name("FILE.onnx")
      ->allow_extra_args(false);
}

void add_calibration_option(CLI::App& command, JobOptions& job) {
  command
      .add_option("--calibration", job.calibrations,
                  "Gains, drift, distortions, field or material; may be repeated")
      ->type_name("FILE.h5")
      ->allow_extra_args(false);
}

void add_job_options(CLI::App& command, JobOptions& job) {
  add_input_options(command, job);
  add_from_option(command, job);
  add_settings_options(command, job);
  add_calibration_option(command, job);
  add_model_option(command, job);
}

void add_until_option(CLI::App& command, Wanted& wanted) {
  command
      .add_option_function<std::string>(
          "--until", [&](const std::string& table) { wanted.tracks = table == "tracks"; },
          "The last table to make (default: tracks)")
      ->transform(one_of({"clusters", "tracks"}));
}

/// They apply only with `compressing`, if there is such an option.
void add_lossy_options(CLI::App& command, Wanted& wanted, CLI::Option* compressing) {
  for (CLI::Option* option :
       {command.add_flag("--round", wanted.round, "Compress charges to 4 significant bits and widths to 3"),
        command.add_flag("--reject", wanted.reject,
                         "Do not compress the clusters of loopers' later legs, or of tracks below "
                         "compression.reject_pt")}) {
    if (compressing != nullptr) option->needs(compressing);
  }
}

void add_simulation_options(CLI::App& command, validation::Simulation& simulation) {
  const auto add = [&](const char* name, auto& value, const char* help, auto least, auto most) {
    command.add_option(name, value, help)->check(CLI::Range(least, most))->capture_default_str();
  };
  add("--collisions", simulation.collisions, "Collisions in a frame", 0, 100000);
  add("--particles", simulation.particles, "Charged particles in a collision", 0, 100000);
  add("--time-bins", simulation.time_bins,
      "Spread the collisions over this many bins of a continuous frame; 0 is triggered", 0, 60000000);
  command.add_option("--bz", simulation.bz, "The field in kG (default: the detector's usual one)")
      ->check(CLI::Range(-100.0, 100.0));
  add("--min-pt", simulation.min_pt, "The least pT in GeV/c", 0.01, 1000.0);
  add("--mean-pt", simulation.mean_pt, "The mean pT above that least one", 0.0, 1000.0);
  add("--max-eta", simulation.max_eta, "The largest |eta|", 0.0, 3.0);
  add("--vertex-spread", simulation.vertex_spread, "The spread of the vertex z in cm", 0.0, 50.0);
  add("--noise", simulation.noise, "Electronic noise in ADC counts", 0.0, 2.0);
  command.add_flag("--decays", simulation.decays, "Let pions and kaons decay in flight");
  add("--secondaries", simulation.secondaries,
      "The chance, for each primary, of a pair from a K0S or a photon", 0.0, 1.0);
  add("--saturated", simulation.saturated, "The chance that a particle leaves a saturated signal with a tail",
      0.0, 1.0);
  command.add_flag("--trd", simulation.trd, "Make TRD tracklets too");
  validation::Flaws& flaws = simulation.flaws;
  add("--distortion", flaws.distortion, "The largest displacement by space charge, in cm", 0.0, 10.0);
  add("--dead-pads", flaws.dead_pads, "The fraction of pads that are dead", 0.0, 1.0);
  add("--gain-spread", flaws.gain_spread, "The rms of the pads' gains", 0.0, 0.5);
  add("--field-variation", flaws.field_variation, "The fraction by which Bz falls towards the end caps", -0.3,
      0.3);
  add("--drift-error", flaws.drift_error, "The fraction by which the drift is faster than nominal", -0.5,
      0.5);
  add("--time-offset", flaws.time_offset, "The delay of every signal, in time bins", -1000.0, 1000.0);
  add("--material", flaws.material, "Radiation lengths inside the first row, in four layers", 0.0, 1.0);
  command.add_option("--seed", simulation.seed, "The same seed gives the same frames")->capture_default_str();
}

/// One line of plain text, whatever a file put into the message.
int fail(std::ostream& err, std::string message, int status) {
  std::replace_if(
      message.begin(), message.end(), [](unsigned char c) { return c < ' '; }, ' ');
  err << "reco: " << message << '\n';
  return status;
}

}  // namespace

int run_command_line(std::vector<std::string> arguments, std::ostream& out, std::ostream& err) {
  CLI::App app("Track reconstruction for drift detectors.", "reco");
  app.set_version_flag("--version", "Driftline " DRIFTLINE_VERSION);
  app.require_subcommand(1);
  app.footer(
      "'reco COMMAND --help' describes a command. To try it:\n"
      "  reco simulate -o frame.h5 && reco run frame.h5 -o tracks.h5 && reco qa frame.h5 tracks.h5");
  const auto add_command = [&](const char* name, const char* help, const std::function<void()>& action) {
    return app.add_subcommand(name, help)->footer("")->callback(action);
  };
  const Console console{out, err};
  JobOptions job;
  RunOptions outputs;
  std::string& output = outputs.output;
  const auto add_output = [&](CLI::App& command, std::string& path, const char* help, const char* form) {
    command.add_option("-o,--output", path, help)
        ->required()
        ->type_name(form)
        ->check([](const std::string& text) { return text.empty() ? "it is empty" : ""; });
  };
  const auto add_event_output = [&](CLI::App& command) {
    add_output(command, output, "The event file to write", "OUT.h5");
  };

  CLI::App& run = *add_command("run", "Reconstruct pages, digits, clusters or straw hits into tracks",
                               [&] { run_command(job, outputs, console); });
  add_output(run, output, "The event file to write or, if it ends in .csv, a list of the tracks", "OUT.h5");
  add_job_options(run, job);
  add_until_option(run, outputs.wanted);
  add_lossy_options(run, outputs.wanted,
                    run.add_option("--compressed", outputs.compressed, "Write the compressed clusters too")
                        ->type_name("OUT.dlz"));

  RefitOptions again;
  CLI::App& refit = *add_command("refit", "Fit stored tracks again from their clusters",
                                 [&] { refit_command(job, again, output, console); });
  refit.add_option("input", job.input, "An event file with tracks")->required()->type_name("RESULT.h5");
  add_event_output(refit);
  refit
      .add_option("--mass", again.mass,
                  "A particle such as proton, a mass in GeV/c^2, or dedx for the one that dE/dx suggests "
                  "(default: merger.mass)")
      ->type_name("MASS");
  refit.add_flag("--outward,!--inward", again.how.outward,
                 "Give the state at the last measurement too, in the outer_ columns");
  refit.add_flag("--trd,!--no-trd", again.how.with_trd,
                 "Whether to use the matched TRD tracklets (default: yes)");
  add_calibration_option(refit, job);
  add_settings_options(refit, job);
  add_detector_option(refit, job, "the input's");
  add_field_option(refit, job);
  add_machine_options(refit, job);

  BenchOptions timing;
  CLI::App& bench = *add_command("bench", "Time the reconstruction, from host memory to host memory", [&] {
    outputs.wanted.round = true;
    bench_command(job, outputs.wanted, timing, console);
  });
  add_job_options(bench, job);
  add_until_option(bench, outputs.wanted);
  bench.add_flag("--compress", outputs.wanted.compressed,
                 "Include compression, with the precision of --round");
  bench.add_option("--repeat", timing.repeat, "Timed runs after the warm-up; their median is shown")
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
  bench.add_flag("--stream", timing.stream,
                 "Time a stream of frames, each of which is uploaded during the one before");
  bench.add_flag("--count-steps", job.count_steps, "Count the Kalman steps for --json, which slows them");
  bench.add_flag("--json", timing.json, "Print JSON");

  CLI::App& tune = *add_command("tune", "Search the launch parameters on this machine, for --policies", [&] {
    outputs.wanted.round = true;
    tune_command(job, outputs.wanted, timing.repeat, output, console);
  });
  add_output(tune, output, "The file to write", "OUT.toml");
  add_job_options(tune, job);
  tune.add_flag("--compress", outputs.wanted.compressed, "Include compression");
  tune.add_option("--repeat", timing.repeat, "Runs of the first frame for each choice; the quickest counts")
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
  add_policies_option(*add_command("policies", "Print the launch parameters of this build, as TOML",
                                   [&] { out << io::to_toml(load_tuning(job)); }),
                      job);

  const auto run_without_tracks = [&] {
    outputs.wanted.tracks = false;
    run_command(job, outputs, console);
  };
  CLI::App& compress = *add_command("compress", "Compress clusters, along the input's tracks if it has any",
                                    run_without_tracks);
  add_output(compress, outputs.compressed, "The file to write", "OUT.dlz");
  add_job_options(compress, job);
  add_lossy_options(compress, outputs.wanted, nullptr);

  CLI::App& decompress = *add_command("decompress", "Turn compressed clusters back into an event file", [&] {
    const io::DlzReader must_be_compressed(job.input);
    run_without_tracks();
  });
  decompress.add_option("input", job.input, "A file of compressed clusters")->required()->type_name("IN.dlz");
  add_event_output(decompress);
  add_machine_options(decompress, job);

  std::string to;
  CLI::App& convert = *add_command(
      "convert",
      "Turn any input into an event file, or that into ALICE's formats, a CSV of tracks or training data",
      [&] {
        if (to.empty()) to = io::is_csv_name(output) ? "csv" : "h5";
        convert_command(job, output, to, console);
      });
  add_output(convert, output, "The file or, for a dump, the folder to write", "OUT");
  convert.add_option("--to", to, "The format to write (default: h5, or csv for a name that ends so)")
      ->transform(one_of({"h5", "csv", "row10", "row12", "link", "dense", "o2-dump", "training"}));
  add_job_options(convert, job);

  SimulateOptions made;
  CLI::App& simulate = *add_command("simulate", "Make frames of digits or straw hits, with their truth", [&] {
    for (const CLI::Option* option : app.get_subcommand("simulate")->parse_order())
      made.given.insert(option->get_name());
    simulate_command(job, made, output, out);
  });
  add_event_output(simulate);
  add_detector_option(simulate, job, usual_detector);
  simulate.add_option("--frames", made.frames, "Frames to make")
      ->check(CLI::Range(1, 999999))
      ->capture_default_str();
  add_simulation_options(simulate, made.simulation);
  add_settings_options(simulate, job);
  simulate
      .add_option("--write-calibration", made.calibration, "Write the calibration that undoes the flaws too")
      ->type_name("OUT.h5");

  QaOptions comparison;
  CLI::App& qa =
      *add_command("qa", "Compare results with the truth", [&] { qa_command(job, comparison, out); });
  qa.add_option("truth", job.input, "A simulated event file, or a CSV with a particle column")
      ->required()
      ->type_name("TRUTH");
  qa.add_option("result", comparison.results, "What 'reco run' made of it; several are overlaid in the plots")
      ->required()
      ->expected(1, 8)
      ->type_name("RESULT");
  qa.add_flag("--json", comparison.json, "Print JSON: fractions, cm and radians");
  qa.add_option("--plots", comparison.plots, "Draw efficiency, resolution, pulls and dE/dx into this folder")
      ->type_name("DIR");
  add_detector_option(qa, job, "the result's");
  add_list_options(qa, job);

  DisplayOptions view;
  CLI::App& display = *add_command("display", "Draw a frame, after reconstructing it if it has no tracks",
                                   [&] { display_command(job, view, output, console); });
  add_output(display, output, "The picture to write: .png, .pdf, .svg or .jpg", "OUT.png");
  display.add_option("--frame,--event", view.frame, "The frame (default: the first)")->type_name("N");
  display
      .add_option("--time", view.time,
                  "The time bins (default: all or, if continuous, the busiest drift time)")
      ->delimiter(':')
      ->allow_extra_args(false)
      ->type_name("FROM:TO");
  display.add_option("--sector", view.sector, "The sector of the pad-time picture (default: the busiest)");
  display.add_option("--row", view.row, "Its row (default: the busiest)");
  add_job_options(display, job);

  std::string name;
  add_command("detector", "Print a built-in detector's file, to start your own from, or check a file",
              [&] { detector_command(name, out); })
      ->add_option("name", name, "A name or a file; without it, the names are listed")
      ->type_name("NAME|FILE");

  CLI::App& calibrate =
      *app.add_subcommand("calibrate", "Fit settings to the input itself")->footer("")->require_subcommand(1);
  add_job_options(
      *calibrate
           .add_subcommand("errors",
                           "Fit the cluster errors to the tracks' residuals, and print the settings")
           ->callback([&] { calibrate_errors_command(job, console); }),
      job);

  add_input_options(*add_command("info", "Say what an input holds", [&] { info_command(job, console); }),
                    job);
  CLI::App& settings = *add_command("settings", "Print every setting, with its unit and help, as TOML",
                                    [&] { out << load_settings(job, chosen_detector(job)).to_toml(true); });
  add_settings_options(settings, job);
  add_detector_option(settings, job, usual_detector);

  if (arguments.empty()) {
    err << app.help();
    return exit_usage;
  }
  try {
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request, out, err);
  } catch (const CLI::ParseError& error) {
    return fail(err, fmt::format("{} (see --help)", error.what()), exit_usage);
  } catch (const std::bad_alloc&) {
    return fail(err, "out of memory", exit_failure);
  } catch (const std::exception& error) {
    return fail(err, error.what(), exit_failure);
  }
  return 0;
}

}  // namespace driftline
