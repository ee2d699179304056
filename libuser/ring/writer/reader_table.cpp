// SPDX-License-Identifier: MIT
#include "ring/writer/reader_table.hpp"

#include "os/socket.hpp"

namespace gpubuf::impl {

// An earlier reader may have left anything in the block. If the block is not corrupt, this changes
// nothing that another reader looks at.
std::optional<size_t> ReaderTable::prepare_id(Audience audience, uint64_t posted) const noexcept {
    const auto id = static_cast<size_t>(std::countr_one(all_));
    if (id == GPUBUF_MAX_READERS) {
        return std::nullopt;
    }
    control_->mailboxes[id].offer = 0;
    control_->mailboxes[id].cursor = posted;
    control_->mailboxes[id].abandoned_unseen = 0;
    control_->mailboxes[id].delivered = 0;
    control_->waiting &= ~reader_bit(id);
    control_->stopped &= ~reader_bit(id);
    control_->asking &= ~reader_bit(id);
    control_->posted[audience] = posted;
    for (size_t slot = 0; slot < control_.slot_count(); ++slot) {
        control_[slot].released &= ~reader_bit(id);
        Posting &posting = control_[slot].in_order[audience];
        if (posting.sequence() != Posting::none && posting.sequence() >= posted) {
            posting.post(Posting::none, {});
        }
    }
    return id;
}

void ReaderTable::add(size_t id, const ReaderProfile &profile, PrivateFd socket) noexcept {
    all_ |= reader_bit(id);
    latest_ |= profile.mode == GPUBUF_READ_LATEST && profile.group[0] == '\0' ? reader_bit(id) : 0;
    early_ |= profile.audience == Audience::early ? reader_bit(id) : 0;
    profiles_[id] = profile;
    sockets_[id] = std::move(socket);
}

PrivateFd ReaderTable::remove(size_t id) noexcept {
    all_ &= ~reader_bit(id);
    latest_ &= ~reader_bit(id);
    early_ &= ~reader_bit(id);
    return std::move(sockets_[id]);
}

ReaderSet ReaderTable::offer(ReaderSet readers, size_t slot) const noexcept {
    return swap_offers(readers, static_cast<uint32_t>(slot) + 1);
}

ReaderSet ReaderTable::withdraw(ReaderSet readers) const noexcept {
    return swap_offers(readers, 0);
}

ReaderSet ReaderTable::swap_offers(ReaderSet readers, uint32_t offer) const noexcept {
    ReaderSet untaken = 0;
    for_each_reader(readers, [&](size_t id) {
        if (control_->mailboxes[id].offer.exchange(offer) != 0) {
            untaken |= reader_bit(id);
        }
    });
    return untaken;
}

void ReaderTable::wake(ReaderSet readers) const noexcept {
    for_each_reader(readers & all_, [this](size_t id) { send_bytes(sockets_[id].get(), "", 1); });
}

} // namespace gpubuf::impl
