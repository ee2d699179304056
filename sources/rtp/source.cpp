// SPDX-License-Identifier: MIT
// Uncompressed video over RTP, as an SDP file describes it.
#include "rtp/socket.hpp"

#include <atomic>
#include <fstream>
#include <thread>

#include <poll.h>

namespace gpubuf::sources {
namespace rtp {
namespace {

// The read-only controls. The first are in the order of Verdict.
constexpr std::array count_names{
    "packets_used",           "packets_repeated_or_late", "packets_malformed",
    "packets_of_other_types", "packets_of_other_senders", "packets_dropped_by_kernel"};

Description description_for(const Request &request) {
    std::string text(longest_sdp + 1, '\0');
    std::ifstream file{request.name, std::ios::binary};
    if (!file.is_open() || file.read(text.data(), std::ssize(text)).bad()) {
        fail_system(errno, "cannot read it");
    }
    Description description = parse_sdp({text.data(), static_cast<size_t>(file.gcount())});
    Format &format = description.format;
    if (const auto [frames, seconds] = request.frame_rate; frames != 0) {
        format.frame_rate = {frames, std::max(seconds, 1U)};
    }
    format.video.encoding = request.encoding != 0 ? request.encoding : format.video.encoding;
    return description;
}

class Receiver final : public Source {
public:
    explicit Receiver(const Request &request)
        : description_{description_for(request)}, ring_{ring_for(description_.format, request, true,
                                                                 sizeof(gpubuf_rtp_meta))},
          socket_{description_, request.interface != nullptr ? request.interface : ""} {}

    Ring &ring() override { return ring_; }
    bool produce(int stop_fd) override;
    [[nodiscard]] std::string warning() const override;

    std::optional<CameraControl> control_after(uint32_t id) override {
        if (id >= count_names.size()) {
            return std::nullopt;
        }
        CameraControl control{};
        control.struct_size = sizeof control;
        control.id = id + 1;
        control.maximum = INT64_MAX;
        control.step = 1;
        control.flags = GPUBUF_CONTROL_READ_ONLY;
        std::string_view{count_names[id]}.copy(control.name, sizeof control.name);
        return control;
    }

    ControlValue get_control(const CameraControl &control) override {
        return control.id <= counts_.size() ? count_of(static_cast<Verdict>(control.id - 1))
                                            : int64_t{socket_.drops()};
    }

private:
    [[nodiscard]] int64_t count_of(Verdict verdict) const noexcept {
        return counts_[static_cast<size_t>(verdict)].load(std::memory_order_relaxed);
    }

    bool receive();
    void fetch(int stop_fd);

    const Description description_;
    Ring ring_;
    Socket socket_;
    Assembler assembler_{description_, ring_};
    int64_t asked_ns_ = 0; // just before the batch was received
    int64_t got_ns_ = 0;   // and just after
    std::array<std::atomic<int64_t>, count_names.size() - 1> counts_{}; // one thread writes them
};

bool Receiver::produce(int stop_fd) {
    while (!assembler_.publish_one()) {
        const auto datagram = socket_.front();
        if (!datagram) {
            assembler_.advance();
            fetch(stop_fd);
            break;
        }
        if (const auto verdict = assembler_.add(*datagram, got_ns_)) {
            counts_[static_cast<size_t>(*verdict)].store(count_of(*verdict) + 1,
                                                         std::memory_order_relaxed);
            socket_.pop();
        }
    }
    return true;
}

bool Receiver::receive() {
    asked_ns_ = now_ns();
    socket_.receive();
    got_ns_ = now_ns();
    return socket_.had_some();
}

// Waking for each packet would cost more than receiving it. So in the middle of a frame the thread
// sleeps while a batch gathers. Near the end it wakes for each, and for the last few it spins.
void Receiver::fetch(int stop_fd) {
    constexpr double longest_sleep_ns = 250'000;
    constexpr double sleep_margin_ns = 300'000; // for a late wake-up
    constexpr int64_t spin_ns = 60'000;
    constexpr int tick_ms = 20;
    if (!socket_.is_drained()) {
        receive();
        return;
    }
    assembler_.expire(asked_ns_); // only now, since the socket could have held what is awaited
    if (const auto pace = assembler_.pace(got_ns_); pace && socket_.had_some()) {
        const double left_ns = pace->ns_a_byte * pace->bytes_left;
        const double sleep_ns =
            std::min({longest_sleep_ns, (left_ns - sleep_margin_ns) / 2,
                      pace->ns_a_byte * static_cast<double>(socket_.buffer_size()) / 8});
        if (sleep_ns > 0) {
            std::this_thread::sleep_for(std::chrono::nanoseconds{static_cast<int64_t>(sleep_ns)});
        }
        const int64_t until = got_ns_ + (left_ns < spin_ns ? spin_ns : 0);
        do {
            if (receive()) {
                return;
            }
        } while (got_ns_ < until);
    }
    std::array<pollfd, 2> fds{{{socket_.fd(), POLLIN, 0}, {stop_fd, POLLIN, 0}}};
    poll(fds.data(), fds.size(), tick_ms);
    receive();
}

std::string Receiver::warning() const {
    const uint64_t frame_size = description_.format.frame_size;
    const size_t granted = socket_.buffer_size();
    if (const uint32_t drops = socket_.drops(); drops != 0) {
        return concat(
            "the kernel dropped ", drops, " packets, because the socket's buffer was full; ",
            granted < socket_buffer_for(frame_size) ? socket_buffer_advice(granted, frame_size)
                                                    : "give the receiver more CPU time");
    }
    const int64_t used = count_of(Verdict::used);
    if (const int64_t malformed = count_of(Verdict::malformed); malformed > used / 100) {
        return concat(malformed, " packets did not fit the SDP file's ",
                      to_string(description_.format));
    }
    if (const int64_t others = count_of(Verdict::other_type) + count_of(Verdict::other_sender);
        used == 0 && others != 0) {
        return concat("all ", others,
                      " packets had another payload type or sender than the SDP file gives");
    }
    return is_too_small(granted, frame_size) ? socket_buffer_advice(granted, frame_size) : "";
}

} // namespace
} // namespace rtp

std::unique_ptr<Source> open_rtp(const Request &request) {
    return std::make_unique<rtp::Receiver>(request);
}

} // namespace gpubuf::sources
