// The only place that makes Kokkos policies. Every launch takes its shape from the traits table.
#pragma once

#include <cstdint>
#include <mutex>

#include "policies/atomics.hpp"
#include "policies/crowding.hpp"
#include "policies/devices.hpp"
#include "policies/exec.hpp"
#include "policies/simd/lanes.hpp"

namespace driftline {

using policies::Kernel;

namespace policies {

template <Kernel K>
struct Shape {
  static constexpr Launch launch = launch_traits(K, architecture);
  using Bounds = Kokkos::LaunchBounds<launch.team_size, launch.min_teams>;
  using Schedule = Kokkos::Schedule<std::conditional_t<(launch.chunk > 0), Kokkos::Dynamic, Kokkos::Static>>;

  static Launch tuned(const Exec& exec) { return exec.tuning.launches[static_cast<size_t>(K)]; }
};

/// Several threads may launch on a GPU, but Kokkos fills a table at each kernel's first launch without a
/// lock.
inline std::unique_lock<std::mutex> one_launch_at_a_time() {
  static std::mutex mutex;
  return device_is_host ? std::unique_lock<std::mutex>() : std::unique_lock(mutex);
}

/// A host's calling thread does up to so many light items itself, or one chunk of heavy ones.
inline constexpr int few_items = 2048;

/// Passes the functor as a kernel argument, not through a constant buffer that launches queue for.
template <class Policy>
auto light(const Policy& policy) {
  return Kokkos::Experimental::require(policy, Kokkos::Experimental::WorkItemProperty::HintLightWeight);
}

}  // namespace policies

/// Calls `functor(i)` for i in [0, n).
template <Kernel K = Kernel::streaming, class Functor>
void launch(const Exec& exec, const char* label, int64_t n, const Functor& functor) {
  if (n == 0) return;
  ++exec.launches;
  using Shape = policies::Shape<K>;
  using Policy = Kokkos::RangePolicy<policies::Space, typename Shape::Bounds, typename Shape::Schedule,
                                     Kokkos::IndexType<int64_t>>;
  Policy policy(exec.space(), 0, n);
  if constexpr (Shape::launch.chunk > 0) policy = policy.set_chunk_size(Shape::tuned(exec).chunk);
  const auto start = [&] { Kokkos::parallel_for(label, policies::light(policy), functor); };
  if constexpr (policies::device_is_host) {
    const int few = K == Kernel::streaming ? policies::few_items : Shape::tuned(exec).chunk;
    policies::start_on_host(n <= few, std::cref(start));
  } else {
    const auto turn = policies::one_launch_at_a_time();
    start();
  }
}

/// Runs a Kokkos scan functor over [0, n). It does not wait, so the functor stores its own total.
template <class Functor>
void launch_scan(const Exec& exec, const char* label, int64_t n, const Functor& functor) {
  const Kokkos::RangePolicy<policies::Space, Kokkos::IndexType<int64_t>> policy(exec.space(), 0, n);
  ++exec.launches;
  if constexpr (policies::device_is_host) {
    if ((n <= policies::few_items && !policies::is_profiled()) || exec.width() == 1) {
      typename Functor::value_type sum = 0;
      for (int64_t i = 0; i < n; ++i) functor(i, sum, true);
      return;
    }
  }
  const auto turn = policies::one_launch_at_a_time();
  Kokkos::parallel_scan(label, policies::light(policy), functor);
}

/// The threads that work on one item together, and their scratch memory.
class Team {
 public:
  using Member = Kokkos::TeamPolicy<policies::Space>::member_type;

  KOKKOS_FUNCTION Team(const Member& member, int scratch_level) : member_(member), level_(scratch_level) {}

  KOKKOS_FUNCTION int item() const { return member_.league_rank(); }
  KOKKOS_FUNCTION int rank() const { return policies::solitary_teams ? 0 : member_.team_rank(); }
  KOKKOS_FUNCTION int size() const { return policies::solitary_teams ? 1 : member_.team_size(); }

  KOKKOS_FUNCTION void barrier() const {
    if constexpr (!policies::solitary_teams) member_.team_barrier();
  }

  /// What `scratch<T>(n)` uses up.
  template <class T>
  KOKKOS_FUNCTION static constexpr size_t bytes(size_t n) {
    return (n * sizeof(T) + 7) / 8 * 8;
  }

