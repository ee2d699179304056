// SPDX-License-Identifier: MIT
#include "recording/fields.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <system_error>

namespace gpubuf::recording {

// O_NONBLOCK keeps a FIFO from blocking before it can be refused.
InputFile InputFile::open(const std::string &path) {
    const std::string name = quote(path, PATH_MAX);
    const std::string what = "cannot open " + name;
    return {adopt(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), what.c_str()), name};
}

InputFile::InputFile(Fd fd, std::string name) : name_{std::move(name)}, fd_{std::move(fd)} {
    struct stat status {};
    if (fstat(fd_.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
        fail(GPUBUF_ERROR_SYSTEM, name_, " is not a regular file");
    }
    size_ = static_cast<uint64_t>(status.st_size);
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
            throw Malformed{"cannot be read: ", std::generic_category().message(errno)};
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
        throw Malformed{"is cut off or damaged: it needs ", size, " bytes where ", left(),
                        " are left"};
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
        throw Malformed{"has a field of ", size, " bytes, and the limit is ", limit};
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

} // namespace gpubuf::recording
