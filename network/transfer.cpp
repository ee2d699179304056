// SPDX-License-Identifier: MIT
#include "network/transfer.hpp"

namespace gpubuf::network {
namespace {

constexpr size_t most_backlog = 8;

} // namespace

Transfer::Transfer(Frame frame, std::span<std::byte> staging, Untold &untold, Totals &totals)
    : frame_{std::move(frame)}, staging_{staging}, untold_{untold}, totals_{totals} {}

Transfer::~Transfer() {
    if (!is_told_) {
        untold_.at_source += static_cast<int64_t>(frame_.lost_at_source());
        untold_.to_stall +=
            frame_.lost_to_stall() + frame_.dropped() + (state_ != State::cut ? 1 : 0);
    }
}

void Transfer::look() {
    if (state_ != State::arriving) {
        return;
    }
    const size_t arrived = frame_.arrived(); // first: after a publish it covers damaged rows too
    try {
        state_ = frame_.try_wait() ? State::published : State::arriving;
    } catch (const Error &error) {
        if (error.code() != GPUBUF_ERROR_INCOMPLETE) {
            throw;
        }
        state_ = State::cut;
        return;
    }
    const bool is_published = state_ == State::published;
    const size_t before = final_.size();
    const size_t size = std::max(before, is_published ? frame_.bytes_used() : arrived);
    good_ = is_published && frame_.damaged() ? good_ : size;
    if (staging_.empty()) {
        final_ = {frame_.bytes().data(), size};
    } else if (final_ = staging_.first(size); before == 0 && is_published) {
        frame_.download(staging_.first(size)); // a frame in device memory always arrives whole
    } else {
        std::copy_n(frame_.bytes().data() + before, size - before, staging_.data() + before);
    }
    if (is_published) {
        meta_.assign(frame_.meta().begin(), frame_.meta().end());
        const gpubuf_frame &described = *Like{frame_}.get();
        for (size_t i = 0; i < frame_.format().plane_count; ++i) {
            plane_shifts_.at(i) = static_cast<uint32_t>(described.planes[i].offset -
                                                        frame_.format().planes[i].offset);
        }
        if (!staging_.empty()) {
            frame_.release();
        }
    }
}

void Transfer::write_bands(Link &link, const Credit &credit) {
    while (written_ < final_.size() && link.backlog() < most_backlog) {
        const Bytes band =
            final_.subspan(written_, std::min(Link::largest_write, final_.size() - written_));
        link.write(band, {credit.key, credit.address + written_});
        written_ += band.size();
        if (state_ == State::published && written_ == final_.size()) {
            return; // Publish says so
        }
        const size_t progress = std::min(written_, good_);
        if (has_begun_ && link.writes_directly()) {
            link.write_word(static_cast<uint32_t>(progress), {credit.key, credit.word_address});
        } else {
            link.send({Progress{credit.slot, progress}});
        }
    }
}

void Transfer::publish(Uplink &uplink, const Credit &credit) {
    const int64_t at_source = untold_.at_source + static_cast<int64_t>(frame_.lost_at_source());
    const Publish message{.slot = credit.slot,
                          .timestamp_ns = frame_.timestamp_ns(),
                          .bytes_used = final_.size(),
                          .lost_at_source = static_cast<uint64_t>(std::max<int64_t>(at_source, 0)),
                          .lost_to_stall =
                              untold_.to_stall + frame_.lost_to_stall() + frame_.dropped(),
                          .is_damaged = frame_.damaged(),
                          .is_bottom_field = frame_.bottom_field(),
                          .plane_shifts = plane_shifts_};
    uplink.link().send({message, meta_});
    uplink.unconfirmed.push_back(message);
    untold_ = {.at_source = std::min<int64_t>(at_source, 0)};
    is_told_ = true;
}

void Transfer::run(Uplink &uplink) {
    Link &link = uplink.link();
    const Credit credit = uplink.credits.front();
    look();

    // A whole frame begins early too, unless its first rows would mislead an early reader.
    const bool is_plain = !frame_.damaged() && plane_shifts_ == decltype(plane_shifts_){};
    has_begun_ = credit.word_address != 0 &&
                 (state_ == State::arriving ||
                  (state_ == State::published && is_plain && final_.size() > Link::largest_write));
    if (has_begun_) {
        link.send({Begin{credit.slot, frame_.timestamp_ns()}});
    }
    for (auto moved_at = Clock::now(); state_ != State::cut; look()) {
        const size_t before = written_;
        write_bands(link, credit);
        if (state_ == State::published && written_ == final_.size()) {
            break;
        }
        uplink.poll();
        moved_at = written_ != before ? Clock::now() : moved_at;
        if (written_ == final_.size() || link.backlog() >= most_backlog) {
            // A writer does not wake anyone for a band, so this looks more often the more recent
            // the last one is.
            link.wait(state_ == State::published
                          ? 100ms
                          : std::clamp<Clock::duration>((Clock::now() - moved_at) / 8, 20us, 1ms));
        }
    }

    if (state_ == State::published) {
        publish(uplink, credit);
    } else if (has_begun_) {
        link.send({Abandon{credit.slot}});
        --untold_.at_source;
        ++totals_.lost;
    }
    if (state_ == State::published || has_begun_) {
        uplink.credits.pop_front();
    }
    if (state_ == State::cut && !staging_.empty()) {
        frame_.release();
    }
    uplink.wait_until([&] { return !link.is_writing() && link.backlog() < most_backlog; });
}

} // namespace gpubuf::network
