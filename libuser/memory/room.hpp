// SPDX-License-Identifier: MIT
// Whether the machine and the caller's cgroups can spare memory. Touching memory past either limit
// does not fail: it calls the out-of-memory killer. So the library asks first.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace gpubuf::impl {

/// The memory limits of the caller's cgroups and their ancestors.
class CgroupLimits {
public:
    CgroupLimits();

    /// Throws unless each has room for `charged` bytes, and for the page tables of `mapped` bytes.
    void require(size_t charged, size_t mapped) const;

    /// The same, for what is `left` of a fill that other threads are working on.
    void require_again(const std::atomic<size_t> &left) const;

private:
    struct Limit {
        std::string folder;
        const char *file;
        int64_t bytes;
        bool is_v1;
    };

    static int64_t room_in(const Limit &limit, uint64_t wanted);

    std::vector<Limit> limits_;
};

/// Room that is set aside while one allocation takes its pages, so that two threads cannot both be
/// told of the same room.
class Claim {
public:
    /// Throws as CgroupLimits::require() does, or if the machine has less than `charged` available.
    /// If it is other claims that leave too little, this first waits for them to end.
    Claim(size_t charged, size_t mapped);
    Claim(const Claim &) = delete;
    Claim &operator=(const Claim &) = delete;
    ~Claim();

    [[nodiscard]] const CgroupLimits &limits() const noexcept { return limits_; }

private:
    CgroupLimits limits_;
    size_t charged_;
    size_t mapped_;
};

/// Throws unless the kernel has `bytes` of reserved huge pages that the caller's cgroups may use.
void require_hugetlb_room(size_t bytes);

} // namespace gpubuf::impl
