// SPDX-License-Identifier: MIT
// Ways to tell readers in other processes that there is a new frame.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace bench {

/// Made before the writer and the readers are forked. Each then opens its own end.
class Channel {
public:
    /// The writer calls `prepare` ahead of time, as it would to fill a frame, and then `send`.
    struct Sender {
        std::function<void()> prepare;
        std::function<void(int64_t stamp)> send;
    };

    /// Waits for the next stamp, and returns how long ago it was, at the moment it arrived.
    using Receiver = std::function<int64_t()>;

    virtual ~Channel() = default;

    [[nodiscard]] virtual std::string name() const = 0;
    virtual Sender open_sender() = 0;
    virtual Receiver open_receiver(size_t reader) = 0;
};

std::unique_ptr<Channel> make_ring_channel(bool spin);

/// A shared word: spun on, or a futex.
std::unique_ptr<Channel> make_word_channel(bool spin);
std::unique_ptr<Channel> make_eventfd_channel(size_t readers);

/// Zeroed memory that forked children share.
std::shared_ptr<void> share_bytes(size_t size);

template <class T> std::shared_ptr<T> share() {
    return std::static_pointer_cast<T>(share_bytes(sizeof(T)));
}

} // namespace bench
