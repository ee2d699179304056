// SPDX-License-Identifier: MIT
// A whole write-share-read cycle in steps, and what a process has open.
#pragma once

#include <optional>

#include "costs.hpp"
#include "frames.hpp"

namespace test {

inline bool maps_any_buffer() {
    const std::string maps = read_file("/proc/self/maps");
    return maps.find("gpubuf (deleted)") != maps.npos || maps.find("memfd:gpubuf") != maps.npos ||
           maps.find("/dev/gpubuf") != maps.npos || maps.find("/dmabuf") != maps.npos;
}

/// The fds and threads that the process has now.
class Resources {
public:
    void assert_unchanged() const {
        assert_int_equal(entries_in("/proc/self/fd"), fds_);
        assert_true(eventually([this] { return entries_in("/proc/self/task") == threads_; }));
        assert_false(maps_any_buffer());
    }

private:
    size_t fds_ = entries_in("/proc/self/fd");
    size_t threads_ = entries_in("/proc/self/task");
};

class Cycle {
public:
    static constexpr size_t step_count = 10;

    explicit Cycle(std::string path, size_t frame_size = 3 * MiB)
        : path_{std::move(path)}, frame_size_{frame_size} {}

    /// Runs the steps from the last one run, up to `end`.
    void run_to(size_t end = step_count) {
        while (next_ < end) {
            step(next_++);
        }
    }

private:
    void step(size_t number) {
        switch (number) {
        case 0:
            return (void)pool_.emplace(KiB, 2);
        case 1:
            return (void)ring_.emplace(gpubuf::raw_format(frame_size_), 3);
        case 2:
            return ring_->share(path_, std::to_string(getegid()));
        case 3:
            return (void)here_.emplace(ring_->reader());
        case 4:
            return (void)there_.emplace(path_);
        case 5:
            return (void)here_->fd(), (void)there_->fd();
        case 6:
            return pass_frames(0);
        case 7: // the writer must notice that a reader has gone
            there_.reset();
            return wait_for_readers(*ring_, 1);
        case 8:
            return pass_frames(4);
        default:
            ring_->end();
            ring_.reset();
            assert_false(here_->next().has_value());
        }
    }

    void pass_frames(uint64_t first) {
        for (uint64_t sequence = first; sequence < first + 4; ++sequence) {
            (void)pool_->acquire();
            publish(*ring_);
            expect(*here_, sequence);
            if (there_) {
                expect(*there_, sequence);
            }
        }
    }

    std::string path_;
    size_t frame_size_;
    size_t next_ = 0;
    std::optional<gpubuf::Pool> pool_;
    std::optional<gpubuf::Ring> ring_;
    std::optional<gpubuf::Reader> here_, there_;
};

} // namespace test
