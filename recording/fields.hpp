// SPDX-License-Identifier: MIT
// Writing and reading the numbers and strings that MCAP records and CDR messages are made of.
#pragma once

#include <new_fd.hpp>

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace gpubuf::recording {

using namespace impl;

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) {
    return std::as_bytes(std::span{text});
}

inline std::string_view text_of(Bytes bytes) {
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

/// `before` is the CRC of the bytes that precede these.
uint32_t crc32_of(Bytes bytes, uint32_t before = 0);

/// Little-endian fields, one after the other.
class Fields {
public:
    Fields &u8(uint64_t value) { return number(value, 1); }
    Fields &u16(uint64_t value) { return number(value, 2); }
    Fields &u32(uint64_t value) { return number(value, 4); }
    Fields &u64(uint64_t value) { return number(value, 8); }

    Fields &raw(std::string_view text) {
        text_ += text;
        return *this;
    }

    /// After its length, in 32 bits.
    Fields &sized(std::string_view text) { return u32(text.size()).raw(text); }

    /// The CRC-32 of all fields so far.
    Fields &crc() { return u32(crc32_of(bytes_of(text_))); }

    [[nodiscard]] const std::string &text() const noexcept { return text_; }

private:
    Fields &number(uint64_t value, int size) {
        for (int i = 0; i < size; ++i) {
            text_ += static_cast<char>(value >> 8 * i);
        }
        return *this;
    }

    std::string text_;
};

/// What is wrong with a record, in words that can follow "the record at byte N".
struct Malformed : std::runtime_error {
    template <class... Parts>
    explicit Malformed(const char *start, const Parts &...parts)
        : std::runtime_error{concat(start, parts...)} {}
};

/// A regular file. Small reads share a buffer, and large ones go straight to their target.
class InputFile {
public:
    InputFile(Fd fd, std::string name);
    static InputFile open(const std::string &path);

    [[nodiscard]] const std::string &name() const noexcept { return name_; } // in quotes
    [[nodiscard]] uint64_t size() const noexcept { return size_; }
    [[nodiscard]] const Fd &fd() const noexcept { return fd_; }
    void read(uint64_t offset, std::span<std::byte> target);

private:
    void read_exactly(uint64_t offset, std::span<std::byte> target) const;

    std::string name_;
    Fd fd_;
    uint64_t size_ = 0;
    uint64_t buffered_from_ = 0;
    uint64_t buffered_to_ = 0;
    std::vector<std::byte> buffer_ = std::vector<std::byte>(8192);
};

/// The unread part of a range of a file or of memory. Reading past its end throws Malformed.
class Cursor {
public:
    Cursor() = default;
    explicit Cursor(InputFile &file) noexcept : file_{&file}, end_{file.size()} {}
    explicit Cursor(Bytes memory) noexcept : memory_{memory.data()}, end_{memory.size()} {}

    [[nodiscard]] uint64_t offset() const noexcept { return offset_; }
    [[nodiscard]] uint64_t left() const noexcept { return end_ - offset_; }

    /// Moves past the next `size` bytes, and returns a cursor for them.
    Cursor take(uint64_t size);

    /// A cursor for what follows the next `size` bytes.
    [[nodiscard]] Cursor after(uint64_t size) const {
        Cursor rest = *this;
        rest.take(size);
        return rest;
    }

    [[nodiscard]] bool starts_with(std::string_view start) const {
        return left() >= start.size() && Cursor{*this}.text(start.size(), start.size()) == start;
    }

    void read(std::span<std::byte> target);
    std::string text(uint64_t size, size_t limit);
    std::string sized(size_t limit) { return text(u32(), limit); }

    uint8_t u8() { return static_cast<uint8_t>(number(1)); }
    uint16_t u16() { return static_cast<uint16_t>(number(2)); }
    uint32_t u32() { return static_cast<uint32_t>(number(4)); }
    uint64_t u64() { return number(8); }

private:
    uint64_t number(size_t size);

    InputFile *file_ = nullptr;
    const std::byte *memory_ = nullptr;
    uint64_t offset_ = 0;
    uint64_t end_ = 0;
};

} // namespace gpubuf::recording
