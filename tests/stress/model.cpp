// SPDX-License-Identifier: MIT
#include <algorithm>

#include <sys/ioctl.h>

#include "model.hpp"

namespace test {
namespace {

std::string label_for(uint64_t segment_size, uint32_t count, uint64_t alignment, uid_t uid) {
    return std::to_string(alignment) + " " + std::to_string(count) + "x" +
           std::to_string(segment_size) + " " + std::to_string(uid);
}

uint64_t rounded_up(uint64_t size, uint64_t unit) {
    return (size + unit - 1) / unit * unit;
}

std::string mismatch(const char *what, uint64_t actual, uint64_t expected) {
    return actual == expected ? ""
                              : std::string{what} + " is " + std::to_string(actual) + ", not " +
                                    std::to_string(expected) + "; ";
}

} // namespace

gpubuf_ioc_alloc described_request(uint64_t segment_size, uint32_t count, uint64_t alignment) {
    auto wanted = request(segment_size, count);
    wanted.alignment = alignment;
    label_for(segment_size, count, alignment, geteuid())
        .copy(wanted.label, sizeof wanted.label - 1);
    return wanted;
}

Facts facts_of(int file) {
    gpubuf_ioc_segment first{};
    gpubuf_ioc_info held{};
    held.capacity = 1;
    held.segments = reinterpret_cast<uintptr_t>(&first);
    if (ioctl(file, GPUBUF_IOC_INFO, &held) != 0) {
        assert_int_equal(errno, ENXIO);
        return {};
    }
    const uint64_t alignment = std::stoull(held.label);
    assert_string_equal(
        held.label,
        label_for(held.segment_size, held.segment_count, alignment, held.owner_uid).c_str());
    return {held.id,        held.segment_size,
            alignment,      held.segment_count,
            held.owner_uid, first.source == GPUBUF_SOURCE_RESERVE};
}

uint64_t stamp(const Facts &buffer, size_t page_index) {
    return buffer.id << 32 | page_index;
}

bool takes_stamp(const Facts &buffer, size_t page_index) {
    return buffer.size() < MiB || page_index % 64 == 0;
}

void Books::add(const Facts &buffer, bool is_only_pinned) {
    if (buffer.id != 0) {
        Entry &entry = entries_[buffer.id];
        entry.buffer = buffer;
        entry.lingers &= is_only_pinned;
    }
}

std::string Books::difference(std::initializer_list<uid_t> users) const {
    std::string found = difference_in_list();
    for (const uid_t user : users) {
        found += difference_in_charges(user);
    }
    return found;
}

std::string Books::difference_in_list() const {
    const Fd device = open_device();
    std::string found;
    size_t count = 0;
    for (gpubuf_ioc_list listed{}; ioctl(device, GPUBUF_IOC_LIST, &listed) == 0; ++count) {
        const auto entry = entries_.find(listed.id);
        if (entry == entries_.end()) {
            return "nobody holds buffer " + std::to_string(listed.id) + "; ";
        }
        found +=
            mismatch("a state", listed.state, entry->second.lingers ? GPUBUF_STATE_LINGERING : 0);
    }
    return found + mismatch("the number of buffers", count, entries_.size());
}

std::string Books::difference_in_charges(uid_t user) const {
    uint64_t total = 0, own = 0, lingering = 0, reserved = 0;
    for (const auto &[id, entry] : entries_) {
        const Facts &buffer = entry.buffer;
        lingering += entry.lingers ? buffer.size() : 0;
        if (buffer.from_reserve) {
            reserved += rounded_up(buffer.segment_size, 2 * MiB) * buffer.segment_count;
            continue;
        }
        total += buffer.size();
        if (buffer.uid == user) {
            const uint64_t unit = user == 0 ? page : std::max<uint64_t>(page, buffer.alignment);
            own += rounded_up(buffer.segment_size, unit) * buffer.segment_count;
        }
    }

    assert_return_code(seteuid(user), errno);
    const auto state = query();
    assert_return_code(seteuid(0), errno);
    return mismatch("total_used", state.total_used, total) +
           mismatch("user_used", state.user_used, own) +
           mismatch("lingering", state.lingering, lingering) +
           mismatch("the reserve's use", state.reserve_size - state.reserve_free, reserved);
}

} // namespace test
