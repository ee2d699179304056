// SPDX-License-Identifier: MIT
#include "ring/reader/reader.hpp"

#include "base/error.hpp"

#include <cstring>
#include <filesystem>

namespace gpubuf::impl {
namespace {

// The process may change its folder before it reconnects.
std::string anchored(const std::string &path) {
    std::error_code ignored;
    const std::string absolute = std::filesystem::absolute(path, ignored);
    return !absolute.empty() && absolute.size() < sizeof(sockaddr_un::sun_path) ? absolute : path;
}

void add_counts(gpubuf_reader_stats &total, const gpubuf_reader_stats &more) noexcept {
    total.published += more.published;
    total.delivered += more.delivered;
    total.dropped += more.dropped;
    total.damaged += more.damaged;
    total.pending += more.pending;
    total.lost_at_source += more.lost_at_source;
    total.lost_to_stall += more.lost_to_stall;
}

} // namespace

Reader::Reader(Subscription subscription, const gpubuf_reader_options &options,
               const std::string &path)
    : path_{(options.flags & reconnect_flags) != 0 ? anchored(path) : ""},
      name_(or_empty(options.name)), group_(or_empty(options.group)), options_{options} {
    options_.name = name_.c_str();
    options_.group = is_member(options) ? group_.c_str() : nullptr;
    current_ = open(std::move(subscription));
    format_ = &current_->format();
    buffer_ = current_->memory().buffer.get();
    if (reconnects()) {
        newest_ = current_;
        attention_.emplace();
        closing_.emplace();
        thread_ = Thread{"gpubuf-rejoin", [this] { reconnect(); }};
    }
}

Reader::~Reader() {
    if (thread_) {
        closing_->raise();
        stop(); // the thread may be waiting for kernels, and those for rows
        thread_.join();
    }
}

Reader::SessionPtr Reader::open(Subscription subscription) {
    const gpubuf_format &format = subscription.memory->format;
    auto known = std::ranges::find_if(formats_, [&format](const gpubuf_format &other) {
        return std::memcmp(&other, &format, sizeof format) == 0;
    });
    if (known == formats_.end()) {
        known = formats_.insert(known, format);
    }
    return std::make_shared<Session>(std::move(subscription), options_, epochs_++, *known);
}

Reader::SessionPtr Reader::find(const gpubuf_frame &frame) const {
    const auto lock = lock_spinning(mutex_);
    if (current_ && current_->epoch() == frame.epoch) {
        return current_;
    }
    if (const auto old = std::ranges::find(retired_, frame.epoch, &Session::epoch);
        old != retired_.end()) {
        return *old;
    }
    fail(GPUBUF_ERROR_INVALID, "this reader does not hold frame ", frame.sequence);
}

bool Reader::next(int64_t timeout_ns, gpubuf_frame &frame) {
    if (reconnects()) {
        return next_across_rings(timeout_ns, frame);
    }
    const Session::Took took = current_->next(timeout_ns, frame);
    if (took == Session::Took::end) {
        current_->fail_over();
    }
    return took == Session::Took::frame;
}

const char *Reader::cause_of_timeout() const noexcept {
    const auto lock = lock_spinning(mutex_);
    return !current_ ? ": the writer has gone, and no new one has answered"
           : current_->gets_only_damaged()
               ? ": the newest frames were damaged; to get those, set keep_damaged"
           : current_->holds().is_gpu_behind()
               ? ": this reader's streams have not finished with its earlier frames"
               : "";
}

bool Reader::next_across_rings(int64_t timeout_ns, gpubuf_frame &frame) {
    const Deadline deadline{timeout_ns};
    while (const SessionPtr session = wait_for_session(deadline)) {
        switch (session->next(deadline.remaining_ns(), frame)) {
        case Session::Took::frame:
            frame.dropped += unreported_drops_.exchange(0);
            return true;
        case Session::Took::nothing:
            return false;
        case Session::Took::end:
            move_on_from(session);
        }
    }
    return false;
}

// Null after the timeout.
Reader::SessionPtr Reader::wait_for_session(const Deadline &deadline) {
    auto lock = lock_spinning(mutex_);
    if (current_) {
        return current_;
    }

    const NoCancel no_cancel;
    const auto has_news = [this] { return current_ || upcoming_ || failure_ || stopped_; };
    if (const int64_t left = deadline.remaining_ns(); left == GPUBUF_FOREVER) {
        changed_.wait(lock, has_news);
    } else {
        changed_.wait_for(lock, std::chrono::nanoseconds{left}, has_news);
    }
    if (stopped_) {
        fail(GPUBUF_END, "the reader has been stopped");
    }
    if (!current_ && upcoming_) {
        watch(*upcoming_);
        current_ = std::move(upcoming_);
        format_ = &current_->format();
        buffer_ = current_->memory().buffer.get();
        attention_->raise();
    } else if (!current_) {
        if (readiness_) {
            readiness_->flag.lower();
        }
        if (failure_) {
            attention_->raise();
            std::rethrow_exception(std::exchange(failure_, nullptr));
        }
    }
    return current_;
}

bool Reader::ends_the_reader(const Session &session) const noexcept {
    return session.ended_normally() && (options_.flags & GPUBUF_READER_RECONNECT_AFTER_END) == 0;
}

// Throws if the session's end is the reader's too.
void Reader::move_on_from(const SessionPtr &session) {
    const std::lock_guard lock{mutex_};
    if (stopped_) {
        fail(GPUBUF_END, "the reader has been stopped");
    }
    if (ends_the_reader(*session)) {
        session->fail_over();
    }
    if (session != current_) {
        return; // another thread was first
    }
    retire(session);
    current_ = nullptr;
    buffer_ = nullptr;
    if (readiness_) {
        session->signal_through(nullptr);
        readiness_->unwatch(session->link()->socket.get());
    }
}

// With the lock held, as for the next one.
void Reader::retire(SessionPtr session) {
    const Session &retired = *retired_.emplace_back(std::move(session));
    gpubuf_reader_stats last = retired.stats();
    last.dropped += std::exchange(last.pending, 0); // only if its control block is corrupt
    add_counts(retired_stats_, last);
    unreported_drops_ += retired.unreported_drops();
    attention_->raise();
}

void Reader::watch(Session &session) {
    if (readiness_) {
        readiness_->watch(session.link()->socket.get());
        session.signal_through(&readiness_->flag);
    }
}

void Reader::release(const gpubuf_frame &frame, bool may_block) {
    if (!reconnects()) {
        current_->holds().release(frame, may_block);
        return;
    }
    // Even a release that throws can be the last one that a retired session waits for.
    const auto tell_thread = [this](Session *session) {
        const auto lock = lock_spinning(mutex_);
        if (session != current_.get()) {
            attention_->raise();
        }
    };
    const SessionPtr session = find(frame);
    const std::unique_ptr<Session, decltype(tell_thread)> afterwards{session.get(), tell_thread};
    session->holds().release(frame, may_block);
}

void Reader::stop() noexcept {
    const std::lock_guard lock{mutex_};
    stopped_ = true;
    for (const SessionPtr &session : {current_, upcoming_}) {
        if (session) {
            session->stop();
        }
    }
    announce();
}

bool Reader::stopped() const noexcept {
    const std::lock_guard lock{mutex_};
    return stopped_;
}

// With the lock held. While there is a current session, that sees to the fd.
void Reader::announce() noexcept {
    if (readiness_ && !current_) {
        readiness_->flag.raise();
    }
    changed_.notify_all();
}

int Reader::fd() {
    const std::lock_guard lock{mutex_};
    if (!readiness_) {
        readiness_.emplace();
        try {
            if (current_) {
                watch(*current_);
            } else if (upcoming_ || failure_ || stopped_) {
                announce();
            }
        } catch (const Error &) {
            readiness_.reset();
            throw;
        }
    }
    return readiness_->fd();
}

gpubuf_reader_stats Reader::stats() const noexcept {
    const std::lock_guard lock{mutex_};
    gpubuf_reader_stats total = retired_stats_;
    for (const Session *session : {current_.get(), upcoming_.get()}) {
        if (session != nullptr) {
            const gpubuf_reader_stats stats = session->stats();
            add_counts(total, stats);
            total.held += stats.held;
        }
    }
    for (const SessionPtr &session : retired_) {
        total.held += session->holds().count();
    }
    total.slot_count = current_ ? current_->stats().slot_count : 0;
    return total;
}

// If the lock is held, the thread that had it at the fork may have been changing the sessions.
void Reader::release_in_child() noexcept {
    if (reconnects() && !mutex_.try_lock()) {
        return;
    }
    for (Session *session : {current_.get(), upcoming_.get()}) {
        if (session != nullptr) {
            session->release_in_child();
        }
    }
    for (const SessionPtr &session : retired_) {
        session->release_in_child();
    }
}

} // namespace gpubuf::impl
