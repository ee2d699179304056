// SPDX-License-Identifier: MIT
// The readers that have joined a ring, as its writer knows them.
#pragma once

#include "base/private_fd.hpp"
#include "ring/shared/protocol.hpp"

#include <optional>

namespace gpubuf::impl {

struct ReaderProfile : Join {
    pid_t pid;
};

/// Guarded by the writer's lock.
class ReaderTable {
public:
    explicit ReaderTable(const Control &control) noexcept : control_{control} {}

    [[nodiscard]] ReaderSet all() const noexcept { return all_; }
    [[nodiscard]] ReaderSet latest() const noexcept { return latest_; }
    [[nodiscard]] const ReaderProfile &operator[](size_t id) const noexcept {
        return profiles_[id];
    }

    [[nodiscard]] ReaderSet of(Audience audience) const noexcept {
        return audience == Audience::early ? early_ : all_ & ~early_;
    }

    /// Those that have not stopped.
    [[nodiscard]] ReaderSet listening() const noexcept { return all_ & ~control_->stopped; }

    /// Finds an unused ID, and resets all the shared state that a reader with that ID reads.
    /// `posted` is the number of the audience's next frame.
    [[nodiscard]] std::optional<size_t> prepare_id(Audience audience,
                                                   uint64_t posted) const noexcept;

    void add(size_t id, const ReaderProfile &profile, PrivateFd socket) noexcept;

    /// Returns the reader's socket.
    PrivateFd remove(size_t id) noexcept;

    /// Puts a slot in the mailboxes of these latest-frame readers. Returns those that had not taken
    /// the previous one, and now never will.
    [[nodiscard]] ReaderSet offer(ReaderSet readers, size_t slot) const noexcept;

    /// Empties their mailboxes, and returns the same.
    [[nodiscard]] ReaderSet withdraw(ReaderSet readers) const noexcept;

    /// Makes these readers' sockets readable.
    void wake(ReaderSet readers) const noexcept;

private:
    [[nodiscard]] ReaderSet swap_offers(ReaderSet readers, uint32_t offer) const noexcept;

    const Control &control_;
    ReaderSet all_ = 0;
    ReaderSet latest_ = 0;
    ReaderSet early_ = 0;
    std::array<PrivateFd, GPUBUF_MAX_READERS> sockets_;
    std::array<ReaderProfile, GPUBUF_MAX_READERS> profiles_{};
};

} // namespace gpubuf::impl
