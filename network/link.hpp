// SPDX-License-Identifier: MIT
// One connection. It has a domain of its own, so memory that it exposes is exposed to no other.
#pragma once

#include "network/fabric.hpp"

#include <deque>

namespace gpubuf::network {

/// Each function throws LinkLost. Memory that a link was given must outlive it.
class Link {
public:
    /// A peer that sends nothing for this long is taken to be gone.
    static constexpr auto patience = 5s;

    /// A count follows each write of pixels. So the receiver hears from a link as slow as 100 KiB a
    /// second.
    static constexpr size_t largest_write = 512 << 10;

    Link(Owned<fi_info> info, int stop_fd);

    /// Returns the peer's answer, and whether it accepted.
    std::pair<std::vector<std::byte>, bool> connect(Bytes request);
    void accept(Bytes answer);

    /// What the peer needs to write memory of this side.
    struct Remote {
        uint64_t key;
        uint64_t address;
    };

    /// Lets the peer write `memory`. A link has one such region, or one source.
    Remote expose(std::span<std::byte> memory);

    /// Names the memory that write() reads.
    void set_source(Bytes memory);

    /// The bytes must stay unchanged until is_writing() is false.
    void write(Bytes bytes, Remote to);
    [[nodiscard]] bool is_writing() const noexcept { return writes_ != 0; }

    /// Whether a card writes the peer's memory, in order and with no help from its CPU.
    [[nodiscard]] bool writes_directly() const noexcept;
    void write_word(uint32_t word, Remote to);

    /// It copies the message, and never waits.
    void send(const Message &message);

    /// The messages and writes that have not left yet.
    [[nodiscard]] size_t backlog() const noexcept { return writes_ + buffer_count - free_.size(); }

    /// Makes progress, and never waits. A message is valid until the next call.
    std::optional<Message> receive();

    /// Until receive() may have something to do, or `fd` is readable.
    void wait(Clock::duration time, int fd = -1);

private:
    static constexpr size_t buffer_count = 32; // for each direction

    Owned<fid_mr> register_memory(Bytes memory, uint64_t access);
    std::byte *take_buffer();
    void post_receive(std::byte *buffer);
    void read_queues();
    Event await_connection();

    // In the order in which they depend on each other.
    Owned<fi_info> info_;
    int stop_fd_;
    std::unique_ptr<std::byte[]> buffers_;
    Fabric fabric_;
    Owned<fid_domain> domain_;
    Owned<fid_cq> completions_;
    Owned<fid_mr> buffers_region_;
    Owned<fid_mr> frames_region_;
    Owned<fid_ep> endpoint_;

    std::vector<std::byte *> free_; // for sending
    std::deque<std::span<std::byte>> received_;
    std::byte *lent_ = nullptr; // has the last message that receive() returned
    size_t writes_ = 0;
    std::string failure_; // thrown after the messages that came before it
    Clock::time_point heard_at_ = Clock::now();
};

} // namespace gpubuf::network
