// SPDX-License-Identifier: MIT
#include "recording/fields.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>

namespace recording {

uint32_t crc32_of(Bytes bytes) {
    return static_cast<uint32_t>(
        crc32_z(0, reinterpret_cast<const Bytef *>(bytes.data()), bytes.size()));
}

// O_NONBLOCK keeps a FIFO from blocking before it can be refused.
InputFile::InputFile(const std::string &path)
    : name_{text::quote(path)}, fd_{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)} {
    struct stat status {};
    if (!fd_ || fstat(fd_.get(), &status) != 0) {
        posix::fail_errno("open", name_);
    }
    if (!S_ISREG(status.st_mode)) {
        throw std::runtime_error{name_ + " is not a regular file"};
    }
    size_ = static_cast<uint64_t>(status.st_size);
    posix_fadvise(fd_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
}

void InputFile::read(uint64_t offset, std::span<std::byte> target) {
    if (target.size() >= buffer_.size()) {
        return read_exactly(offset, target);
    }
    if (offset < buffered_from_ || offset + target.size() > buffered_to_) {
        const auto size = static_cast<size_t>(std::min<uint64_t>(buffer_.size(), size_ - offset));
        read_exactly(offset, {buffer_.data(), size});
        buffered_from_ = offset;
        buffered_to_ = offset + size;
    }
    std::copy_n(buffer_.data() + (offset - buffered_from_), target.size(), target.data());
}

void InputFile::read_exactly(uint64_t offset, std::span<std::byte> target) const {
    while (!target.empty()) {
        const ssize_t size =
            pread(fd_.get(), target.data(), target.size(), static_cast<off_t>(offset));
        if (size < 0) {
            posix::fail_errno("read", text::format("{} at byte {}", name_, offset));
        }
        if (size == 0) {
            throw Malformed{"is cut off, because the file has become shorter"};
        }
        offset += size;
        target = target.subspan(size);
    }
}

Cursor Cursor::take(uint64_t size) {
    if (size > left()) {
        throw Malformed{"is cut off or damaged: it needs {} bytes where {} are left", size, left()};
    }
    Cursor part = *this;
    part.end_ = offset_ += size;
    return part;
}

void Cursor::read(std::span<std::byte> target) {
    const uint64_t from = take(target.size()).offset();
    if (file_ != nullptr) {
        file_->read(from, target);
    } else {
        std::copy_n(memory_ + from, target.size(), target.data());
    }
}

std::string Cursor::text(uint64_t size, size_t limit) {
    Cursor field = take(size);
    if (size > limit) {
        throw Malformed{"has a field of {} bytes, and the limit is {}", size, limit};
    }
    std::string result(static_cast<size_t>(size), '\0');
    field.read(std::as_writable_bytes(std::span{result}));
    return result;
}

uint64_t Cursor::number(size_t size) {
    std::array<std::byte, 8> bytes{};
    read({bytes.data(), size});
    uint64_t value = 0;
    for (size_t i = 0; i < size; ++i) {
        value |= std::to_integer<uint64_t>(bytes[i]) << 8 * i;
    }
    return value;
}

} // namespace recording
