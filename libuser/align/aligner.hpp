// SPDX-License-Identifier: MIT
// Matching the frames of several readers by timestamp.
#pragma once

#include "ring/reader/reader.hpp"

namespace gpubuf::impl {

/// The owner must not use or destroy this in a forked child.
class Aligner {
public:
    Aligner(std::span<Reader *const> readers, int64_t tolerance_ns);
    Aligner(const Aligner &) = delete;
    Aligner &operator=(const Aligner &) = delete;
    ~Aligner();

    [[nodiscard]] size_t size() const noexcept { return lanes_.size(); }

    /// Stores one frame for each reader, or returns false after the timeout.
    bool next(int64_t timeout_ns, std::span<gpubuf_frame *const> frames);
    [[nodiscard]] const char *cause_of_timeout() const noexcept;
    [[nodiscard]] uint64_t unmatched(size_t index) const;

private:
    struct Lane {
        Reader *reader;
        int fd;
        std::vector<gpubuf_frame> waiting{}; // oldest first
        std::exception_ptr end{};            // thrown once those are used up
        uint64_t unmatched = 0;
        gpubuf_frame unreported{}; // unmatched frames, and the losses that they had counted
        std::optional<std::pair<uint64_t, int64_t>> last{}; // epoch and timestamp
    };

    enum class Step { matched, progress, stuck };

    bool take(Lane &lane);
    static void discard_oldest(Lane &lane) noexcept;
    void discard_all() noexcept;
    bool discard_outrun() noexcept;
    bool make_room();
    Step step();

    const uint64_t tolerance_ns_;
    mutable std::mutex mutex_; // guards the lanes, and is not held while waiting
    std::vector<Lane> lanes_;
};

} // namespace gpubuf::impl
