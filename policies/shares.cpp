#include "policies/shares.hpp"

#include <algorithm>
#include <future>
#include <thread>
#include <vector>

namespace driftline::policies {

unsigned copying_threads() {
  static const unsigned n = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
  return n;
}

void each_share(size_t size, size_t least_share, const std::function<void(size_t begin, size_t end)>& work) {
  const size_t share = std::max(least_share, size / copying_threads() + 1);
  std::vector<std::future<void>> others;
  for (size_t begin = share; begin < size; begin += share)
    others.push_back(std::async(std::cref(work), begin, std::min(begin + share, size)));
  work(0, std::min(share, size));
  for (std::future<void>& other : others) other.get();
}

}  // namespace driftline::policies
