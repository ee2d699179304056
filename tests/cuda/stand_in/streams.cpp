// SPDX-License-Identifier: MIT
// Streams, events, the tests' kernel and the library's own.
#include "app.hpp"
#include "conversion.hpp"
#include "cuda/verify.hpp"
#include "cuda/word_wait.hpp"
#include "state.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>
#include <utility>

namespace stand_in {
namespace {

void run(const std::shared_ptr<Queue> &queue) {
    Lock lock{state().mutex};
    while (!queue->work.empty()) {
        if (queue->context->fault == success) {
            queue->work.front()(lock);
        }
        queue->work.pop_front();
        ++queue->finished;
        state().progress.notify_all();
    }
}

Result run_kernel(Lock &lock, RawContext context, const app::Work &work) {
    while (work.gate != nullptr) {
        const uint8_t *gate = translate(context, work.gate, sizeof *work.gate, false);
        if (gate == nullptr) {
            return illegal_address;
        }
        if (__atomic_load_n(reinterpret_cast<const uint32_t *>(gate), __ATOMIC_SEQ_CST) != 0) {
            break;
        }
        nap(lock, std::chrono::milliseconds{1});
    }
    nap(lock, std::chrono::nanoseconds{work.delay_ns});
    if (work.trap != 0 || work.size == 0) {
        return work.trap != 0 ? launch_failed : success;
    }

    uint8_t *to = translate(context, work.to, work.size, true);
    const uint8_t *from = translate(context, work.from, work.size, false);
    if (to == nullptr || from == nullptr) {
        return illegal_address;
    }
    for (size_t i = 0; i < work.size; ++i) {
        to[i] = static_cast<uint8_t>(from[i] + work.addend);
    }
    return success;
}

// STAND_IN_CORRUPT is the offset of a byte that the GPU gets wrong.
Result run_kernel(Lock & /*lock*/, RawContext context, const VerifyArguments &arguments) {
    uint8_t *bytes = translate(context, as_pointer(arguments.device), arguments.size, true);
    if (bytes == nullptr) {
        return illegal_address;
    }
    for (size_t i = 0; i < arguments.size; ++i) {
        bytes[i] = static_cast<uint8_t>(bytes[i] + verify_addend(i));
    }
    if (const char *offset = std::getenv("STAND_IN_CORRUPT")) {
        bytes[std::strtoull(offset, nullptr, 10) % arguments.size] ^= 0x10;
    }
    return success;
}

Result run_kernel(Lock &lock, RawContext context, const WordWait &wait) {
    for (;; nap(lock, std::chrono::microseconds{100})) {
        const auto *word = translate(context, as_pointer(wait.word), sizeof(uint32_t), false);
        const auto *cancel = translate(context, as_pointer(wait.cancel), sizeof(uint32_t), false);
        if (word == nullptr || cancel == nullptr) {
            return illegal_address;
        }
        if (__atomic_load_n(reinterpret_cast<const uint32_t *>(word), __ATOMIC_ACQUIRE) >=
                wait.least ||
            __atomic_load_n(reinterpret_cast<const uint32_t *>(cancel), __ATOMIC_ACQUIRE) != 0) {
            return success;
        }
    }
}

template <class Arguments> void launch(const std::shared_ptr<Queue> &queue, const void *given) {
    enqueue(queue, [arguments = *static_cast<const Arguments *>(given),
                    context = queue->context](Lock &held) {
        if (const Result fault = run_kernel(held, context, arguments)) {
            context->fault = fault;
        }
    });
}

Result status_of(Event event) {
    if (!state().events.contains(event)) {
        misuse("an event that was destroyed");
    }
    return event->context == nullptr ? context_is_destroyed : event->context->fault;
}

} // namespace

void nap(Lock &lock, std::chrono::nanoseconds time) {
    lock.unlock();
    std::this_thread::sleep_for(time);
    lock.lock();
}

std::shared_ptr<Queue> make_queue(RawContext context) {
    const auto queue = std::make_shared<Queue>(Queue{context, ++state().last_id});
    if (context->green_parent != nullptr) { // waiting for that waits for this too
        context->green_parent->queues.push_back(queue);
    }
    return context->queues.emplace_back(queue);
}

Result on_stream(Stream stream, const std::function<Result(const std::shared_ptr<Queue> &)> &body) {
    if (reinterpret_cast<uintptr_t>(stream) <= 2) {
        if (const Result error = stand_in::status_of(current())) {
            return error;
        }
        stream = &current()->default_stream;
    } else if (!state().streams.contains(stream)) {
        misuse("a stream that was destroyed");
    }
    const auto queue = stream->queue;
    return queue->context->fault != success ? queue->context->fault : body(queue);
}

void enqueue(const std::shared_ptr<Queue> &queue, std::function<void(Lock &)> work) {
    ++queue->queued;
    queue->work.push_back(std::move(work));
    if (queue->work.size() == 1) {
        std::thread{run, queue}.detach();
    }
}

void drain(Lock &lock, RawContext context) {
    state().progress.wait(lock, [context] {
        return std::all_of(context->queues.begin(), context->queues.end(),
                           [](const auto &queue) { return queue->work.empty(); });
    });
}

} // namespace stand_in

