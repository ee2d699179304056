// SPDX-License-Identifier: MIT
// gpubuf send: a reader that holds one frame at a time, and outlasts its links.
#include "network/transfer.hpp"

#include <sys/prctl.h>

namespace gpubuf::network {
namespace {

constexpr auto between_attempts = 100ms;

// A receiver exits when it has the end, so its confirmation cannot be asked for again.
constexpr auto time_to_confirm = 30s;

// A live ring with fewer cannot spare a slot for as long as a slow link needs it.
constexpr uint32_t enough_slots = 6;

/// One writer's ring.
struct NearRing {
    Reader reader;
    bool is_live;
    std::optional<Buffer> staging{};
    Untold untold{};
};

class Sender {
public:
    Sender(const SendOptions &options, const Host &host)
        : options_{options}, host_{host}, prover_{Key::read(options.key)},
          addresses_{Address::resolve(options.address)} {}

    Totals run() {
        try {
            for (size_t attempt = 0; !carry(addresses_[attempt % addresses_.size()]); ++attempt) {
                sleep_on({}, host_.stop_fd, between_attempts);
                if (ended_at_ && Clock::now() - *ended_at_ > time_to_confirm) {
                    fail(GPUBUF_ERROR_SYSTEM,
                         "the ring has ended, but the receiver has not confirmed that: ",
                         last_note_);
                }
            }
        } catch (const Stopped &) { // NOLINT(bugprone-empty-catch): it is a normal end
        }
        totals_.lost += near_ ? near_->untold.total() : 0;
        return totals_;
    }

private:
    // Returns whether the ring has ended normally, and the receiver knows.
    bool carry(const Address &address) {
        std::optional<Transfer> transfer;
        std::optional<NearRing> failed;
        std::optional<Uplink> uplink; // closed before the memory that it reads is given back
        try {
            connect(uplink, address);
            ++totals_.connections;
            note("connected to " + address.text());
            uplink->wait_until([this] { return near_ || join(); });
            NearRing &near = near_.value();
            describe(uplink->link(), near);

            const auto staging = near.staging ? near.staging->host() : std::span<std::byte>{};
            std::optional<Error> failure;
            while (auto frame = next_frame(*uplink, near.reader, failure)) {
                transfer.emplace(std::move(*frame), staging, near.untold, totals_).run(*uplink);
                transfer.reset();
            }
            if (failure) {
                note(failure->what());
                totals_.lost += near.untold.total();
                failed.swap(near_);
                skips_ended_ring_ = true;
            } else {
                ended_at_ = Clock::now();
            }
            uplink->finish(failure ? ending(*failure) : Message{End{GPUBUF_OK}});
            return !failure;
        } catch (const LinkLost &error) {
            note(concat(uplink ? "the link to " : "waiting for ", quote(options_.address),
                        uplink ? " was lost: " : ": ", error.what()));
            if (uplink) {
                count_as_lost(uplink->unconfirmed);
            }
            return false;
        }
    }

    // A refusal has no proof. So after the first link, whatever takes the receiver's port while it
    // restarts must not end this command.
    void connect(std::optional<Uplink> &uplink, const Address &address) try {
        uplink.emplace(options_.provider, address, prover_, host_.stop_fd, totals_);
    } catch (const Error &error) {
        if (totals_.connections == 0) {
            throw;
        }
        throw LinkLost{error.what()};
    }

    void count_as_lost(const std::deque<Publish> &frames) {
        Untold never_told;
        for (const Publish &frame : frames) {
            (near_ ? near_->untold : never_told).add(frame);
        }
        totals_.lost += never_told.total();
    }

    // It takes a frame only when it has somewhere to put it.
    static OptionalFrame next_frame(Uplink &uplink, Reader &reader, std::optional<Error> &failure) {
        uplink.wait_until([&] { return !uplink.credits.empty(); });
        OptionalFrame frame;
        const auto has_news = [&] {
            try {
                frame = reader.try_next();
            } catch (const Error &error) {
                failure = error;
            }
            return frame || failure || reader.ended();
        };
        uplink.wait_until(has_news, reader.fd());
        return frame;
    }

    bool join() try {
        const RingReport report = query_ring(options_.ring);
        if ((report.flags &
             (GPUBUF_REPORT_NO_ANSWER | (skips_ended_ring_ ? GPUBUF_REPORT_ENDED : 0))) != 0) {
            return false;
        }
        NearRing near{Reader{options_.ring,
                             {.mode = options_.latest ? ReadMode::latest : ReadMode::every,
                              .early = options_.group.empty() || options_.early,
                              .name = "gpubuf send",
                              .keep_damaged = true,
                              .group = options_.group}},
                      (report.flags & GPUBUF_REPORT_LIVE) != 0};
        if (const int gpu = near.reader.buffer().info().gpu;
            gpu != no_gpu || (near.is_live && report.slot_count < enough_slots)) {
            near.staging.emplace(static_cast<size_t>(near.reader.format().frame_size),
                                 MemoryOptions{.gpu = gpu, .label = "gpubuf send"});
        }
        near_.emplace(std::move(near));
        return true;
    } catch (const Error &error) {
        if (error.code() != GPUBUF_ERROR_NO_WRITER && error.code() != GPUBUF_ERROR_TIMEOUT) {
            throw;
        }
        note("waiting for a writer at " + quote(options_.ring));
        return false;
    }

    void describe(Link &link, NearRing &near) const {
        link.set_source(near.staging ? near.staging->host() : near.reader.buffer().host());
        link.send({Describe{near.reader.format(), near.is_live,
                            !options_.group.empty() ? Flow::on_demand
                            : options_.latest       ? Flow::one_by_one
                                                    : Flow::ahead}});
        near.untold.at_source = std::max<int64_t>(near.untold.at_source, 0); // a new far ring
    }

    void note(const std::string &text) {
        if (std::exchange(last_note_, text) != text) {
            host_.note(text);
        }
    }

    const SendOptions &options_;
    const Host &host_;
    Prover prover_;
    std::vector<Address> addresses_;
    std::optional<NearRing> near_;
    bool skips_ended_ring_ = false; // a writer that has failed may keep its socket for a while
    std::optional<Clock::time_point> ended_at_;
    std::string last_note_;
    Totals totals_;
};

} // namespace

Totals send(const SendOptions &options, const Host &host) {
    load_fabric(options.provider);
    prctl(PR_SET_TIMERSLACK, 1000UL); // in nanoseconds; the usual 50 µs would delay each band
    return Sender{options, host}.run();
}

} // namespace gpubuf::network
