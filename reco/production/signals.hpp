// What a signal does to `reco`. It ends the program, but first has the unfinished outputs removed. A run of
// many frames can put that off, to stop between two frames.
#pragma once

#include <functional>

namespace driftline {

/// From now on, signals are treated so, and a file that grows past its limit is an error, not a signal.
void handle_signals();

/// While it lives, the first signal is only noted.
class GracefulStop {
 public:
  /// `at_signal` is called as the signal comes, in another thread. A second SIGINT or SIGTERM ends the
  /// program unless `repeats_expected`, as when both a batch system and a launcher pass one on.
  GracefulStop(std::function<void()> at_signal, bool repeats_expected);
  ~GracefulStop();
  GracefulStop(const GracefulStop&) = delete;
  GracefulStop& operator=(const GracefulStop&) = delete;

  /// The signal's number, or 0.
  static int caught();
};

}  // namespace driftline