  /// The next n uninitialised values of scratch memory. Every thread must make the same calls.
  template <class T>
  KOKKOS_FUNCTION T* scratch(size_t n) const {
    return static_cast<T*>(member_.team_scratch(level_).get_shmem(bytes<T>(n)));
  }

  /// Adds to a value that only this team touches, and returns what it was.
  template <class T>
  KOKKOS_FUNCTION static T fetch_add(T& value, T step) {
    if constexpr (policies::solitary_teams) {
      value += step;
      return value - step;
    } else {
#if defined(__CUDA_ARCH__)
      // Kokkos's own hides from the compiler that the value is in scratch memory, which has faster atomics.
      return atomicAdd(&value, step);
#else
      return Kokkos::atomic_fetch_add(&value, step);
#endif
    }
  }

  /// Likewise gives a word a value if it is 0, and returns what it then is.
  KOKKOS_FUNCTION static uint32_t claim_if_zero(uint32_t& word, uint32_t value) {
#if defined(__CUDA_ARCH__)
    const uint32_t was = atomicCAS(&word, 0U, value);
#else
    const uint32_t was = Kokkos::atomic_compare_exchange(&word, 0U, value);
#endif
    return was == 0 ? value : was;
  }

  /// Likewise sets a bit of a word, if `value` is 1 and not 0.
  KOKKOS_FORCEINLINE_FUNCTION static void set_bit(unsigned long long& word, int bit, int value) {
    if constexpr (policies::solitary_teams) {
      word |= static_cast<unsigned long long>(value) << bit;
    } else if (value != 0) {
      // Scratch memory has quick atomics only for 32 bits.
      atomic::set_bits(reinterpret_cast<uint32_t*>(&word)[bit / 32], 1U << bit % 32);
    }
  }

  /// `visit(first, real)` for n items, which the lanes of the team's threads take in turn. Only the `real`
  /// lanes have an item, but the first always has.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void in_lanes(int n, const Visit& visit) const {
    for (int first = rank() * lane_count; first < n; first += size() * lane_count)
      visit(first, counting_from(first) < n);
  }

  /// `fetch_add` for successive values. Any steps after the first N must be 0.
  template <int N>
  KOKKOS_FORCEINLINE_FUNCTION static void add_lanes(uint32_t* values, Words steps) {
    if constexpr (policies::solitary_teams) {
      add_first_lanes<N>(values, steps);
    } else {
      fetch_add(*values, lane(steps, 0));
    }
  }

  /// A list in scratch memory that the threads add to in any order. It needs one spare entry.
  template <class T>
  class List {
   public:
    /// `count` is in scratch memory too, and zero.
    KOKKOS_FUNCTION List(T* values, int& count) : values_(values), shared_count_(count) {}

    KOKKOS_FUNCTION void push_if(bool wanted, T value) {
      if constexpr (policies::solitary_teams) {
        // Always storing spares a host a branch that it cannot predict.
        values_[own_count_] = value;
        own_count_ += wanted ? 1 : 0;
      } else if (wanted) {
        values_[fetch_add(shared_count_, 1)] = value;
      }
    }

    /// Adds `first` + l for each lane l of the mask. The list then needs `lane_count` spare entries.
    KOKKOS_FORCEINLINE_FUNCTION void push_where(Mask wanted, T first) {
      const uint32_t bits = lane_bits(wanted);
      if constexpr (lane_count > 1) {
        store_lanes(values_ + own_count_, convert<T>(lanes_in(bits)) + first);
        own_count_ += math::popcount(bits);
      } else {
        push_if(bits != 0, first);
      }
    }

    /// A barrier, after which the length is known.
    KOKKOS_FUNCTION int close(const Team& team) const {
      team.barrier();
      return policies::solitary_teams ? own_count_ : shared_count_;
    }

   private:
    T* values_;
    int& shared_count_;
    int own_count_ = 0;
  };

