// SPDX-License-Identifier: MIT
// A link's handshake and a sender's messages, some of them corrupt. No corrupt proof admits anyone,
// and no message gives a reader bytes outside its slot.
#include "fuzz.hpp"

#include "network/far_ring.hpp"
#include "network/handshake.hpp"

namespace {

using namespace gpubuf::network;

// Exactly as long as it says, so that a read past its end is seen.
std::vector<std::byte> perhaps_spoiled(Bytes good, fuzz::Choices &choose) {
    std::vector<std::byte> bytes{good.begin(), good.end()};
    if (const size_t kind = choose.below(8); kind == 1 || kind == 2) {
        choose.damage(std::span{bytes}.subspan(bytes.size() % 4)); // after the kind's byte
    } else if (kind == 3) {
        bytes.resize(choose.below(bytes.size() + 300));
    } else if (kind == 4) {
        bytes[choose.below(bytes.size())] = std::byte(choose.below(256));
    }
    bytes.shrink_to_fit();
    return bytes;
}

template <class T> bool starts_with(Bytes bytes, const T &value) {
    return bytes.size() >= sizeof value &&
           std::ranges::equal(bytes.first(sizeof value), bytes_of(value));
}

void shake_hands(fuzz::Choices &choose) {
    const bool is_same_key = !choose.flag();
    Challenger challenger{Key{"sixteen bytes or more"}};
    Prover prover{Key{is_same_key ? "sixteen bytes or more" : "sixteen bytes or less"}};
    for (int round = 0; round < 3; ++round) {
        const Request request = prover.request();
        const auto sent = perhaps_spoiled(bytes_of(request), choose);
        const Answer answer = challenger.answer(sent, false);
        const bool is_admitted = answer.verdict == Answer::admitted;
        REQUIRE(!is_admitted || (is_same_key && starts_with(sent, request)));
        REQUIRE(!is_admitted || challenger.answer(sent, false).verdict != Answer::admitted);
        if (prover.is_admitted(perhaps_spoiled(bytes_of(answer), choose),
                               is_admitted != (choose.below(8) == 1))) {
            REQUIRE(is_admitted);
        }
    }
}

void read_frames(gpubuf::Reader &reader) {
    while (const auto frame = reader.try_next()) {
        REQUIRE(frame->bytes_used() <= frame->format().frame_size);
        REQUIRE(frame->meta().size() <= GPUBUF_MAX_META_SIZE);
        for (uint32_t i = 0; i < frame->format().plane_count; ++i) {
            const gpubuf_plane &plane = gpubuf::Like{*frame}.get()->planes[i];
            REQUIRE(plane.offset + uint64_t{plane.pitch} * plane.height <=
                    frame->format().frame_size);
        }
    }
}

void receive_ring(fuzz::Choices &choose) {
    std::vector<std::byte> room(max_message_size);
    std::vector<std::byte> wire;
    const auto carry = [&](const Message &message) {
        wire = perhaps_spoiled({room.data(), message.encode(room.data())}, choose);
        return Message::decode(wire);
    };
    const gpubuf::Format formats[] = {gpubuf::raw_format(100),
                                      gpubuf::make_format(gpubuf::fourcc("NV12"), 8, 4)};
    const Message first = carry(
        {Describe{formats[choose.below(2)], choose.flag(), static_cast<Flow>(choose.below(3))}});
    const auto *description = std::get_if<Describe>(&first.head);
    const uint64_t size = description != nullptr ? description->format.frame_size : 0;
    if (description == nullptr || (size > 1 << 20 && size <= max_frame_size)) {
        return; // allowed, but slow
    }
    const gpubuf::Error failure{GPUBUF_ERROR_SYSTEM, "the lens fell off"};
    Totals totals;
    FarRing far{*description, 2 + static_cast<uint32_t>(choose.below(4)), totals};
    gpubuf::Reader reader = far.ring().reader({.early = choose.flag(), .keep_damaged = true});
    for (uint64_t slot = 0; !choose.done(); read_frames(reader)) {
        while (const auto credit = far.grant()) {
            REQUIRE(credit->address + size <= far.ring().buffer().size());
            slot = credit->slot;
        }
        const Message choices[] = {{Publish{slot, 1, size, 0, 0, 0, 0, {}}, bytes_of(slot)},
                                   {Begin{slot, 1}},
                                   {Progress{slot, size / 2}},
                                   {Abandon{slot}},
                                   ending(failure)};
        const Message message = carry(choices[choose.below(std::size(choices))]);
        if (const auto *publish = std::get_if<Publish>(&message.head)) {
            far.publish(*publish, message.tail);
        } else if (const auto *begin = std::get_if<Begin>(&message.head)) {
            far.begin(*begin);
        } else if (const auto *progress = std::get_if<Progress>(&message.head)) {
            far.advance(*progress);
        } else if (const auto *abandon = std::get_if<Abandon>(&message.head)) {
            far.abandon(*abandon);
        } else if (const auto *end = std::get_if<End>(&message.head)) {
            far.ring().end(error_in(*end, message.text()));
        }
    }
}

} // namespace

FUZZER(follow_link) {
    fuzz::Choices choose{bytes};
    try {
        choose.below(4) == 1 ? shake_hands(choose) : receive_ring(choose);
    } catch (const std::runtime_error &error) {
        REQUIRE(fuzz::is_printable(error.what()));
    }
}
