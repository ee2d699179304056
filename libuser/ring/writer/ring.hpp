// SPDX-License-Identifier: MIT
// What a ring's handle owns. Readers in this process keep the writer beyond it.
#pragma once

#include "base/error.hpp"
#include "ring/socket/server.hpp"

namespace gpubuf::impl {

/// The owner must not use or destroy this in a forked child.
class Ring {
public:
    Ring(const gpubuf_format &format, size_t slot_count, const gpubuf_memory_options &memory,
         const gpubuf_ring_options &options)
        : writer_{std::make_shared<Writer>(format, slot_count, memory, options)} {}

    Ring(const Ring &) = delete;
    Ring &operator=(const Ring &) = delete;

    // The server's end hangs up on the readers, so the queued frames go first.
    ~Ring() {
        end_unless_ended();
        writer_->flush();
    }

    [[nodiscard]] const std::shared_ptr<Writer> &writer() const noexcept { return writer_; }

    void end() const noexcept { writer_->end(GPUBUF_END, "the stream has ended"); }

    void end_unless_ended() const noexcept {
        writer_->end(GPUBUF_ERROR_SYSTEM, "the ring's writer quit without ending the stream; if it "
                                          "had finished, it should call end()");
    }

    void share(const std::string &path, const char *group) const {
        const std::lock_guard lock{sharing_};
        try {
            if (server_) {
                fail(GPUBUF_ERROR_INVALID, "it is shared already");
            }
            server_.emplace(*writer_, path, group);
        } catch (const Error &failure) {
            fail(failure.code(), "cannot share the ring at ", quote(path), ": ", failure.what());
        }
    }

    void report(gpubuf_ring_report &report) const noexcept {
        const std::lock_guard lock{sharing_};
        server_ ? server_->report(report) : writer_->report(report);
    }

    void release_in_child() noexcept { writer_.reset(); }

private:
    std::shared_ptr<Writer> writer_;
    mutable std::mutex sharing_;
    mutable std::optional<Server> server_;
};

} // namespace gpubuf::impl
