// SPDX-License-Identifier: MIT
// A stand-in for libcuda.so.1 with two GPUs, for machines that have none. It is never installed.
//
// It is asynchronous: each stream is a thread. It is stricter than the real driver: each GPU sees
// host memory at its own address, a kernel faults on anything not registered or allocated, and what
// would be undefined (a stale handle, any call in a forked child) aborts.
#pragma once

#include "driver_api.hpp"

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

namespace stand_in {

using namespace gpubuf::impl::cuda;
using Lock = std::unique_lock<std::mutex>;

inline constexpr int gpus = 2;
inline constexpr size_t memory_of_a_gpu = size_t{1} << 30;

struct Queue {
    RawContext context = nullptr;
    Id id = 0;
    std::deque<std::function<void(Lock &)>> work{}; // the front one is running
    uint64_t queued = 0;
    uint64_t finished = 0;
    bool capturing = false;
};

/// A place in a stream.
struct Mark {
    std::shared_ptr<Queue> queue{};
    uint64_t position = 0;

    [[nodiscard]] bool passed() const { return !queue || queue->finished >= position; }
};

struct Region {
    size_t size;
    Id id;
    RawContext owner; // null for a memory pool's, which outlives a reset
    bool on_device;
    bool read_only;
};

} // namespace stand_in

struct CUstream_st {
    std::shared_ptr<stand_in::Queue> queue;
};

struct CUevent_st {
    CUctx_st *context;
    stand_in::Mark mark;
};

struct CUfunc_st {
    CUctx_st *context;
    enum Kernel { tests, verify, word_wait, convert, follow } kernel;
};

struct CUmod_st {
    CUfunc_st function;
};

struct CUctx_st {
    stand_in::Id id = 0; // 0 until retained, and after a reset
    stand_in::Result fault = 0;
    int device = 0;
    CUctx_st *green_parent = nullptr; // the primary context, whose memory a green one shares
    CUstream_st default_stream;
    std::vector<std::shared_ptr<stand_in::Queue>> queues;
};

namespace stand_in {

/// One lock guards all of it.
struct State {
    std::mutex mutex;
    std::condition_variable progress;
    Id last_id = 0;
    CUctx_st contexts[gpus];             // the primary ones
    std::deque<CUctx_st> other_contexts; // kept when destroyed, as the driver keeps their handles
    std::set<Stream> streams;
    std::vector<Stream> reset_streams; // kept, so that no new stream gets a stale handle's address
    std::set<Event> events;
    std::set<CUmod_st *> modules;
    std::map<uintptr_t, Region> regions; // by host address
    int captures = 0;
    bool capture_spoiled = false;
};

State &state();

[[noreturn]] void misuse(const char *what);

/// Every call but cuInit starts here.
Lock enter();

/// The error that a call in this context gives, if any.
Result status_of(RawContext context);
RawContext current();

/// Spoils any capture in progress, and returns true, unless this thread is in relaxed mode.
bool spoils_capture();

/// STAND_IN_READ_ONLY plays a GPU with no read-only registration: "none", or "host-page-tables" for
/// one that needs none.
bool read_only_is(std::string_view kind);

std::shared_ptr<Queue> make_queue(RawContext context);

/// Calls `body` with the stream's queue, or returns why not.
Result on_stream(Stream stream, const std::function<Result(const std::shared_ptr<Queue> &)> &body);

void enqueue(const std::shared_ptr<Queue> &queue, std::function<void(Lock &)> work);
void nap(Lock &lock, std::chrono::nanoseconds time);
void drain(Lock &lock, RawContext context);

/// The address at which a context's GPU sees host memory, and back.
DevicePointer tagged(RawContext context, uintptr_t host);
uintptr_t untagged(DevicePointer address);
uint8_t *as_bytes(uintptr_t address);

/// The error that a call which allocates or frees gives, if any.
Result may_change_memory();

/// What a kernel in `context` reaches at `address`, or null if it would fault.
uint8_t *translate(RawContext context, const void *address, size_t size, bool write);

} // namespace stand_in
