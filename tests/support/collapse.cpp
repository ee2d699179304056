// SPDX-License-Identifier: MIT
#include "collapse.hpp"

#include "system.hpp"

#include "harness.hpp"

namespace test {
namespace {

bool can_collapse() {
    constexpr int madv_collapse = 25;
    const size_t huge = huge_page();
    if (huge == 0) {
        return false;
    }
    const Fd memfd{memfd_create("probe", 0)};
    assert_int_equal(ftruncate(memfd, static_cast<off_t>(huge)), 0);
    const Mapping room{2 * huge};
    auto *start = room.data() + -reinterpret_cast<uintptr_t>(room.data()) % huge;
    assert_ptr_equal(mmap(start, huge, PROT_WRITE, MAP_SHARED | MAP_FIXED, memfd, 0), start);
    *start = std::byte{1};
    return madvise(start, huge, madv_collapse) == 0;
}

} // namespace

void require_collapse() {
    if (!can_collapse()) {
        skip_because("needs MADV_COLLAPSE, which came with Linux 6.1");
    }
}

} // namespace test
