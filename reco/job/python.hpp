// Pictures, and ROOT and Parquet files, are the work of the Python package in python/driftline.
#pragma once

#include <string>
#include <vector>

namespace driftline {

/// Runs one of the tasks of `_tasks.py`, and waits for it. Throws an Error with the last line that it
/// printed.
void run_python(const std::string& task, const std::vector<std::string>& arguments);

}  // namespace driftline
