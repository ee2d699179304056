// SPDX-License-Identifier: MIT
// A file that is written in whole blocks, straight from the callers' memory, several writes at
// once.
#pragma once

#include "recording/fields.hpp"

#include <liburing.h>

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

namespace recording {

/// O_DIRECT needs this alignment at most, on disks with sectors of up to 4 KiB.
inline constexpr size_t block_size = 4096;

struct alignas(block_size) Block {
    std::byte bytes[block_size];
};

/// Bytes that start on a block boundary, and stay unchanged while `owner` lives.
struct Payload {
    Bytes bytes;
    std::shared_ptr<const void> owner;
};

class OutputFile {
public:
    OutputFile(const std::string &path, bool overwrite);
    OutputFile(const OutputFile &) = delete;
    OutputFile &operator=(const OutputFile &) = delete;
    ~OutputFile();

    /// Starts to append `copied` and then `lent`, each a whole number of blocks. Once this and all
    /// earlier writes have ended, whole_size() is `whole_size`. Waits if many writes are in flight.
    void append(std::string_view copied, Payload lent, uint64_t whole_size);

    /// Lets go of the writes that have ended. After a failed one, this and append() throw.
    void collect();

    /// Waits for all writes, and then throws if one has failed.
    void drain();

    /// For poll(): readable when collect() has work. May be -1.
    [[nodiscard]] int fd() const noexcept { return uring_ ? uring_->ring_fd : -1; }

    /// Where the next append() goes.
    [[nodiscard]] uint64_t size() const noexcept { return size_; }

    // These three may be called from any thread.
    [[nodiscard]] uint64_t whole_size() const noexcept { return whole_size_; }
    void replace_first_block(std::string_view block) const;
    void sync() const;

    /// After drain(): cuts the file to `size` bytes. From then on, only append_now() may add to it.
    void truncate(uint64_t size);
    void append_now(std::string_view bytes);

    [[nodiscard]] bool is_direct() const noexcept { return direct_; }
    [[nodiscard]] bool has_uring() const noexcept { return uring_.has_value(); }

private:
    struct Write {
        uint64_t offset;
        std::vector<Block> copied;
        Payload lent;
        uint64_t whole_size;
        std::array<iovec, 2> parts{};
        bool ended = false;
        bool failed = false;
    };

    bool set_direct(bool direct) const noexcept;
    void reserve(uint64_t size) noexcept;
    void wait_until_at_most(size_t writes) noexcept;
    void end(Write &write, size_t written) noexcept;
    [[nodiscard]] int write_now(uint64_t offset, Bytes bytes) const noexcept;
    void check(int error) const;

    std::string name_;
    posix::Fd fd_;
    bool direct_ = false;
    std::optional<io_uring> uring_;
    std::deque<Write> writes_; // in the file's order
    size_t in_flight_ = 0;
    uint64_t size_ = 0;
    uint64_t reserved_ = 0;
    std::atomic<uint64_t> whole_size_ = 0;
    int error_ = 0;
};

} // namespace recording
