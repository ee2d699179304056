// SPDX-License-Identifier: MIT
// What the tests of rings share.
#pragma once

#include <csignal>
#include <filesystem>
#include <thread>

#include <poll.h>
#include <sys/wait.h>

#include "machine.hpp"

namespace test {

inline constexpr size_t small_frame = 256;

inline gpubuf::Ring make_ring(size_t slots = 4, const gpubuf::MemoryOptions &options = {}) {
    return {gpubuf::raw_format(small_frame), slots, options};
}

inline gpubuf::Ring make_skipping_ring(size_t slots, std::chrono::nanoseconds stall_timeout) {
    return {gpubuf::raw_format(small_frame), slots, {}, {.stall_timeout = stall_timeout}};
}

/// Publishes frames whose contents follow from their sequence numbers.
inline void publish(gpubuf::Ring &ring, size_t count = 1,
                    const gpubuf::PublishOptions &options = {}) {
    for (uint64_t sequence = ring.stats().published; count-- != 0; ++sequence) {
        gpubuf::RingSlot slot = ring.acquire();
        fill(slot.host(), sequence);
        slot.publish(options);
    }
}

inline bool is_whole(const gpubuf::Frame &frame) {
    const auto bytes = frame.bytes();
    return is_filled({const_cast<std::byte *>(bytes.data()), bytes.size()}, frame.sequence());
}

/// Takes the next frame, which must be this one and whole.
inline gpubuf::Frame expect(gpubuf::Reader &reader, uint64_t sequence) {
    gpubuf::Frame frame = reader.try_next(std::chrono::seconds{30}).value();
    assert_int_equal(frame.sequence(), sequence);
    assert_true(is_whole(frame));
    return frame;
}

inline bool is_readable(int fd, int milliseconds = 0) {
    pollfd wanted{fd, POLLIN, 0};
    return poll(&wanted, 1, milliseconds) == 1;
}

inline size_t entries_in(const char *folder) {
    const std::filesystem::directory_iterator entries{folder};
    return static_cast<size_t>(std::distance(begin(entries), end(entries)));
}

/// A path for a socket, in a fresh folder that any user may enter.
class SocketPath : public std::string {
public:
    SocketPath() : std::string{std::filesystem::temp_directory_path() / "gpubuf-XXXXXX"} {
        assert_non_null(mkdtemp(data()));
        std::filesystem::permissions(c_str(), std::filesystem::perms::all);
        append("/ring");
    }

    SocketPath(const SocketPath &) = delete;
    ~SocketPath() { std::filesystem::remove_all(std::filesystem::path{c_str()}.parent_path()); }
};

/// A forked child that runs beside the test.
class Child {
public:
    explicit Child(const std::function<void()> &body) : pid_{fork()} {
        assert_true(pid_ >= 0);
        if (pid_ == 0) {
            [&body]() noexcept { body(); }();
            _exit(0);
        }
    }

    [[nodiscard]] pid_t pid() const { return pid_; }
    void assert_succeeds() const { assert_int_equal(wait(), 0); }
    void assert_is_killed() const { assert_int_equal(wait(), SIGKILL); }

    /// Returns once it has stopped.
    void pause() const {
        ::kill(pid_, SIGSTOP);
        assert_true(WIFSTOPPED(wait(WUNTRACED)));
    }

    void resume() const { ::kill(pid_, SIGCONT); }

    /// Asserts that nothing else had ended it.
    void kill() const {
        ::kill(pid_, SIGKILL);
        assert_is_killed();
    }

private:
    [[nodiscard]] int wait(int options = 0) const {
        int status = 0;
        assert_int_equal(waitpid(pid_, &status, options), pid_);
        return status;
    }

    pid_t pid_;
};

/// A number that forked children share.
class SharedCount {
public:
    std::atomic<uint64_t> &operator*() const {
        return *reinterpret_cast<std::atomic<uint64_t> *>(memory_);
    }

    void wait_for(uint64_t value) const {
        assert_true(eventually([&] { return **this >= value; }, 60));
    }

private:
    void *memory_ = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
};

inline void wait_for_readers(const gpubuf::RingView &ring, uint32_t count) {
    assert_true(eventually([&] { return ring.stats().readers == count; }, 60));
}

} // namespace test
