// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"
#include "format/format.hpp"

#include <cstdio>

using namespace gpubuf::impl;

namespace {

Writer &writer_of(const gpubuf_ring *ring) {
    return *owned(ring).writer();
}

const RingMemory *memory_of(const gpubuf_ring *ring) noexcept {
    return ring != nullptr ? (**from_c(ring)).writer()->memory().get() : nullptr;
}

gpubuf_slot slot_at(const Slots &slots, const void *host) {
    slots.buffer().require_host();
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(host) - reinterpret_cast<uintptr_t>(slots.buffer().host());
    if (offset / slots.stride() >= slots.count()) {
        fail(GPUBUF_ERROR_INVALID, hex_text(reinterpret_cast<uintptr_t>(host)),
             " is in none of the ring's slots; the SDK may have used memory of its own");
    }
    return slots[offset / slots.stride()];
}

gpubuf_publish_options with_like(gpubuf_publish_options options, const RingMemory &ring) {
    if (options.like != nullptr) {
        const gpubuf_frame &like = sized(options.like, "like");
        options.flags |= like.flags & frame_flags_of(ring.format);
        options.lost_at_source += like.lost_at_source;
        options.lost_to_stall += like.lost_to_stall + like.dropped;
        if (options.timestamp_ns == GPUBUF_TIMESTAMP_NOW) {
            options.timestamp_ns = like.timestamp_ns;
        }
        if (options.meta == nullptr && options.meta_size == 0 && ring.metadata.capacity() != 0) {
            options.meta = like.meta;
            options.meta_size = like.meta_size;
        }
    }
    return options;
}

// Only after a real wait, since a report takes microseconds.
int report_no_slot(const Writer &writer, int64_t timeout_ns) noexcept {
    std::array<char, 128> cause{};
    if (timeout_ns != 0) {
        gpubuf_ring_report now{};
        writer.report(now);
        const std::span readers{now.readers, now.reader_count};
        const auto stalling = std::ranges::find_if(readers, [](const gpubuf_reader_info &reader) {
            return (reader.flags & GPUBUF_READER_INFO_STALLING) != 0;
        });
        if (stalling != readers.end()) {
            std::snprintf(cause.data(), cause.size(),
                          ": a reader in process %d holds %u frames, and has %u unread",
                          stalling->pid, stalling->held, stalling->pending);
        } else if (now.slots_acquired != 0) {
            std::snprintf(cause.data(), cause.size(),
                          ": the writer holds %u of its %u slots itself", now.slots_acquired,
                          now.slot_count);
        }
    }
    return report(GPUBUF_ERROR_TIMEOUT, "no slot of the ring came free in time", cause.data());
}

} // namespace

int gpubuf_ring_create(const gpubuf_format *format, size_t slot_count,
                       const gpubuf_memory_options *options, gpubuf_ring **ring) {
    return gpubuf_ring_create_with(format, slot_count, options, nullptr, ring);
}

int gpubuf_ring_create_with(const gpubuf_format *format, size_t slot_count,
                            const gpubuf_memory_options *memory, const gpubuf_ring_options *options,
                            gpubuf_ring **ring) {
    return create(ring, [&] {
        return new ParentOnly<Ring>{required(format, "format"), slot_count,
                                    read_memory_options(memory),
                                    read_struct(options, GPUBUF_RING_OPTIONS_INIT)};
    });
}

void gpubuf_ring_destroy(gpubuf_ring *ring) {
    destroy(ring);
}

const gpubuf_buffer *gpubuf_ring_buffer(const gpubuf_ring *ring) {
    return ring != nullptr ? to_c(*memory_of(ring)->buffer) : nullptr;
}

const gpubuf_format *gpubuf_ring_format(const gpubuf_ring *ring) {
    return ring != nullptr ? &memory_of(ring)->format : nullptr;
}

int gpubuf_ring_acquire(gpubuf_ring *ring, int64_t timeout_ns, gpubuf_slot *slot) {
    return guarded_briefly([&]() -> int {
        gpubuf_slot &out = required(slot, "slot");
        Writer &writer = writer_of(ring);
        const auto index = writer.acquire(timeout_ns);
        if (!index) {
            return report_no_slot(writer, timeout_ns);
        }
        out = writer.slots()[*index];
        return GPUBUF_OK;
    });
}