  /// The sum of the threads before this one, and that of all.
  struct Prefix {
    uint32_t before, total;
  };
  KOKKOS_FORCEINLINE_FUNCTION Prefix prefix(uint32_t own) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    // Kokkos's scan goes through scratch memory in log(n) steps. A warp can do without.
    constexpr uint32_t all_lanes = ~0U;
    __shared__ uint32_t of_warps[32];
    const int warp = rank() / 32;
    const int place = rank() % 32;
    uint32_t sum = own;
    for (int distance = 1; distance < 32; distance *= 2) {
      const uint32_t earlier = __shfl_up_sync(all_lanes, sum, distance);
      if (place >= distance) sum += earlier;
    }
    barrier();  // All have read the sums of the call before.
    if (place == 31) of_warps[warp] = sum;
    barrier();
    const uint32_t of_warp = place < size() / 32 ? of_warps[place] : 0;
    return {sum - own + __reduce_add_sync(all_lanes, place < warp ? of_warp : 0),
            __reduce_add_sync(all_lanes, of_warp)};
#else
    if constexpr (policies::solitary_teams) return {0, own};
    const uint32_t before = member_.team_scan(own);
    uint32_t total = before + own;
    member_.team_broadcast(total, size() - 1);
    return {before, total};
#endif
  }

  /// Gives the threads that want one successive slots from `next`, in order, and advances `next` for all.
  KOKKOS_FUNCTION uint32_t next_slot(bool wanted, uint32_t& next) const {
    const Prefix slots = prefix(wanted ? 1 : 0);
    next += slots.total;
    return next - slots.total + slots.before;
  }

  /// The sum over the threads, for all of them.
  KOKKOS_FUNCTION int sum(int own) const {
    return static_cast<int>(prefix(static_cast<uint32_t>(own)).total);
  }

  /// Turns n counts into the sums of those before them. Has a barrier at both ends.
  KOKKOS_FUNCTION void exclusive_scan(uint32_t* counts, int n) const {
    exclusive_scan(counts, n, [counts](int i) { return counts[i]; });
  }

  /// The same for counts that a function gives.
  template <class Count>
  KOKKOS_FORCEINLINE_FUNCTION void exclusive_scan(uint32_t* sums, int n, const Count& count_of) const {
    barrier();
    const int share =
        (n + size() - 1) >> math::lowest_bit(static_cast<uint32_t>(size()));  // Teams are powers of 2.
    const int begin = rank() * share;
    const int end = begin + share < n ? begin + share : n;
    uint32_t sum = 0;
    if constexpr (!policies::solitary_teams) {
      for (int i = begin; i < end; ++i) sum += count_of(i);
      sum = prefix(sum).before;
    }
    for (int i = begin; i < end; ++i) {
      const uint32_t count = count_of(i);
      sums[i] = sum;
      sum += count;
    }
    barrier();
  }

 private:
  const Member& member_;
  int level_;
};

namespace policies {

template <class Functor, int ScratchLevel>
struct WithTeam {
  Functor functor;
  KOKKOS_FUNCTION void operator()(const Team::Member& member) const { functor(Team(member, ScratchLevel)); }
};

template <Kernel K, int ScratchLevel, class Functor>
void launch_teams(const Exec& exec, const char* label, int n, size_t scratch_bytes, const Functor& functor) {
  using Policy = Kokkos::TeamPolicy<policies::Space, typename Shape<K>::Bounds, typename Shape<K>::Schedule>;
  Policy policy(exec.space(), n, Shape<K>::tuned(exec).team_size);
  policy = policy.set_scratch_size(ScratchLevel, Kokkos::PerTeam(static_cast<int>(scratch_bytes)));
  if constexpr (Shape<K>::launch.chunk > 0) policy = policy.set_chunk_size(Shape<K>::tuned(exec).chunk);
  ++exec.launches;
  const auto turn = policies::one_launch_at_a_time();
  Kokkos::parallel_for(label, light(policy), WithTeam<Functor, ScratchLevel>{functor});
}

}  // namespace policies

/// Calls `functor(team)` with one team for each of n items.
template <Kernel K, class Functor>
void launch_teams(const Exec& exec, const char* label, int n, size_t scratch_bytes, const Functor& functor) {
  if (n == 0) return;
  if (scratch_bytes == 0 ||
      policies::fits_fast_scratch(policies::Shape<K>::launch, scratch_bytes, policies::architecture)) {
    policies::launch_teams<K, 0>(exec, label, n, scratch_bytes, functor);
  } else {
    policies::launch_teams<K, 1>(exec, label, n, scratch_bytes, functor);
  }
}

}  // namespace driftline
