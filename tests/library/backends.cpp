// SPDX-License-Identifier: MIT
#include <array>

#include <fcntl.h>

#include "backends.hpp"

using gpubuf::Backend;

namespace test {
namespace {

// MADV_COLLAPSE on one huge page of shared memory.
bool can_collapse() {
    constexpr int madv_collapse = 25;
    const Fd memfd{memfd_create("probe", 0)};
    assert_int_equal(ftruncate(memfd, 2 * MiB), 0);
    const Mapping room{4 * MiB};
    auto *start = room.data() + -reinterpret_cast<uintptr_t>(room.data()) % (2 * MiB);
    assert_ptr_equal(mmap(start, 2 * MiB, PROT_WRITE, MAP_SHARED | MAP_FIXED, memfd, 0), start);
    *start = std::byte{1};
    return madvise(start, 2 * MiB, madv_collapse) == 0;
}

} // namespace

void require(Backend backend) {
    if (backend == Backend::module && !has_module()) {
        skip_because("needs /dev/gpubuf");
    }
    if (backend == Backend::hugetlb && in_guest()) {
        write_file("/proc/sys/vm/nr_hugepages", "48");
        std::atexit([] { write_file("/proc/sys/vm/nr_hugepages", "0"); });
    }
    if (backend == Backend::hugetlb && proc_number("/proc/meminfo", "HugePages_Free:") < 48) {
        skip_because("needs 48 reserved huge pages");
    }
    if (backend == Backend::thp && !can_collapse()) {
        skip_because("needs MADV_COLLAPSE");
    }
}

RegisterForBackends::RegisterForBackends(const char *name, void (*body)(Backend)) noexcept {
    for (const auto backend : {Backend::module, Backend::hugetlb, Backend::thp, Backend::pages}) {
        const Register one{std::string{name} + "_on_" + std::string{gpubuf::backend_name(backend)},
                           [=] {
                               require(backend);
                               body(backend);
                           }};
    }
}

} // namespace test
