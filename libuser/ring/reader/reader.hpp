// SPDX-License-Identifier: MIT
// What a reader's handle owns: one session, or one for each writer if it reconnects.
//
// A thread joins each new ring and destroys the sessions that are finished, since both can block.
// The caller moves on to the new session when it has read the old one to its end.
// reconnect.cpp has that thread.
#pragma once

#include "ring/reader/session.hpp"
#include "ring/socket/client.hpp"

#include <condition_variable>
#include <list>

namespace gpubuf::impl {

/// The owner must not use or destroy this in a forked child.
class Reader {
public:
    using SessionPtr = std::shared_ptr<Session>;

    static constexpr uint32_t reconnect_flags =
        GPUBUF_READER_RECONNECT | GPUBUF_READER_RECONNECT_AFTER_END;

    /// `path` is where to reconnect.
    Reader(Subscription subscription, const gpubuf_reader_options &options,
           const std::string &path = {});
    Reader(const Reader &) = delete;
    Reader &operator=(const Reader &) = delete;
    ~Reader();

    [[nodiscard]] bool reconnects() const noexcept {
        return (options_.flags & reconnect_flags) != 0;
    }
    [[nodiscard]] const gpubuf_format &format() const noexcept { return *format_; }
    [[nodiscard]] const gpubuf_format &first_format() const noexcept { return formats_.front(); }

    /// Null between two rings.
    [[nodiscard]] const Buffer *buffer() const noexcept { return buffer_; }

    /// The session that gave a frame. Throws if that is gone.
    [[nodiscard]] SessionPtr session_of(const gpubuf_frame &frame) const {
        // With no owner, so that a reader with one session counts no references.
        return reconnects() ? find(frame) : SessionPtr{SessionPtr{}, current_.get()};
    }

    /// Returns false after the timeout. Throws at the end of the stream, whatever ended it.
    bool next(int64_t timeout_ns, gpubuf_frame &frame);

    /// For the end of a message; empty if nothing is known.
    [[nodiscard]] const char *cause_of_timeout() const noexcept;

    void release(const gpubuf_frame &frame, bool may_block);
    void stop() noexcept;
    [[nodiscard]] bool stopped() const noexcept;
    int fd();
    [[nodiscard]] gpubuf_reader_stats stats() const noexcept;

    void release_in_child() noexcept;

private:
    SessionPtr open(Subscription subscription);
    [[nodiscard]] SessionPtr find(const gpubuf_frame &frame) const;
    bool next_across_rings(int64_t timeout_ns, gpubuf_frame &frame);
    SessionPtr wait_for_session(const Deadline &deadline);
    void move_on_from(const SessionPtr &session);
    void watch(Session &session);
    void retire(SessionPtr session);
    [[nodiscard]] bool ends_the_reader(const Session &session) const noexcept;

    void reconnect() noexcept;
    void tend();
    bool destroy_finished();
    bool wants_a_ring();
    void dial() noexcept;
    void announce() noexcept;

    const std::string path_;
    const std::string name_;
    const std::string group_;
    gpubuf_reader_options options_;
    std::list<gpubuf_format> formats_; // each that it has met; only open() adds to it
    uint64_t epochs_ = 0;              // likewise
    std::atomic<const gpubuf_format *> format_;
    std::atomic<const Buffer *> buffer_;
    std::atomic<uint64_t> unreported_drops_ = 0; // of retired sessions, for the next frame

    mutable std::mutex mutex_; // guards the next block, and is taken before a session's
    std::optional<Readiness> readiness_;
    SessionPtr current_;            // being read. It never changes unless the reader reconnects
    SessionPtr upcoming_;           // joined, and read after the current one
    std::list<SessionPtr> retired_; // read to their end, but their frames may still be held
    gpubuf_reader_stats retired_stats_{};
    std::exception_ptr failure_; // to join a ring; the next call that would wait throws it
    bool stopped_ = false;
    std::condition_variable changed_;

    // The thread's.
    SessionPtr newest_; // until its writer hangs up
    Redial redial_;
    Clock::time_point next_dial_;
    std::optional<PollableFlag> attention_; // something that it waits for has changed
    std::optional<PollableFlag> closing_;
    Thread thread_;
};

} // namespace gpubuf::impl
