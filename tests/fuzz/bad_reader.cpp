// SPDX-License-Identifier: MIT
// Readers send a writer any messages and fds, in any order. Each must get the protocol's answer, a
// sound reader beside them must get every frame, and they must leave nothing behind.
#include "ring.hpp"

#include <sys/eventfd.h>

namespace {

using namespace fuzz;
using gpubuf::impl::Audience;
using gpubuf::impl::Hello;
using gpubuf::impl::Join;
using gpubuf::impl::Offer;
using gpubuf::impl::Reply;
using gpubuf::impl::Verdict;

constexpr size_t slot_count = 3;

class Peer {
public:
    /// Sends something like what is due, or what is due at the other step.
    void speak(Choices &choices, const gpubuf::Ring &ring) {
        const bool says_hello = (stage_ == connected) != (choices.below(8) == 7);
        Message message =
            says_hello ? Message::like(Hello{}, choices)
                       : Message::like(Join{choices.flag(), Audience{choices.flag()}}, choices);
        for (size_t count = choices.below(Message::max_fds + 1); count != 0; --count) {
            message.fds.emplace_back(eventfd(0, 0));
        }
        message.send(socket_);
        if (stage_ == connected) {
            if (message.bytes == bytes_of(gpubuf::impl::Query{})) {
                stage_ = past_talking;
            } else {
                hear_offer(message.bytes == bytes_of(Hello{}));
            }
        } else if (stage_ == offered) {
            const auto join = read_as<Join>(message.bytes);
            hear_reply(message.bytes.size() == sizeof join && join.mode <= GPUBUF_READ_LATEST &&
                           join.audience <= Audience::early,
                       join.audience, ring);
        }
    }

    /// Leaves a question that the writer cannot answer, or an answer unread.
    void mumble(Choices &choices) {
        if (choices.flag()) {
            shutdown(socket_.get(), static_cast<int>(choices.below(3)));
        }
        Message{stage_ == connected ? bytes_of(Hello{}) : bytes_of(Join{})}.send(socket_);
        stage_ = past_talking;
    }

private:
    void hear_offer(bool asked_well) {
        const Message answer = Message::receive(socket_);
        const auto offer = read_as<Offer>(answer.bytes);
        REQUIRE(bytes_of(offer.verdict.writer) == bytes_of(Hello{}));
        if (asked_well) {
            REQUIRE(answer.bytes.size() == sizeof(Offer));
            REQUIRE(answer.fds.size() == 3);
            REQUIRE(offer.verdict.code == Verdict::accepted && offer.slot_count == slot_count);
        } else {
            REQUIRE(offer.verdict.code == Verdict::wrong_version && answer.fds.empty());
            REQUIRE(Message::receive(socket_).bytes.empty());
        }
        stage_ = asked_well ? offered : past_talking;
    }

    void hear_reply(bool asked_well, Audience audience, const gpubuf::Ring &ring) {
        const Message answer = Message::receive(socket_);
        REQUIRE(answer.fds.empty() && answer.bytes.size() == (asked_well ? sizeof(Reply) : 0));
        const auto reply = read_as<Reply>(answer.bytes);
        if (asked_well && reply.verdict.code == Verdict::accepted) {
            // The sound reader has the first ID.
            REQUIRE(reply.admission.reader_id > 0 &&
                    reply.admission.reader_id < GPUBUF_MAX_READERS);
            // Early readers count only the frames that were posted while the ring had such a
            // reader.
            REQUIRE(audience == Audience::early
                        ? reply.admission.first_sequence <= ring.stats().published
                        : reply.admission.first_sequence == ring.stats().published);
        } else if (asked_well) {
            REQUIRE(reply.verdict.code == Verdict::full ||
                    reply.verdict.code == Verdict::unlike_group);
        }
        stage_ = past_talking;
    }

    enum { connected, offered, past_talking } stage_ = connected;
    Fd socket_ = open_socket(connect);
};

void fill_with_readers(const gpubuf::Ring &ring, std::vector<gpubuf::Reader> &crowd) {
    try {
        for (;;) {
            crowd.push_back(ring.reader());
        }
    } catch (const gpubuf::Error &error) {
        REQUIRE(error.code() == GPUBUF_ERROR_LIMIT && crowd.size() < GPUBUF_MAX_READERS);
    }
}

void pester(gpubuf::Ring &ring, Choices choices) {
    gpubuf::Reader sound = ring.reader();
    std::vector<gpubuf::Reader> crowd;
    std::array<std::optional<Peer>, 4> peers;
    while (!choices.done()) {
        const size_t step = choices.below(64);
        std::optional<Peer> &peer = peers[choices.below(peers.size())];
        if (!peer) {
            peer.emplace();
        }
        if (step < 32) {
            peer->speak(choices, ring);
        } else if (step < 40) {
            peer->mumble(choices);
        } else if (step < 48) {
            peer.reset();
        } else if (step == 63) {
            fill_with_readers(ring, crowd);
        } else if (auto slot = ring.try_acquire()) {
            publish(ring, std::move(*slot));
            expect(sound, ring.stats().published - 1);
        }
    }
}

} // namespace

FUZZER(serve_bad_readers) {
    const int fds_before = open_fds();
    {
        gpubuf::Ring ring = shared_ring(slot_count);
        const int fds_of_the_ring = open_fds();
        pester(ring, Choices{bytes});

        // The writer answers in order, so after this one it has accepted all the others.
        Choices harmless{""};
        Peer{}.speak(harmless, ring);
        await([&] { return open_fds() == fds_of_the_ring; });
        check_recovery(ring);
    }
    REQUIRE(open_fds() == fds_before);
}
