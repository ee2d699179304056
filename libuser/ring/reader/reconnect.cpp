// SPDX-License-Identifier: MIT
// The thread of a reader that reconnects.
#include "ring/reader/reader.hpp"

namespace gpubuf::impl {
namespace {

// The caller has been told of the failure, and may well go on.
constexpr std::chrono::seconds delay_after_failure{1};

// While a call that is about to return still uses a finished session, or memory is short.
constexpr std::chrono::milliseconds delay_when_busy{10};

} // namespace

void Reader::reconnect() noexcept {
    while (!closing_->raised()) {
        try {
            tend();
        } catch (const std::exception &) {
            pollfd closing{closing_->fd(), POLLIN, 0};
            poll_until({&closing, 1}, Deadline{GPUBUF_FOREVER}.within(delay_when_busy));
        }
    }
}

// A ring that has ended keeps its path until its writer hangs up, so nothing is dialled before
// then. Old rings go first, even if that waits for the GPU: the new writer may need their memory.
void Reader::tend() {
    attention_->lower();
    Deadline deadline{GPUBUF_FOREVER};
    if (!destroy_finished()) {
        deadline = deadline.within(delay_when_busy);
    }
    if (!newest_ && wants_a_ring()) {
        if (Clock::now() >= next_dial_) {
            dial();
            return;
        }
        deadline = deadline.by(next_dial_);
    }

    std::array fds{pollfd{closing_->fd(), POLLIN, 0}, pollfd{attention_->fd(), POLLIN, 0},
                   pollfd{newest_ ? newest_->link()->socket.get() : -1, POLLRDHUP, 0}};
    if (poll_until(fds, deadline) && fds[2].revents != 0) {
        newest_ = nullptr;
        redial_ = {};
        next_dial_ = {};
    }
}

// Returns false if one must be tried again soon.
bool Reader::destroy_finished() {
    std::list<SessionPtr> destroyed_outside_the_lock;
    const std::lock_guard lock{mutex_};
    bool all = true;
    for (auto next = retired_.begin(); next != retired_.end();) {
        const auto session = next++;
        // In this order: a call that has the session may still take a frame from it.
        const bool in_call = session->use_count() != 1;
        if (*session == newest_ || (*session)->holds().count() != 0) {
            continue;
        }
        all &= !in_call;
        if (!in_call) {
            destroyed_outside_the_lock.splice(destroyed_outside_the_lock.end(), retired_, session);
        }
    }
    return all;
}

// Every session is over by now. A caller that is slow to read has at most two with unread frames.
bool Reader::wants_a_ring() {
    const std::lock_guard lock{mutex_};
    if (stopped_ || failure_ || (current_ && ends_the_reader(*current_))) {
        return false;
    }
    if (upcoming_ && !ends_the_reader(*upcoming_) && upcoming_->stats().pending == 0) {
        retire(upcoming_);
        upcoming_ = nullptr;
    }
    return !upcoming_;
}

void Reader::dial() noexcept {
    try {
        auto subscription = redial_.attempt(path_, options_, closing_->fd());
        next_dial_ = Clock::now() + redial_.delay();
        if (subscription) {
            newest_ = open(std::move(*subscription));
            const std::lock_guard lock{mutex_};
            upcoming_ = newest_;
            if (stopped_) {
                upcoming_->stop();
            }
            announce();
        }
    } catch (const std::exception &) {
        next_dial_ = Clock::now() + delay_after_failure;
        const std::lock_guard lock{mutex_};
        failure_ = std::current_exception();
        announce();
    }
}

} // namespace gpubuf::impl
