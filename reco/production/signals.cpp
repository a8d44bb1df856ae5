// A signal handler may do almost nothing, so it only wakes a thread that does the work.
#include "reco/production/signals.hpp"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "io/files/temporary.hpp"

namespace driftline {
namespace {

/// Those that terminals, launchers and batch systems send, and whose default is to end the program.
constexpr int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE, SIGALRM};

enum class Patience { none, one_signal, endless };

std::atomic<Patience> patience{Patience::none};
std::atomic<int> noted_signal{0}, fatal_signal{0};
sem_t signal_came;

std::mutex action_mutex;
std::function<void()> action_at_signal;

bool is_request_to_stop(int number) { return number == SIGINT || number == SIGTERM; }

void on_signal(int number) {
  int none = 0;
  const bool first = patience != Patience::none && noted_signal.compare_exchange_strong(none, number);
  if (!first) {
    if (patience == Patience::endless || (patience == Patience::one_signal && !is_request_to_stop(number)))
      return;
    fatal_signal = number;
  }
  sem_post(&signal_came);
}

[[noreturn]] void wait_for_signals() {
  for (;;) {
    if (sem_wait(&signal_came) != 0) continue;
    if (fatal_signal != 0) {
      io::remove_all_temporaries();
      std::signal(fatal_signal, SIG_DFL);
      std::raise(fatal_signal);
    }
    const std::lock_guard lock(action_mutex);
    if (action_at_signal) action_at_signal();
  }
}

void install_handlers() {
  sem_init(&signal_came, 0, 0);
  std::thread(wait_for_signals).detach();
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int number : ending_signals) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    // Such as SIGHUP under nohup, or a signal that a profiler uses.
    if (action.sa_handler != SIG_DFL && !is_request_to_stop(number)) continue;
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace

void handle_signals() {
  static std::once_flag once;
  std::call_once(once, install_handlers);
}

GracefulStop::GracefulStop(std::function<void()> at_signal, bool repeats_expected) {
  const std::lock_guard lock(action_mutex);
  action_at_signal = std::move(at_signal);
  noted_signal = 0;
  patience = repeats_expected ? Patience::endless : Patience::one_signal;
}

GracefulStop::~GracefulStop() {
  // Once the run has stopped for a signal, its echoes must not cut short what it has to say.
  if (noted_signal == 0) patience = Patience::none;
  const std::lock_guard lock(action_mutex);
  action_at_signal = nullptr;
}

int GracefulStop::caught() { return noted_signal; }

}  // namespace driftline
