// SPDX-License-Identifier: MIT
// A file that is written in whole blocks, straight from the callers' memory, several writes at
// once.
#pragma once

#include "recording/fields.hpp"

#include <atomic>
#include <deque>
#include <future>
#include <memory>

namespace gpubuf::recording {

/// O_DIRECT needs this alignment at most, on disks with sectors of up to 4 KiB.
inline constexpr size_t block_size = 4096;

/// Bytes that stay unchanged while `owner` lives. If there are many, they start on a block
/// boundary.
struct Payload {
    Bytes bytes;
    std::shared_ptr<const void> owner;
};

/// Its pages are not touched.
std::shared_ptr<std::byte> new_blocks(size_t size);

/// Returns false if a recorder has the file open. The lock lasts as long as the fd.
bool lock_recording(const Fd &file) noexcept;

class OutputFile {
public:
    /// Only its owner may read it, since the ring was not open to everyone either.
    OutputFile(const std::string &path, bool overwrite);
    OutputFile(const OutputFile &) = delete;
    OutputFile &operator=(const OutputFile &) = delete;
    ~OutputFile();

    /// Starts to append `copied` and then `lent`, each a whole number of blocks. Once this and all
    /// earlier writes have ended, whole_size() is `whole_size`. Waits if many writes are in flight.
    void append(std::string_view copied, Payload lent, uint64_t whole_size);

    /// Notes the writes that have ended. After a failed one, this and append() throw.
    void collect();

    /// Waits for all writes, and then throws if one has failed.
    void drain();

    /// Where the next append() goes.
    [[nodiscard]] uint64_t size() const noexcept { return size_; }

    // These four may be called from any thread.
    [[nodiscard]] uint64_t whole_size() const noexcept { return whole_size_; }
    void replace_first_block(std::string_view block);
    void sync() const;
    void sync_name() const;

    /// After drain(): cuts the file to `size` bytes. From then on, only append_now() may add to it.
    void truncate(uint64_t size);
    void append_now(std::string_view bytes);

    [[nodiscard]] bool is_direct() const noexcept { return direct_; }

private:
    struct Write {
        std::future<int> error;
        uint64_t whole_size;
    };

    bool set_direct(bool direct) const noexcept;
    void reserve(uint64_t size) noexcept;
    void wait_until_at_most(size_t writes) noexcept;
    [[nodiscard]] int write_now(uint64_t offset, Bytes first, Bytes second = {}) noexcept;
    void check(int error) const;

    std::string name_;
    std::string folder_;
    Fd fd_;
    std::atomic<bool> direct_ = false;
    std::deque<Write> writes_; // in the file's order
    uint64_t size_ = 0;
    uint64_t reserved_ = 0;
    std::atomic<uint64_t> whole_size_ = 0;
    int error_ = 0;
};

} // namespace gpubuf::recording
