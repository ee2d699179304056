// SPDX-License-Identifier: MIT
#include "recording/output_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

namespace recording {
namespace {

constexpr unsigned most_in_flight = 4;
constexpr uint64_t most_reserved_ahead = 256 << 20;

std::vector<Block> blocks_of(std::string_view bytes) {
    std::vector<Block> blocks(bytes.size() / block_size);
    std::ranges::copy(bytes_of(bytes), reinterpret_cast<std::byte *>(blocks.data()));
    return blocks;
}

// Otherwise a power cut could lose the file's name. Not every folder can be opened or synchronized.
void sync_folder_of(const std::string &path) {
    const auto folder = std::filesystem::absolute(path).parent_path();
    fsync(posix::Fd{open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)}.get());
}

} // namespace

OutputFile::OutputFile(const std::string &path, bool overwrite)
    : name_{text::quote(path)}, fd_{open(path.c_str(),
                                         O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY |
                                             (overwrite ? O_TRUNC : O_EXCL),
                                         0666)} {
    if (!fd_) {
        posix::fail_errno("create", name_);
    }
    sync_folder_of(path);
    direct_ = set_direct(true);
    if (io_uring_queue_init(most_in_flight, &uring_.emplace(), 0) != 0) {
        uring_.reset();
    }
}

OutputFile::~OutputFile() {
    wait_until_at_most(0);
    if (uring_) {
        io_uring_queue_exit(&*uring_);
    }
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

void OutputFile::append(std::string_view copied, Payload lent, uint64_t whole_size) {
    wait_until_at_most(most_in_flight - 1);
    check(error_);
    Write &write =
        writes_.emplace_back(Write{size_, blocks_of(copied), std::move(lent), whole_size});
    write.parts = {{{write.copied.data(), copied.size()},
                    {const_cast<std::byte *>(write.lent.bytes.data()), write.lent.bytes.size()}}};
    size_ += copied.size() + write.lent.bytes.size();
    reserve(size_);

    if (uring_) {
        io_uring_sqe *request = io_uring_get_sqe(&*uring_);
        io_uring_prep_writev(request, fd_.get(), write.parts.data(), 2, write.offset);
        io_uring_sqe_set_data(request, &write);
        const int submitted = io_uring_submit(&*uring_);
        error_ = submitted < 0 ? -submitted : 0;
        in_flight_ += submitted < 0 ? 0 : 1;
    } else {
        end(write, 0);
    }
    collect();
}

// Whatever the kernel has not written is tried again here, which gives the cause of a short write.
void OutputFile::end(Write &write, size_t written) noexcept {
    uint64_t offset = write.offset;
    for (const iovec &part : write.parts) {
        const size_t done = std::min(written, part.iov_len);
        const Bytes rest =
            Bytes{static_cast<std::byte *>(part.iov_base), part.iov_len}.subspan(done);
        int error = write.failed ? 0 : write_now(offset + done, rest);
        // Some filesystems accept O_DIRECT, and then refuse this alignment or this memory.
        if ((error == EINVAL || error == EFAULT) && std::exchange(direct_, false)) {
            set_direct(false);
            error = write_now(offset + done, rest);
        }
        write.failed |= error != 0;
        error_ = error_ != 0 ? error_ : error;
        written -= done;
        offset += part.iov_len;
    }
    write.ended = true;
    write.lent = {};
}

void OutputFile::wait_until_at_most(size_t writes) noexcept {
    while (in_flight_ != 0) {
        io_uring_cqe *completion = nullptr;
        const bool must_wait = in_flight_ > writes;
        if ((must_wait ? io_uring_wait_cqe : io_uring_peek_cqe)(&*uring_, &completion) == 0) {
            end(*static_cast<Write *>(io_uring_cqe_get_data(completion)),
                std::max(completion->res, 0));
            io_uring_cqe_seen(&*uring_, completion);
            --in_flight_;
        } else if (!must_wait) {
            break;
        }
    }
    for (; !writes_.empty() && writes_.front().ended && !writes_.front().failed;
         writes_.pop_front()) {
        whole_size_ = writes_.front().whole_size;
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

void OutputFile::replace_first_block(std::string_view block) const {
    check(write_now(0, std::as_bytes(std::span<const Block>{blocks_of(block)})));
}

void OutputFile::sync() const {
    check(fdatasync(fd_.get()) == 0 ? 0 : errno);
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
int OutputFile::write_now(uint64_t offset, Bytes bytes) const noexcept {
    while (!bytes.empty()) {
        const ssize_t size =
            pwrite(fd_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (size <= 0) {
            return size < 0 ? errno : EIO;
        }
        offset += size;
        bytes = bytes.subspan(size);
    }
    return 0;
}

void OutputFile::check(int error) const {
    if (error != 0) {
        throw std::system_error{error, std::generic_category(), "cannot write " + name_};
    }
}

} // namespace recording
