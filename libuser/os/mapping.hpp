// SPDX-License-Identifier: MIT
// An owned shared mapping, and page arithmetic.
#pragma once

#include "base/fd.hpp"

#include <cstddef>
#include <utility>

namespace gpubuf::impl {

size_t page_size() noexcept;

/// What one page table maps: 2 MiB on x86-64, and from 1 to 512 MiB elsewhere.
size_t huge_page_size();

/// These throw on overflow.
size_t round_up(size_t size, size_t unit);
size_t multiply(size_t size, size_t count);

/// Throws unless the range is not empty, and lies in a buffer of `total` bytes.
void require_range(size_t offset, size_t size, size_t total);

class Mapping {
public:
    Mapping() = default;

    /// Maps the first `size` bytes. A large mapping starts on a huge page. None is in core dumps.
    Mapping(const Fd &fd, size_t size, int protection);

    Mapping(Mapping &&other) noexcept
        : data_{std::exchange(other.data_, nullptr)}, size_{std::exchange(other.size_, 0)} {}

    Mapping &operator=(Mapping other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        return *this;
    }

    ~Mapping();

    /// Fills the page tables for reading, where the kernel can, so that no frame faults later.
    void prefault() const noexcept;

    [[nodiscard]] std::byte *data() const noexcept { return data_; }
    [[nodiscard]] size_t size() const noexcept { return size_; }

private:
    std::byte *data_ = nullptr;
    size_t size_ = 0;
};

} // namespace gpubuf::impl
