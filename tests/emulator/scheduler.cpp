#include "scheduler.h"

#include <cstring>
#include <numeric>

#include "collectives.h"
#include "faults.h"
#include "memory.h"
#include "monitor.h"
#include "random.h"

namespace fastsort::emulator {

Running running;

namespace {

constexpr u32 kEveryLane = ~0u;
// Turns that every spinning warp gets, with nothing else to run and nothing changing.
constexpr u32 kIdleRoundsBeforeDeadlock = 200;

struct Block;

struct Warp {
  Block* block;
  Lane* lanes;
  u32 index;
  u32 runnable_lanes;
};

struct Block {
  u32 slot;
  u32 index;
  u32 slowness;  // Its warps take one in this many of the turns offered, so blocks overtake.
  u32 live_warps = 0;
  std::vector<Lane> lanes;
  std::vector<Warp> warps;
  std::vector<Warp*> at_barrier;
  Site barrier;
};

const Launch* current_launch;

Wait wait_of(Site site) { return static_cast<Wait>(site & 0xff); }

std::string describe(Site site) {
  static constexpr const char* kNames[] = {"a global access", "spin_pause", "its end", "sync_block",
                                           "block_any",       "sync_warp",  "ballot",  "a shuffle",
                                           "match_value",     "match_byte", "warp_or", "warp_max",
                                           "warp_sum"};
  const std::string name = kNames[site & 0xff];
  return site >> 8 ? name + " on line " + std::to_string(site >> 8) : name;
}

[[noreturn]] void throw_divergence(const Block& block, Site one, Site other) {
  throw std::runtime_error("divergent collective in block " + std::to_string(block.index) +
                           ": one thread is at " + describe(one) + ", another at " +
                           describe(other));
}

void run_lane() {
  current_launch->run_thread(current_launch->parameter);
  wait_at(Wait::kExit, 0);
}

class Scheduler {
 public:
  Scheduler(const Launch& launch, u32 resident_blocks, u64 seed)
      : shape_(launch.shape), random_(seed), blocks_(resident_blocks) {
    current_launch = &launch;
    running.block_threads = shape_.threads;
    running.grid_blocks = shape_.blocks;
    running.shared_bytes = shape_.shared_bytes;
    // CUDA promises no order among blocks.
    next_block_ = random_.below(shape_.blocks);
    do block_stride_ = 1 + random_.below(shape_.blocks);
    while (std::gcd(block_stride_, shape_.blocks) != 1);
  }

  ~Scheduler() {
    for (const Block& block : blocks_) {
      if (block.live_warps) monitor_.block_abandoned(block.slot, shape_.threads);
    }
  }

  void run() {
    for (u32 slot = 0; slot < blocks_.size(); ++slot) {
      blocks_[slot].slot = slot;
      start_next_block(blocks_[slot]);
    }
    while (!ready_.empty() || !parked_.empty()) {
      if (ready_.empty()) wake_idle_warps();
      Warp& warp = take_ready_warp();
      while (give_turn(warp)) {
        if (!random_.one_in(16)) continue;
        ready_.push_back(&warp);
        break;
      }
    }
  }

 private:
  void start_next_block(Block& block) {
    if (started_blocks_ == shape_.blocks) return;
    ++started_blocks_;
    block.index = next_block_;
    next_block_ = (next_block_ + block_stride_) % shape_.blocks;
    block.slowness = random_.one_in(4) ? 8 : 1;
    block.live_warps = shape_.threads / kWarpSize;
    block.lanes.resize(shape_.threads);
    block.warps.resize(block.live_warps);
    for (u16 thread = 0; thread < shape_.threads; ++thread) {
      block.lanes[thread] = {make_context(run_lane, stack_top(block.slot, thread)), 0, 0, 0,
                             thread};
    }
    for (u32 warp = 0; warp < block.live_warps; ++warp) {
      block.warps[warp] = {&block, &block.lanes[warp * kWarpSize], warp, kEveryLane};
      ready_.push_back(&block.warps[warp]);
    }
    monitor_.block_started(block.slot, shape_.threads, shape_.shared_bytes);
    const int poison = 1 + random_.below(255);
    std::memset(place_shared_memory(block.slot, shape_.shared_bytes), poison, shape_.shared_bytes);
  }

  Warp& take_ready_warp() {
    u32 choice;
    do choice = random_.below(ready_.size());
    while (!random_.one_in(ready_[choice]->block->slowness));
    Warp& warp = *ready_[choice];
    ready_[choice] = ready_.back();
    ready_.pop_back();
    return warp;
  }

  // Runs each runnable lane until it waits. Returns whether the warp can go straight on.
  bool give_turn(Warp& warp) {
    run_lanes(warp);
    if (running.progressed) note_progress();
    const Site site = warp.lanes[0].site;
    Site differences = 0;
    for (int lane = 1; lane < kWarpSize; ++lane) differences |= warp.lanes[lane].site ^ site;
    if (differences || wait_of(site) < Wait::kSyncWarp) {
      set_aside(warp);
      return false;
    }
    monitor_.warp_converged();
    if (wait_of(site) == Wait::kSyncWarp) monitor_.warp_synced();
    resolve_collective(wait_of(site), warp.lanes);
    warp.runnable_lanes = kEveryLane;
    return true;
  }

