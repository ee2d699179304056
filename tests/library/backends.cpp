// SPDX-License-Identifier: MIT
#include <array>

#include <fcntl.h>

#include "backends.hpp"
#include "collapse.hpp"

using gpubuf::Backend;

namespace test {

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
    if (backend == Backend::thp) {
        require_collapse();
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
