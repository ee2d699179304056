// SPDX-License-Identifier: MIT
// Weeks of uptime in a minute. Formats the guest's scratch disk.
#pragma once

#include <random>

#include "machine.hpp"

namespace test {

/// A "filled" machine: files on ext4, their page cache, tmpfs and anonymous memory grow side by
/// side to 78% of the RAM outside the reserve, and then a random half of each is deleted.
class AgedMachine {
public:
    explicit AgedMachine(size_t file_count);
    ~AgedMachine();

    /// Makes it "churned": reads `excess` bytes more than fit, and leaves the page cache full.
    void churn(size_t excess);

private:
    void grow(size_t file_count, size_t bytes);
    void delete_half(size_t file_count);
    size_t size_around(size_t mean);

    std::mt19937 random_{1};
    Fd sink_{"/dev/null", O_WRONLY};
    std::vector<Bytes> anonymous_;
};

} // namespace test
