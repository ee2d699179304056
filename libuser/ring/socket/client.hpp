// SPDX-License-Identifier: MIT
// Joining a ring, in its writer's process or through its socket.
#pragma once

#include "ring/shared/subscription.hpp"

#include <string>

namespace gpubuf::impl {

Subscription join_here(const std::shared_ptr<Writer> &writer, const gpubuf_reader_options &options);
Subscription join_shared(const std::string &path, const gpubuf_reader_options &options);

/// Repeated attempts to join a ring whose writer may not have started.
class Redial {
public:
    /// Empty if it is worth another try, after delay(). It gives up waiting for the writer's answer
    /// when `cancel_fd` is readable, unless that is -1, and at about the deadline.
    std::optional<Subscription> attempt(const std::string &path,
                                        const gpubuf_reader_options &options, int cancel_fd,
                                        const Deadline &deadline = Deadline{GPUBUF_FOREVER});

    [[nodiscard]] std::chrono::milliseconds delay() const noexcept { return delay_; }
    [[nodiscard]] bool is_refused() const noexcept { return refusals_ != 0; }
    [[nodiscard]] bool is_unanswered() const noexcept { return unanswered_; }

private:
    bool unanswered_ = false; // a writer was there
    std::chrono::milliseconds delay_{};
    int refusals_ = 0; // in a row
};

} // namespace gpubuf::impl