  void run_lanes(Warp& warp) {
    Lane* order[kWarpSize + 1];
    Lane** end = order;
    const u64 dice = random_.next();
    const u32 stride = static_cast<u32>(dice >> 8) | 1;
    for (u32 step = 0, lane = static_cast<u32>(dice); step < kWarpSize; ++step, lane += stride) {
      *end = &warp.lanes[lane % kWarpSize];
      end += warp.runnable_lanes >> lane % kWarpSize & 1;
    }
    *end = &scheduler_lane;
    running.lane = order[0];
    running.next = order + 1;
    running.block = warp.block->index;
    running.shared = place_shared_memory(warp.block->slot, shape_.shared_bytes);
    running.preemption_dice = dice & random_.next();
    running.progressed = false;
    monitor_.warp_resumed(warp.block->slot, warp.index);
    switch_context(&scheduler_lane.context, &order[0]->context);
    if (fault_pending) throw_pending_fault();
  }

  // Finds the place for a warp whose lanes have not all met at one warp collective.
  void set_aside(Warp& warp) {
    u32 preempted = 0, spinning = 0, exited = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const Wait wait = wait_of(warp.lanes[lane].site);
      preempted |= u32{wait == Wait::kPreempted} << lane;
      spinning |= u32{wait == Wait::kSpin} << lane;
      exited |= u32{wait == Wait::kExit} << lane;
    }
    if (preempted | spinning) {
      warp.runnable_lanes = preempted | spinning;
      // A long stall just after publishing a word shows whether it was published too early.
      const bool stalls = running.progressed ? random_.one_in(4) : !preempted;
      (stalls ? parked_ : ready_).push_back(&warp);
      return;
    }
    monitor_.warp_converged();
    Block& block = *warp.block;
    warp.runnable_lanes = ~exited;
    if (warp.runnable_lanes) {
      join_barrier(warp);
    } else if (--block.live_warps == 0) {
      note_progress();
      return start_next_block(block);
    }
    if (block.at_barrier.size() == block.live_warps) release_barrier(block);
  }

  // Threads that have exited need not reach a barrier, but a warp collective needs all 32.
  void join_barrier(Warp& warp) {
    Block& block = *warp.block;
    const Site site = warp.lanes[__builtin_ctz(warp.runnable_lanes)].site;
    const bool is_barrier = wait_of(site) < Wait::kSyncWarp;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const Site other = warp.lanes[lane].site;
      const bool excused = is_barrier && wait_of(other) == Wait::kExit;
      if (other != site && !excused) throw_divergence(block, site, other);
    }
    if (!block.at_barrier.empty() && block.barrier != site) {
      throw_divergence(block, site, block.barrier);
    }
    block.barrier = site;
    block.at_barrier.push_back(&warp);
  }

  void release_barrier(Block& block) {
    if (wait_of(block.barrier) == Wait::kBlockAny) {
      u64 any = 0;
      for (const Lane& lane : block.lanes) any |= lane.site == block.barrier && lane.value;
      for (Lane& lane : block.lanes) lane.value = any;
    }
    monitor_.block_synced(block.slot);
    move_to_ready(block.at_barrier);
  }

  void note_progress() {
    idle_rounds_ = 0;
    move_to_ready(parked_);
  }

  void wake_idle_warps() {
    if (++idle_rounds_ > kIdleRoundsBeforeDeadlock) {
      const Warp& warp = *parked_.front();
      throw std::runtime_error("deadlock: all " + std::to_string(blocks_.size()) +
                               " resident blocks wait, block " + std::to_string(warp.block->index) +
                               " at " +
                               describe(warp.lanes[__builtin_ctz(warp.runnable_lanes)].site));
    }
    move_to_ready(parked_);
  }

  void move_to_ready(std::vector<Warp*>& warps) {
    ready_.insert(ready_.end(), warps.begin(), warps.end());
    warps.clear();
  }

  const LaunchShape shape_;
  Monitor& monitor_ = monitor();
  Random random_;
  std::vector<Block> blocks_;
  std::vector<Warp*> ready_;
  std::vector<Warp*> parked_;  // Left alone until some word changes, or nothing else can run.
  u32 started_blocks_ = 0;
  u32 next_block_;
  u32 block_stride_;
  u32 idle_rounds_ = 0;
};

}  // namespace

void run_grid(const Launch& launch, u32 resident_blocks, u64 seed, Counters* counters) {
  reserve_memory();
  const SignalTrap trap;
  monitor().launch_started(counters);
  Scheduler(launch, resident_blocks, seed).run();
}

}  // namespace fastsort::emulator
