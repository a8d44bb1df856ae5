#include "reco/production/ranks.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "core/base/error.hpp"

#ifdef DRIFTLINE_WITH_MPI
#include <mpi.h>
#endif

namespace driftline {
namespace {

int number_in(const char* variable) {
  return std::getenv(variable) != nullptr ? std::atoi(std::getenv(variable)) : 0;
}

bool launched_with_others() {
  return number_in("OMPI_COMM_WORLD_SIZE") > 1 || number_in("PMI_SIZE") > 1 ||
         (std::getenv("PMIX_RANK") != nullptr && number_in("SLURM_STEP_NUM_TASKS") > 1);
}

}  // namespace

int Ranks::unconnected_tasks() const { return size_ == 1 ? number_in("SLURM_STEP_NUM_TASKS") : 0; }

#ifdef DRIFTLINE_WITH_MPI
namespace {

enum Request { request_frame, request_stop, request_leave };

/// The ranks of this node.
struct Node {
  MPI_Comm ranks{};
  int rank = 0, size = 1;

  Node() {
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &ranks);
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &size);
  }
  ~Node() { MPI_Comm_free(&ranks); }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
};

std::string read_about_process(pid_t process, const char* file) {
  std::ifstream stream(fmt::format("/proc/{}/{}", process, file));
  return {std::istreambuf_iterator<char>(stream), {}};
}

/// Whether the launcher has given a process this rank's number too: then it is a script that wraps this
/// program.
bool is_wrapper(pid_t process) {
  const std::string environment = '\0' + read_about_process(process, "environ");
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"}) {
    if (const char* rank = std::getenv(variable))
      return environment.find(fmt::format("{2}{0}={1}{2}", variable, rank, '\0')) != std::string::npos;
  }
  return false;
}

/// The nearest ancestor that is no wrapper. A wrapper is bound to the rank's cores, as this process is.
pid_t find_launcher() {
  pid_t process = getppid();
  while (is_wrapper(process)) {
    const std::string status = read_about_process(process, "status");
    constexpr std::string_view key = "\nPPid:";
    const size_t at = status.find(key);
    if (at == std::string::npos) break;
    process = std::atoi(&status[at + key.size()]);
  }
  return process;
}

void ask_leader(Request request) { MPI_Send(nullptr, 0, MPI_BYTE, 0, request, MPI_COMM_WORLD); }

}  // namespace

Ranks::Ranks() {
  if (!launched_with_others()) return;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  if (size_ == 1)
    throw Error("the launcher has started several processes, but is not of the MPI that reco was built with");
  if (provided < MPI_THREAD_SERIALIZED) throw Error("this MPI cannot be called from a second thread");
  local_rank_ = Node().rank;
}

Ranks::~Ranks() {
  if (size_ > 1) MPI_Finalize();
}

int Ranks::take_cores() {
  // By default mpirun binds a rank to one core, or several ranks to one socket, so its own cores count.
  cpu_set_t whole;
  CPU_ZERO(&whole);
  sched_getaffinity(find_launcher(), sizeof whole, &whole);
  const Node node;
  std::vector<cpu_set_t> all(node.size);
  MPI_Allgather(&whole, sizeof whole, MPI_BYTE, all.data(), sizeof whole, MPI_BYTE, node.ranks);
  const auto same = [&](const cpu_set_t& other) { return CPU_EQUAL(&whole, &other); };
  const int64_t place = std::count_if(all.begin(), all.begin() + node.rank, same);
  const int64_t sharing = std::count_if(all.begin(), all.end(), same);
  const int64_t first = place * CPU_COUNT(&whole) / sharing;
  const int64_t end = std::max((place + 1) * CPU_COUNT(&whole) / sharing, first + 1);
  cpu_set_t own;
  CPU_ZERO(&own);
  for (int core = 0, seen = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &whole) == 0) continue;
    if (seen >= first && seen < end) CPU_SET(core, &own);
    ++seen;
  }
  sched_setaffinity(0, sizeof own, &own);
  return static_cast<int>(end - first);
}

void Ranks::together(const std::function<void()>& work) const {
  if (size_ == 1) return work();
  std::string message;
  int failed = size_;
  try {
    work();
  } catch (const std::exception& error) {
    message = error.what();
    failed = rank_;
  }
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (failed == size_) return;
  auto length = static_cast<int>(message.size());
  MPI_Bcast(&length, 1, MPI_INT, failed, MPI_COMM_WORLD);
  message.resize(length);
  MPI_Bcast(message.data(), length, MPI_CHAR, failed, MPI_COMM_WORLD);
  throw Error("{}", message);
}

bool Ranks::leaders(bool value) const {
  if (size_ > 1) MPI_Bcast(&value, 1, MPI_C_BOOL, 0, MPI_COMM_WORLD);
  return value;
}

FrameQueue::FrameQueue(const Ranks& ranks, size_t n) : ranks_(ranks), n_(n) {
  if (ranks.size() > 1 && ranks.leads()) server_ = std::thread([this] { serve(); });
}

FrameQueue::~FrameQueue() {
  if (server_.joinable()) server_.join();
  if (!ranks_.leads()) ask_leader(request_leave);
}

void FrameQueue::serve() {
  for (int present = ranks_.size() - 1; present > 0;) {
    // A blocking call would spin on one of the leader's cores.
    int waiting = 0;
    MPI_Status asked;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &waiting, &asked);
    if (waiting == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      continue;
    }
    MPI_Recv(nullptr, 0, MPI_BYTE, asked.MPI_SOURCE, asked.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (asked.MPI_TAG == request_leave) --present;
    if (asked.MPI_TAG == request_stop) next_ = n_;
    if (asked.MPI_TAG != request_frame) continue;
    const uint64_t number = next_++;
    MPI_Send(&number, 1, MPI_UINT64_T, asked.MPI_SOURCE, request_frame, MPI_COMM_WORLD);
  }
}

std::optional<size_t> FrameQueue::next() {
  uint64_t number = next_++;
  if (!ranks_.leads()) {
    ask_leader(request_frame);
    MPI_Recv(&number, 1, MPI_UINT64_T, 0, request_frame, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return number < n_ ? std::optional<size_t>(number) : std::nullopt;
}

void FrameQueue::stop() {
  next_ = n_;
  if (!ranks_.leads()) ask_leader(request_stop);
}

#else

Ranks::Ranks() {
  if (launched_with_others()) throw Error("this build has no MPI, so each rank would do the whole run");
}
Ranks::~Ranks() = default;
int Ranks::take_cores() { return 0; }
void Ranks::together(const std::function<void()>& work) const { work(); }
bool Ranks::leaders(bool value) const { return value; }

FrameQueue::FrameQueue(const Ranks& ranks, size_t n) : ranks_(ranks), n_(n) {}
FrameQueue::~FrameQueue() = default;
std::optional<size_t> FrameQueue::next() {
  return next_ < n_ ? std::optional<size_t>(next_++) : std::nullopt;
}
void FrameQueue::stop() { next_ = n_; }

#endif

}  // namespace driftline
