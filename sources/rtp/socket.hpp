// SPDX-License-Identifier: MIT
// The UDP socket that an SDP file describes, which is read in batches.
#pragma once

#include "rtp/assembler.hpp"

#include <sys/socket.h>

namespace gpubuf::sources::rtp {

class Socket {
public:
    /// With no `interface`, the routing table chooses the one for a multicast group.
    Socket(const Description &description, const std::string &interface);

    [[nodiscard]] int fd() const noexcept { return fd_.get(); }

    /// Replaces the batch. It never waits.
    void receive();
    [[nodiscard]] bool had_some() const noexcept { return count_ != 0; }

    /// Whether that left nothing in the socket.
    [[nodiscard]] bool is_drained() const noexcept { return count_ < batch_size; }

    /// The first of the batch that has not been popped.
    [[nodiscard]] std::optional<Datagram> front() const noexcept;
    void pop() noexcept;

    /// As it was granted, in the units of net.core.rmem_max.
    [[nodiscard]] size_t buffer_size() const noexcept { return buffer_size_; }

    /// The packets that the kernel had no room for. Any thread may ask.
    [[nodiscard]] uint32_t drops() const noexcept;

private:
    static constexpr size_t batch_size = 64;

    // The kernel may join a sender's packets of one size into a message of up to 64 KiB.
    struct Message {
        SocketAddress sender;
        iovec vector;
        alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control;
        size_t packet_size;
        std::array<uint8_t, (64 << 10) + 1280> bytes; // so that each starts in another cache set
    };

    void set(int level, int option, const auto &value, const std::string &what) const;
    void join(const Description &description, unsigned interface) const;

    PrivateFd fd_;
    size_t buffer_size_ = 0;
    std::unique_ptr<Message[]> messages_ = std::make_unique_for_overwrite<Message[]>(batch_size);
    std::array<mmsghdr, batch_size> headers_{};
    size_t count_ = batch_size; // of messages in the batch
    size_t next_ = batch_size;
    size_t offset_ = 0; // in that one
};

} // namespace gpubuf::sources::rtp
