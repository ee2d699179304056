// SPDX-License-Identifier: MIT
// A GPU stage for the tests of frames that a GPU writes.
#pragma once

#include "checks.hpp"
#include "frames.hpp"

namespace test {

inline const gpubuf::MemoryOptions device_memory{.gpu = 0, .backend = gpubuf::Backend::device};

class Stage {
public:
    /// Queues a kernel that sets each of the slot's bytes to `value`. `work` can gate or delay it.
    void write(gpubuf::RingSlot &slot, uint32_t value, app::Work work = {}) const {
        work.to = slot.on(stream).data();
        work.from = zeros_.device();
        work.size = slot.size();
        work.addend = value;
        app::launch(stream, work);
    }

    void publish(gpubuf::Ring &ring, uint32_t value, const app::Work &work = {}) const {
        gpubuf::RingSlot slot = ring.acquire();
        write(slot, value, work);
        slot.publish();
    }

    /// Whether a kernel finds `value` in each of these bytes.
    [[nodiscard]] bool finds(const void *device, uint32_t value) const {
        app::launch(stream, {.to = copy_.device(), .from = device, .size = small_frame});
        return app::finish(stream) == 0 && all_are(copy_.host<uint8_t>(), value);
    }

    void expect(gpubuf::Reader &reader, uint32_t value) const {
        gpubuf::Frame frame = reader.try_next(std::chrono::seconds{30}).value();
        assert_false(frame.damaged());
        assert_true(finds(frame.on(stream).data(), value));
    }

    gpubuf_stream stream = stream_on(0);

private:
    gpubuf::Buffer zeros_{small_frame, {.gpu = 0}};
    gpubuf::Buffer copy_{small_frame, {.gpu = 0}};
};

} // namespace test
