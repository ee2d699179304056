// SPDX-License-Identifier: MIT
#include "network/link.hpp"

#include "network/handshake.hpp"

namespace gpubuf::network {

Link::Link(Owned<fi_info> info, int stop_fd)
    : info_{std::move(info)}, stop_fd_{stop_fd},
      buffers_{std::make_unique_for_overwrite<std::byte[]>(2 * buffer_count * max_message_size)},
      fabric_{*info_}, domain_{make<fid_domain>("open a domain", fi_domain, fabric_.get(),
                                                info_.get())} {
    fi_cq_attr attributes{};
    attributes.format = FI_CQ_FORMAT_MSG;
    attributes.wait_obj = FI_WAIT_FD;
    attributes.size = 4 * buffer_count;
    completions_ = make<fid_cq>("open a completion queue", fi_cq_open, domain_.get(), &attributes);
    fabric_.watch(completions_->fid);
    buffers_region_ =
        register_memory({buffers_.get(), 2 * buffer_count * max_message_size}, FI_SEND | FI_RECV);

    endpoint_ = make<fid_ep>("open an endpoint", fi_endpoint, domain_.get(), info_.get());
    require(fi_ep_bind(endpoint_.get(), fabric_.events(), 0), "bind the event queue");
    require(fi_ep_bind(endpoint_.get(), &completions_->fid, FI_TRANSMIT | FI_RECV),
            "bind the completion queue");
    require(fi_enable(endpoint_.get()), "enable the endpoint");
    for (size_t i = 0; i < buffer_count; ++i) {
        free_.push_back(&buffers_[i * max_message_size]);
        post_receive(&buffers_[(buffer_count + i) * max_message_size]);
    }
}

Event Link::await_connection() {
    for (const auto limit = Clock::now() + patience; Clock::now() < limit;) {
        if (auto event = fabric_.next_event()) {
            heard_at_ = Clock::now();
            return std::move(*event);
        }
        fabric_.wait(-1, stop_fd_, 100ms);
    }
    throw LinkLost{"there is no answer"};
}

std::pair<std::vector<std::byte>, bool> Link::connect(Bytes request) {
    require(fi_connect(endpoint_.get(), info_->dest_addr, request.data(), request.size()),
            "connect");
    Event event = await_connection();
    if (event.kind != FI_CONNECTED && (event.error != FI_ECONNREFUSED || event.data.empty())) {
        throw LinkLost{error_text(event.error != 0 ? event.error : FI_ECONNRESET)};
    }
    return {std::move(event.data), event.kind == FI_CONNECTED};
}

void Link::accept(Bytes answer) {
    require(fi_accept(endpoint_.get(), answer.data(), answer.size()), "accept");
    if (await_connection().kind != FI_CONNECTED) {
        throw LinkLost{"the other side left at once"};
    }
}

Owned<fid_mr> Link::register_memory(Bytes memory, uint64_t access) {
    uint64_t key = 0; // unless the provider chooses it
    fill_randomly(
        std::as_writable_bytes(std::span{&key, 1}).first(info_->domain_attr->mr_key_size));
    fid_mr *region = nullptr;
    if (const int error = fi_mr_reg(domain_.get(), memory.data(), memory.size(), access, 0, key, 0,
                                    &region, nullptr)) {
        fail(GPUBUF_ERROR_SYSTEM, "libfabric cannot register ", size_text(memory.size()), ": ",
             error_text(-error), error == -FI_ENOMEM ? "; raise ulimit -l" : "");
    }
    return Owned<fid_mr>{region};
}

Link::Remote Link::expose(std::span<std::byte> memory) {
    frames_region_ = register_memory(memory, FI_REMOTE_WRITE);
    const bool by_address = (info_->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0;
    return {fi_mr_key(frames_region_.get()),
            by_address ? reinterpret_cast<uintptr_t>(memory.data()) : 0};
}

// A reader's mapping is read-only. For FI_WRITE, some versions of the verbs provider pin the pages
// for writing, and no provider checks the local access.
void Link::set_source(Bytes memory) {
    frames_region_ = register_memory(memory, FI_SEND);
}

void Link::write(Bytes bytes, Remote to) {
    require(fi_write(endpoint_.get(), bytes.data(), bytes.size(), fi_mr_desc(frames_region_.get()),
                     0, to.address, to.key, nullptr),
            "write");
    ++writes_;
}

// The tcp provider could store a word in two parts, as its bytes arrive.
bool Link::writes_directly() const noexcept {
    return info_->ep_attr->protocol != FI_PROTO_SOCK_TCP &&
           std::string_view{info_->fabric_attr->prov_name} == "verbs" &&
           info_->ep_attr->max_order_waw_size >= largest_write;
}

void Link::write_word(uint32_t word, Remote to) {
    std::byte *buffer = take_buffer();
    std::ranges::copy(bytes_of(word), buffer);
    require(fi_write(endpoint_.get(), buffer, sizeof word, fi_mr_desc(buffers_region_.get()), 0,
                     to.address, to.key, buffer),
            "write");
}

std::byte *Link::take_buffer() {
    if (free_.empty()) {
        read_queues();
    }
    if (free_.empty()) {
        throw LinkLost{"the other side takes no more messages"};
    }
    std::byte *buffer = free_.back();
    free_.pop_back();
    return buffer;
}

void Link::send(const Message &message) {
    std::byte *buffer = take_buffer();
    require(fi_send(endpoint_.get(), buffer, message.encode(buffer),
                    fi_mr_desc(buffers_region_.get()), 0, buffer),
            "send");
}

void Link::post_receive(std::byte *buffer) {
    require(fi_recv(endpoint_.get(), buffer, max_message_size, fi_mr_desc(buffers_region_.get()), 0,
                    buffer),
            "receive");
}

// A completion's context is its buffer, or null for a write of pixels.
void Link::read_queues() {
    const auto event = fabric_.next_event(); // first, so that no message before it is missed
    std::array<fi_cq_msg_entry, 4 * buffer_count> entries; // NOLINT(*-member-init)
    const ssize_t count = fi_cq_read(completions_.get(), entries.data(), entries.size());
    for (const fi_cq_msg_entry &entry : std::span{entries}.first(std::max<ssize_t>(count, 0))) {
        auto *buffer = static_cast<std::byte *>(entry.op_context);
        if ((entry.flags & FI_REMOTE_CQ_DATA) != 0) {
            failure_ = "the other side sent completion data";
        } else if ((entry.flags & FI_RECV) != 0) {
            received_.emplace_back(buffer, std::min(entry.len, max_message_size));
            heard_at_ = Clock::now();
        } else if (buffer != nullptr) {
            free_.push_back(buffer);
        } else {
            --writes_;
        }
    }
    if (event || (count < 0 && count != -FI_EAGAIN)) {
        failure_ = "the connection was closed";
    } else if (Clock::now() - heard_at_ > patience) {
        failure_ = concat("nothing has come for ", patience.count(), " s");
    }
}

std::optional<Message> Link::receive() {
    if (std::byte *buffer = std::exchange(lent_, nullptr); buffer != nullptr && failure_.empty()) {
        post_receive(buffer);
    }
    if (received_.empty() && failure_.empty()) {
        read_queues();
    }
    if (received_.empty()) {
        return failure_.empty() ? std::nullopt : throw LinkLost{failure_.c_str()};
    }
    const std::span<std::byte> bytes = received_.front();
    received_.pop_front();
    lent_ = bytes.data();
    return Message::decode(bytes);
}

void Link::wait(Clock::duration time, int fd) {
    fabric_.wait(fd, stop_fd_, received_.empty() && failure_.empty() ? time : 0s);
}

} // namespace gpubuf::network
