// SPDX-License-Identifier: MIT
#include "forking.hpp"

#include "os/mapping.hpp"

#include <cstring>
#include <unordered_map>

#include <sys/mman.h>

namespace gpubuf::python {
namespace {

struct SlotCopy {
    std::shared_ptr<Lease> lease; // so that the address is still the slot's at the fork
    void *slot;
    size_t size; // whole pages
    void *copy;  // MAP_FAILED if memory was short
};

// Never destroyed, since a lease can outlive the static objects.
auto &viewed_leases() {
    static auto &leases = *new std::unordered_map<const Lease *, std::weak_ptr<Lease>>;
    return leases;
}

// From just before a fork until just after it. Another thread may fork meanwhile.
thread_local std::vector<SlotCopy> slot_copies;

void *map_private(void *at, size_t size, int protection) noexcept {
    return mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (at != nullptr ? MAP_FIXED : 0),
                -1, 0);
}

// In the parent, because a slot may be reused before the child first runs.
void copy_slots() {
    for (const auto &[key, weak] : viewed_leases()) {
        const auto lease = weak.lock();
        if (const Region region = lease ? lease->region() : Region{nullptr, 0};
            region.host != nullptr) {
            const size_t size = impl::round_up(region.format != nullptr
                                                   ? static_cast<size_t>(region.format->frame_size)
                                                   : region.size,
                                               impl::page_size());
            void *copy = map_private(nullptr, size, PROT_READ | PROT_WRITE);
            if (copy != MAP_FAILED) {
                std::memcpy(copy, region.host, size);
                mprotect(copy, size, PROT_READ);
            }
            slot_copies.push_back({lease, const_cast<void *>(region.host), size, copy});
        }
    }
}

void drop_copies() {
    for (const auto &[lease, slot, size, copy] : std::exchange(slot_copies, {})) {
        if (copy != MAP_FAILED) {
            munmap(copy, size);
        }
    }
}

// A slot with no copy is left inaccessible, which is better than another frame.
void put_copies_in_place() {
    for (const auto &[lease, slot, size, copy] : slot_copies) {
        if (map_private(slot, size, PROT_NONE) == MAP_FAILED &&
            errno == EINVAL) { // hugetlb splits only at a huge page
            const size_t huge = impl::huge_page_size();
            const size_t before = reinterpret_cast<uintptr_t>(slot) % huge;
            map_private(static_cast<std::byte *>(slot) - before,
                        impl::round_up(before + size, huge), PROT_NONE);
        }
    }
    for (const auto &[lease, slot, size, copy] : std::exchange(slot_copies, {})) {
        if (copy != MAP_FAILED) {
            mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, slot);
        }
    }
    viewed_leases().clear();
}

} // namespace

void watch_for_forks() {
    nb::module_::import_("os").attr("register_at_fork")(
        "before"_a = nb::cpp_function(copy_slots),
        "after_in_parent"_a = nb::cpp_function(drop_copies),
        "after_in_child"_a = nb::cpp_function(put_copies_in_place));
}

void copy_at_forks(const std::shared_ptr<Lease> &lease) {
    if (lease->is_slot()) {
        lease->origin.require("this frame or slot");
        viewed_leases().try_emplace(lease.get(), lease);
    }
}

void forget_at_forks(const Lease &lease) noexcept {
    viewed_leases().erase(&lease);
}

} // namespace gpubuf::python
