// SPDX-License-Identifier: MIT
// Matching the frames of several rings by timestamp. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/reader.hpp>

#include <functional>
#include <vector>

namespace gpubuf {

/// See gpubuf_aligner_create. Must not outlive its readers.
class Aligner {
public:
    Aligner(const std::vector<std::reference_wrapper<Reader>> &readers, Duration tolerance) {
        for (const Reader &reader : readers) {
            readers_.push_back(reader.handle());
        }
        handle_.reset(detail::get<gpubuf_aligner *>(gpubuf_aligner_create, readers_.data(),
                                                    readers_.size(), tolerance.count()));
    }

    /// Blocks until it has one frame from each reader, in their order. Returns nothing only when a
    /// reader's stream has ended.
    [[nodiscard]] std::optional<std::vector<Frame>> next() { return take(GPUBUF_FOREVER); }

    /// Also returns nothing after the timeout. Call ended() to tell the two cases apart.
    [[nodiscard]] std::optional<std::vector<Frame>> try_next(Duration timeout = {}) {
        return take(detail::timeout_ns(timeout));
    }

    [[nodiscard]] bool ended() const noexcept { return __atomic_load_n(&ended_, __ATOMIC_RELAXED); }

    /// The frames of the reader at `index` that were released with no match.
    [[nodiscard]] uint64_t unmatched(size_t index) const {
        return detail::get<uint64_t>(gpubuf_aligner_get_unmatched, handle(), index);
    }

    [[nodiscard]] gpubuf_aligner *handle() const noexcept { return handle_.get(); }

private:
    std::optional<std::vector<Frame>> take(int64_t timeout_ns) {
        std::vector<Frame> frames;
        frames.reserve(readers_.size());
        std::vector<gpubuf_frame *> targets(readers_.size());
        for (gpubuf_frame *&target : targets) {
            target = &frames.emplace_back(Frame::Key{}).frame_;
        }
        if (!detail::took(gpubuf_aligner_next(handle(), timeout_ns, targets.data()), ended_)) {
            return std::nullopt;
        }
        for (size_t i = 0; i < frames.size(); ++i) {
            frames[i].reader_ = readers_[i];
        }
        return frames;
    }

    std::vector<gpubuf_reader *> readers_;
    detail::Handle<gpubuf_aligner, gpubuf_aligner_destroy> handle_;
    bool ended_ = false; // accessed atomically; a std::atomic would not move
};

} // namespace gpubuf
