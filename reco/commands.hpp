// The commands of `reco`. Each prints its result to `out` and throws on failure.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "reco/job.hpp"
#include "validation/simulate.hpp"

namespace driftline {

/// Parses the arguments, runs the command, and returns the exit status.
int run_command_line(std::vector<std::string> arguments, std::ostream& out, std::ostream& err);

void run_command(const JobOptions& options, const std::string& output, std::ostream& out);
void bench_command(const JobOptions& options, int repeat, bool json, std::ostream& out);
void info_command(const std::string& path, std::ostream& out);
void qa_command(const std::string& truth_path, const std::string& result_path, std::ostream& out);
void simulate_command(const validation::Simulation& simulation, const std::string& detector_name,
                      int n_frames, const std::string& output, std::ostream& out);

}  // namespace driftline
