// SPDX-License-Identifier: MIT
// What the stress run expects of each buffer's contents, and of the module's books.
#pragma once

#include <map>
#include <string>

#include "common.hpp"

namespace test {

/// A buffer, as its allocator asked for it. Plain data, so that processes can share it.
struct Facts {
    uint64_t id = 0; ///< 0 for no buffer
    uint64_t segment_size = 0;
    uint64_t alignment = 0;
    uint32_t segment_count = 0;
    uid_t uid = 0;
    bool from_reserve = false;

    uint64_t size() const { return segment_size * segment_count; }
};

/// A request whose label repeats it, so that whoever meets the buffer later can check it.
gpubuf_ioc_alloc described_request(uint64_t segment_size, uint32_t count, uint64_t alignment);

/// The buffer that `file` holds at this moment, if any. Asserts that it is what its label says.
Facts facts_of(int file);

/// A page's first word is zero until some holder stamps it, and then names its buffer and its place
/// for good. So a page that is freed early, given twice or not zeroed shows in any order of events.
uint64_t stamp(const Facts &buffer, size_t page_index);

/// Every page of a small buffer is stamped, and a sample of a large one's.
bool takes_stamp(const Facts &buffer, size_t page_index);

/// The buffers that should exist, while nothing is running.
class Books {
public:
    void add(const Facts &buffer, bool is_only_pinned);

    /// Where LIST or QUERY disagree, or nothing.
    std::string difference(std::initializer_list<uid_t> users) const;

private:
    struct Entry {
        Facts buffer;
        bool lingers = true;
    };

    std::string difference_in_list() const;
    std::string difference_in_charges(uid_t user) const;

    std::map<uint64_t, Entry> entries_;
};

} // namespace test
