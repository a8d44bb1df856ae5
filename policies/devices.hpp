#pragma once

namespace driftline::policies {

/// That of the execution space, such as "OpenMP" or "Cuda".
const char* backend_name();

/// The GPUs that this process sees; 1 in a build for CPUs.
int count_devices();

/// Says that this thread queues the copies to and from host tables. Others may then free their tables without
/// waiting.
void note_launching_thread();

}  // namespace driftline::policies
