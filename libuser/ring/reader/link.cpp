// SPDX-License-Identifier: MIT
#include "ring/reader/link.hpp"

#include "base/error.hpp"
#include "os/socket.hpp"
#include "ring/writer/writer.hpp"

#include <sys/socket.h>

namespace gpubuf::impl {

Link::Link(Subscription subscription) : subscription_{std::move(subscription)} {
    if (!subscription_.writer) {
        // The destructor would wait for ever if it could not call this.
        if (shutdown(-1, SHUT_RDWR) != 0 && errno != EBADF) {
            checked(-1, "cannot use shutdown(), which leaving the ring needs");
        }
        watcher_ = Thread("gpubuf-link", [this] {
            pollfd socket{subscription_.socket.get(), POLLRDHUP, 0};
            while (!leaving_ && !poll_until({&socket, 1}, Deadline{GPUBUF_FOREVER})) {
            }
            hang_up();
        });
    }
}

Link::~Link() {
    if (subscription_.writer) {
        subscription_.writer->leave(static_cast<size_t>(subscription_.admission.reader_id));
    } else {
        leaving_ = true;
        shutdown(subscription_.socket.get(), SHUT_RDWR); // both the writer and the watcher see this
        watcher_.join();
    }
}

void Link::drain() noexcept {
    char byte = 0;
    while (const auto received = receive_bytes(subscription_.socket.get(), &byte, 1)) {
        if (received->length == 0) {
            hang_up();
            return;
        }
    }
}

void Link::hang_up() noexcept {
    if (!hung_up_.exchange(true)) {
        const Control &control = subscription_.memory->control;
        control->frame_published.wake();
        control->frame_cut.wake();
    }
}

} // namespace gpubuf::impl
