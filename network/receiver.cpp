// SPDX-License-Identifier: MIT
// gpubuf receive: one sender at a time, and a new ring for each.
#include "network/clock_offset.hpp"
#include "network/far_ring.hpp"
#include "network/link.hpp"
#include "network/listener.hpp"

namespace gpubuf::network {
namespace {

constexpr auto between_pings = 250ms;
constexpr auto between_looks = 500us; // a ring has no fd that tells of a free slot

class Reception {
public:
    Reception(Caller caller, const ReceiveOptions &options, const Host &host, Totals &totals)
        : caller_{std::move(caller)}, options_{options}, host_{host}, totals_{totals} {}

    /// Returns whether the ring ended normally.
    bool run() {
        try {
            link_.emplace(std::move(caller_.info), host_.stop_fd).accept(bytes_of(caller_.answer));
            ++totals_.connections;
            host_.note("connected to " + caller_.address.host);
            for (;;) {
                step(*link_);
            }
        } catch (const LinkLost &error) {
            if (!status_) {
                end({GPUBUF_ERROR_NO_WRITER,
                     concat("the link from ", caller_.address.host, " was lost: ", error.what())});
            }
        } catch (const Stopped &) {
            if (far_) {
                far_->ring().end({GPUBUF_ERROR_NO_WRITER, "gpubuf receive was stopped"});
            }
            throw;
        }
        if (own_failure_) {
            std::rethrow_exception(own_failure_);
        }
        return status_ == GPUBUF_OK;
    }

private:
    // After the end it goes on until the sender hangs up, so that the last message is not lost.
    void step(Link &link) {
        while (const auto message = link.receive()) {
            try {
                if (!status_) {
                    std::visit([&](const auto &head) { handle(link, head, *message); },
                               message->head);
                }
            } catch (const Error &error) {
                end({error.code(), concat("refused the sender's ring: ", error.what())});
                link.send(ending(error));
            }
            serve(link);
        }
        serve(link);
        const bool is_short = far_ && !status_ && far_->awaits_readers();
        link.wait(is_short ? Clock::duration{between_looks} : between_pings);
    }

    void serve(Link &link) {
        if (status_) {
            return;
        }
        if (Clock::now() >= next_ping_) {
            next_ping_ = Clock::now() + between_pings;
            link.send({Ping{now_ns(), far_ ? far_->published() : 0}});
        }
        while (auto credit = far_ && has_clock() ? far_->grant() : std::nullopt) {
            credit->key = buffer_.key;
            credit->address += buffer_.address;
            credit->word_address += credit->word_address != 0 ? buffer_.address : 0;
            link.send({*credit});
        }
    }

    void end(const Error &error) {
        status_ = error.code();
        host_.note(error.what());
        if (far_) {
            far_->ring().end(error);
        }
    }

    [[nodiscard]] bool has_clock() const noexcept {
        return !options_.local_clock || offset_.is_known();
    }

    template <class T> [[nodiscard]] T on_our_clock(T head) const noexcept {
        head.timestamp_ns =
            options_.local_clock ? offset_.to_local(head.timestamp_ns) : head.timestamp_ns;
        return head;
    }

    FarRing &far() { return far_ ? *far_ : throw LinkLost{"the sender did not describe its ring"}; }

    void handle(Link &link, const Describe &head, const Message & /*message*/) {
        if (far_) {
            throw LinkLost{"the sender described a second ring"};
        }
        Ring &ring = far_.emplace(head, options_.slots, totals_).ring();
        try {
            buffer_ = link.expose(ring.buffer().host());
            ring.share(options_.ring);
        } catch (const Error &) {
            own_failure_ = std::current_exception();
            throw;
        }
        host_.note(concat("sharing ", to_string(ring.format()), " at ", quote(options_.ring)));
    }

    void handle(Link & /*link*/, const Begin &head, const Message & /*message*/) {
        far().begin(on_our_clock(head));
    }

    void handle(Link & /*link*/, const Progress &head, const Message & /*message*/) {
        far().advance(head);
    }

    void handle(Link & /*link*/, const Publish &head, const Message &message) {
        far().publish(on_our_clock(head), message.tail);
    }

    void handle(Link & /*link*/, const Abandon &head, const Message & /*message*/) {
        far().abandon(head);
    }

    void handle(Link &link, const End &head, const Message &message) {
        if (head.status == GPUBUF_OK) {
            far().ring().end();
            status_ = GPUBUF_OK;
        } else {
            end(error_in(head, message.text()));
        }
        link.send({End{GPUBUF_OK}});
    }

    void handle(Link & /*link*/, const Pong &head, const Message & /*message*/) {
        offset_.add(head, now_ns());
        next_ping_ = has_clock() ? next_ping_ : Clock::now();
    }

    template <class T>
    void handle(Link & /*link*/, const T & /*head*/, const Message & /*message*/) {
        throw LinkLost{"the sender sent a receiver's message"};
    }

    Caller caller_;
    const ReceiveOptions &options_;
    const Host &host_;
    Totals &totals_;
    std::optional<FarRing> far_;
    std::optional<Link> link_; // closed before the ring's memory is freed
    Link::Remote buffer_{};
    ClockOffset offset_;
    Clock::time_point next_ping_{};
    std::optional<gpubuf_status> status_; // once the ring has ended
    std::exception_ptr own_failure_;      // which another sender would meet too
};

} // namespace

Totals receive(const ReceiveOptions &options, const Host &host) {
    load_fabric(options.provider);
    Listener listener{options, host};
    host.note("listening on " + quote(options.address));
    Totals totals;
    try {
        while (!Reception{listener.next(), options, host, totals}.run()) {
        }
    } catch (const Stopped &) { // NOLINT(bugprone-empty-catch): it is a normal end
    }
    return totals;
}

} // namespace gpubuf::network