int gpubuf_ring_tie(gpubuf_ring *ring, size_t index, gpubuf_stream stream, int gpu, void **device) {
    return produce(device, "device", [&] { return writer_of(ring).tie(index, stream, gpu); });
}

int gpubuf_ring_publish(gpubuf_ring *ring, size_t index, const gpubuf_publish_options *options) {
    return guarded_briefly([&] {
        Writer &writer = writer_of(ring);
        writer.publish(
            index, with_like(read_struct(options, GPUBUF_PUBLISH_OPTIONS_INIT), *writer.memory()));
    });
}

int gpubuf_ring_release(gpubuf_ring *ring, size_t index) {
    return guarded([&] {
        if (!writer_of(ring).release(index)) {
            fail(GPUBUF_ERROR_INVALID, "cannot release slot ", index, ": it is not acquired");
        }
    });
}

int gpubuf_ring_end(gpubuf_ring *ring, int status, const char *message) {
    return guarded([&] {
        // A reader would take this status to be about one frame, and go on.
        status = status == GPUBUF_ERROR_INCOMPLETE ? GPUBUF_ERROR_SYSTEM : status;
        // A timeout would tell a reader to try again.
        if (status > GPUBUF_OK || status < GPUBUF_END || status == GPUBUF_ERROR_TIMEOUT) {
            fail(GPUBUF_ERROR_INVALID, "a ring cannot end with status ", status);
        }
        if (status == GPUBUF_OK) {
            owned(ring).end();
        } else {
            writer_of(ring).end(static_cast<gpubuf_status>(status),
                                message != nullptr ? message : "");
        }
    });
}

int gpubuf_ring_share(const gpubuf_ring *ring, const char *path, const char *group) {
    return guarded([&] { owned(ring).share(&required(path, "path"), group); });
}

int gpubuf_ring_wait_for_readers(const gpubuf_ring *ring, uint32_t count, int64_t timeout_ns) {
    return guarded([&] {
        return or_timeout(writer_of(ring).wait_for_readers(count, timeout_ns),
                          "too few readers joined in time");
    });
}

int gpubuf_ring_get_stats(const gpubuf_ring *ring, gpubuf_ring_stats *stats) {
    return guarded([&] { write_struct(stats, "stats", writer_of(ring).stats()); });
}

int gpubuf_ring_queue(gpubuf_ring *ring, size_t index) {
    return guarded([&] { writer_of(ring).queue(index); });
}

int gpubuf_ring_get_slot(const gpubuf_ring *ring, size_t index, gpubuf_slot *slot) {
    return guarded([&] {
        const Slots &slots = writer_of(ring).slots();
        slots.require_index(index);
        required(slot, "slot") = slots[index];
    });
}

int gpubuf_ring_find_slot(const gpubuf_ring *ring, const void *host, gpubuf_slot *slot) {
    return guarded([&] { required(slot, "slot") = slot_at(writer_of(ring).slots(), host); });
}

void *gpubuf_ring_allocate_slot(void *ring, size_t size) {
    void *host = nullptr;
    guarded([&] {
        Writer &writer = writer_of(static_cast<gpubuf_ring *>(ring));
        writer.slots().buffer().require_host();
        if (const size_t room = writer.slots().stride(); size > room) {
            fail(GPUBUF_ERROR_INVALID, "cannot allocate ", size, " bytes from slots of ", room);
        }
        const auto slot = writer.lend(size);
        if (!slot) {
            fail(GPUBUF_ERROR_NO_MEMORY, "the ring has no free slot to allocate; give it more");
        }
        host = writer.slots()[*slot].host;
    });
    return host;
}

void gpubuf_ring_free_slot(void *ring, void *host) {
    if (host != nullptr) {
        guarded([&] {
            Writer &writer = writer_of(static_cast<gpubuf_ring *>(ring));
            writer.end_loan(slot_at(writer.slots(), host).index);
        });
    }
}
