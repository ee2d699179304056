// SPDX-License-Identifier: MIT
#include "recording/output_file.hpp"

#include <sys/file.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <filesystem>

namespace gpubuf::recording {
namespace {

constexpr unsigned most_in_flight = 4;
constexpr uint64_t most_reserved_ahead = 256 << 20;

Payload blocks_of(std::string_view text) {
    const auto blocks = new_blocks(text.size());
    std::ranges::copy(bytes_of(text), blocks.get());
    return {{blocks.get(), text.size()}, blocks};
}

} // namespace

std::shared_ptr<std::byte> new_blocks(size_t size) {
    static constexpr std::align_val_t alignment{block_size};
    return {static_cast<std::byte *>(operator new(size, alignment)),
            [](std::byte *bytes) { operator delete(bytes, alignment); }};
}

// A filesystem with no locks gives another error.
bool lock_recording(const Fd &file) noexcept {
    return flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

OutputFile::OutputFile(const std::string &path, bool overwrite)
    : name_{quote(path, PATH_MAX)}, folder_{std::filesystem::absolute(path).parent_path()} {
    constexpr mode_t mode = 0600;
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | (overwrite ? 0 : O_EXCL);
    const std::string what = "cannot create " + name_;
    fd_ = adopt(open(path.c_str(), flags, mode), what.c_str());
    if (!lock_recording(fd_)) {
        fail(GPUBUF_ERROR_BUSY, what, ": another recorder is writing it");
    }
    if (overwrite) {
        check(ftruncate(fd_.get(), 0) == 0 ? 0 : errno);
        fchmod(fd_.get(), mode); // not every filesystem has modes
    }
    direct_ = set_direct(true);
}

OutputFile::~OutputFile() {
    wait_until_at_most(0);
    flock(fd_.get(), LOCK_UN); // a forked child may still have the fd
}

bool OutputFile::set_direct(bool direct) const noexcept {
    return fcntl(fd_.get(), F_SETFL, direct ? O_DIRECT : 0) == 0;
}

// ext4 and XFS run direct writes one at a time if those make the file longer. If this fails, the
// writes themselves will say why.
void OutputFile::reserve(uint64_t size) noexcept {
    if (direct_ && size > reserved_) {
        const uint64_t from = std::exchange(reserved_, size + std::min(size, most_reserved_ahead));
        fallocate(fd_.get(), 0, static_cast<off_t>(from), static_cast<off_t>(reserved_ - from));
    }
}

// Each write has a thread, which gives the memory back as soon as the disk has read it.
void OutputFile::append(std::string_view copied, Payload lent, uint64_t whole_size) {
    wait_until_at_most(most_in_flight - 1);
    check(error_);
    const uint64_t offset = size_;
    reserve(size_ += copied.size() + lent.bytes.size());
    auto write = [this, offset, own = blocks_of(copied), lent = std::move(lent)]() mutable {
        const Payload held = std::move(lent);
        return write_now(offset, own.bytes, held.bytes);
    };
    writes_.push_back({std::async(std::launch::async, std::move(write)), whole_size});
}

void OutputFile::wait_until_at_most(size_t writes) noexcept {
    for (; !writes_.empty() &&
           (writes_.size() > writes ||
            writes_.front().error.wait_for(std::chrono::seconds{0}) == std::future_status::ready);
         writes_.pop_front()) {
        const int error = writes_.front().error.get();
        error_ = error_ != 0 ? error_ : error;
        whole_size_ = error_ == 0 ? writes_.front().whole_size : whole_size_.load();
    }
}

void OutputFile::collect() {
    wait_until_at_most(most_in_flight);
    check(error_);
}

void OutputFile::drain() {
    wait_until_at_most(0);
    check(error_);
}

void OutputFile::replace_first_block(std::string_view block) {
    check(write_now(0, blocks_of(block).bytes));
}

void OutputFile::sync() const {
    check(fdatasync(fd_.get()) == 0 ? 0 : errno);
}

// Otherwise a power cut could lose the file's name. Not every folder can be opened or synchronized.
void OutputFile::sync_name() const {
    fsync(Fd{open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)}.get());
}

void OutputFile::truncate(uint64_t size) {
    set_direct(false);
    size_ = size;
    check(ftruncate(fd_.get(), static_cast<off_t>(size)) == 0 ? 0 : errno);
}

void OutputFile::append_now(std::string_view bytes) {
    check(write_now(size_, bytes_of(bytes)));
    size_ += bytes.size();
}

// Returns 0 or the errno.
int OutputFile::write_now(uint64_t offset, Bytes first, Bytes second) noexcept {
    for (bool may_retry = true; !first.empty() || !second.empty();) {
        const std::array<iovec, 2> parts{{{const_cast<std::byte *>(first.data()), first.size()},
                                          {const_cast<std::byte *>(second.data()), second.size()}}};
        const ssize_t size =
            pwritev(fd_.get(), parts.data(), parts.size(), static_cast<off_t>(offset));
        // Some filesystems accept O_DIRECT, and then refuse this alignment or this memory.
        if (size < 0 && (errno == EINVAL || errno == EFAULT) && std::exchange(may_retry, false)) {
            set_direct(direct_ = false);
            continue;
        }
        if (size <= 0) {
            return size < 0 ? errno : EIO;
        }
        const size_t of_first = std::min<size_t>(size, first.size());
        offset += size;
        first = first.subspan(of_first);
        second = second.subspan(size - of_first);
    }
    return 0;
}

void OutputFile::check(int error) const {
    if (error != 0) {
        fail(GPUBUF_ERROR_SYSTEM, "cannot write ", name_, ": ",
             std::generic_category().message(error));
    }
}

} // namespace gpubuf::recording