namespace gpubuf::impl::cuda {

using namespace stand_in;

Result cuStreamCreate(Stream *stream, unsigned /*flags*/) {
    const Lock lock = enter();
    if (const Result error = status_of(current())) {
        return error;
    }
    *stream = *state().streams.insert(new CUstream_st{make_queue(current())}).first;
    return success;
}

Result cuStreamDestroy_v2(Stream stream) {
    const Lock lock = enter();
    if (state().streams.erase(stream) == 0) {
        misuse("a stream destroyed twice");
    }
    delete stream;
    return success;
}

Result cuStreamGetCtx(Stream stream, RawContext *context) {
    const Lock lock = enter();
    return on_stream(stream, [=](const auto &queue) {
        *context = queue->context;
        return success;
    });
}

Result cuStreamGetId(Stream stream, Id *id) {
    const Lock lock = enter();
    return on_stream(stream, [=](const auto &queue) {
        *id = queue->id;
        return success;
    });
}

Result cuStreamIsCapturing(Stream stream, int *status) {
    const Lock lock = enter();
    return on_stream(stream, [=](const auto &queue) {
        *status = queue->capturing ? 1 : capture_status_none;
        return success;
    });
}

Result cuStreamBeginCapture_v2(Stream stream, int /*mode*/) {
    const Lock lock = enter();
    return on_stream(stream, [](const auto &queue) {
        queue->capturing = true;
        ++state().captures;
        return success;
    });
}

Result cuStreamEndCapture(Stream stream, CUgraph_st ** /*graph*/) {
    const Lock lock = enter();
    return on_stream(stream, [](const auto &queue) {
        queue->capturing = false;
        --state().captures;
        return std::exchange(state().capture_spoiled, false) ? capture_invalidated : success;
    });
}

Result cuStreamSynchronize(Stream stream) {
    Lock lock = enter();
    if (spoils_capture()) {
        return capture_unsupported;
    }
    return on_stream(stream, [&lock](const auto &queue) {
        state().progress.wait(lock, [mark = Mark{queue, queue->queued}] { return mark.passed(); });
        return queue->context->fault;
    });
}

Result cuStreamWaitEvent(Stream stream, Event event, unsigned /*flags*/) {
    const Lock lock = enter();
    return on_stream(stream, [event](const auto &queue) {
        if (status_of(event) == success) {
            enqueue(queue, [mark = event->mark](Lock &held) {
                state().progress.wait(held, [&mark] { return mark.passed(); });
            });
        }
        return status_of(event);
    });
}

Result cuStreamWaitValue32_v2(Stream stream, DevicePointer address, uint32_t value,
                              unsigned flags) {
    const Lock lock = enter();
    return on_stream(stream, [=](const auto &queue) {
        const auto *word = translate(queue->context, as_pointer(address), sizeof value, false);
        if (word == nullptr || flags != wait_until_at_least) {
            return invalid_value;
        }
        enqueue(queue, [=](Lock &held) {
            while (static_cast<int32_t>(
                       __atomic_load_n(reinterpret_cast<const uint32_t *>(word), __ATOMIC_ACQUIRE) -
                       value) < 0) {
                nap(held, std::chrono::microseconds{100});
            }
        });
        return success;
    });
}

Result cuEventCreate(Event *event, unsigned /*flags*/) {
    const Lock lock = enter();
    if (const Result error = status_of(current())) {
        return error;
    }
    *event = *state().events.insert(new CUevent_st{current(), {}}).first;
    return success;
}

Result cuEventDestroy_v2(Event event) {
    const Lock lock = enter();
    if (status_of(event) == context_is_destroyed) {
        misuse("an event destroyed after a reset");
    }
    state().events.erase(event);
    delete event;
    return success;
}

Result cuEventRecord(Event event, Stream stream) {
    const Lock lock = enter();
    return on_stream(stream, [event](const auto &queue) {
        if (status_of(event) != success || event->context != queue->context) {
            return invalid_handle;
        }
        event->mark = {queue, queue->queued};
        return success;
    });
}

Result cuEventQuery(Event event) {
    const Lock lock = enter();
    if (spoils_capture()) {
        return capture_unsupported;
    }
    if (const Result error = status_of(event)) {
        return error;
    }
    return event->mark.passed() ? success : not_ready;
}

Result cuModuleLoadData(CUmod_st **module, const void *image) {
    const Lock lock = enter();
    if (const Result error = status_of(current())) {
        return error;
    }
    const std::string_view text{static_cast<const char *>(image)};
    const auto has = [&](const char *name) { return text.find(name) != std::string_view::npos; };
    const auto kernel = has(verify_kernel)                    ? CUfunc_st::verify
                        : has(word_wait_kernel)               ? CUfunc_st::word_wait
                        : has(convert::kernel_name)           ? CUfunc_st::convert
                        : has(convert::following_kernel_name) ? CUfunc_st::follow
                                                              : CUfunc_st::tests;
    *module = *state().modules.insert(new CUmod_st{{current(), kernel}}).first;
    return success;
}

Result cuModuleUnload(CUmod_st *module) {
    const Lock lock = enter();
    if (state().modules.erase(module) == 0) {
        misuse("a module unloaded twice");
    }
    delete module;
    return status_of(current());
}

Result cuModuleGetFunction(CUfunc_st **function, CUmod_st *module, const char * /*name*/) {
    const Lock lock = enter();
    *function = &module->function;
    return status_of(current());
}

Result cuLaunchKernel(CUfunc_st *function, unsigned blocks, unsigned boxes, unsigned /*z*/,
                      unsigned /*block x*/, unsigned /*y*/, unsigned /*z*/,
                      unsigned /*shared size*/, Stream stream, void **arguments,
                      void ** /*extra*/) {
    const Lock lock = enter();
    return on_stream(stream, [=](const auto &queue) {
        if (function->context != queue->context) {
            return invalid_handle;
        }
        if (!queue->capturing && function->kernel >= CUfunc_st::convert) {
            const Conversion conversion{*static_cast<const convert::Job *>(arguments[0]),
                                        static_cast<int>(blocks), static_cast<int>(boxes),
                                        function->kernel == CUfunc_st::follow};
            launch<Conversion>(queue, &conversion);
        } else if (!queue->capturing) {
            constexpr std::array launchers{launch<app::Work>, launch<VerifyArguments>,
                                           launch<WordWait>};
            launchers[function->kernel](queue, arguments[0]);
        }
        return success;
    });
}

} // namespace gpubuf::impl::cuda
