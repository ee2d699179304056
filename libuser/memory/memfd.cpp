// SPDX-License-Identifier: MIT
#include "memory/memfd.hpp"

#include "memory/fill.hpp"
#include "memory/numa.hpp"
#include "os/error.hpp"
#include "os/procfs.hpp"

#include <bit>

#include <fcntl.h>
#include <sys/mman.h>

namespace gpubuf::impl {
namespace {

// The system's default size may be 1 GiB, so name ours.
unsigned hugetlb_flags() {
    return MFD_HUGETLB | static_cast<unsigned>(std::countr_zero(huge_page_size()))
                             << MAP_HUGE_SHIFT;
}

void require_hugetlb_pages(size_t size) {
    const std::string folder =
        concat("/sys/kernel/mm/hugepages/hugepages-", huge_page_size() / 1024, "kB/");
    const auto count = [&folder](const char *file) {
        return read_number(folder + file).value_or(0);
    };
    const int64_t spare = count("free_hugepages") - count("resv_hugepages") +
                          count("nr_overcommit_hugepages") - count("surplus_hugepages");
    const size_t needed = size / huge_page_size();
    if (std::cmp_less(spare, needed)) {
        fail(GPUBUF_ERROR_NO_MEMORY, needed, " reserved huge pages are needed, and ", spare,
             " are free; raise vm.nr_hugepages");
    }
}

} // namespace

Fd make_memfd(const std::string &label, size_t size, unsigned flags) {
    const std::string name = label.empty() ? "gpubuf" : "gpubuf:" + label;
    Fd fd{checked(memfd_create(name.c_str(), flags | MFD_CLOEXEC | MFD_ALLOW_SEALING),
                  "cannot create a memfd")};
    checked(ftruncate(fd.get(), static_cast<off_t>(size)), "cannot size a memfd");
    checked(fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW), "cannot seal a memfd");
    return fd;
}

Memory allocate_memfd(gpubuf_backend backend, const Request &request) {
    const bool hugetlb = backend == GPUBUF_BACKEND_HUGETLB;
    const size_t unit = backend == GPUBUF_BACKEND_PAGES ? page_size() : huge_page_size();
    if (request.backend == GPUBUF_BACKEND_AUTO && request.size() < unit / 2) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the buffer would leave most of a huge page unused");
    }
    const size_t size = round_up(request.size(), unit);

    Memory memory{.backend = backend, .charge = Charge{size}};
    if (hugetlb) {
        require_hugetlb_pages(size);
    } else {
        require_available(size);
    }
    memory.fd = make_memfd(request.label, size, hugetlb ? hugetlb_flags() : 0);
    memory.mapping = {memory.fd, size, PROT_READ | PROT_WRITE};

    prefer_node(memory.mapping, request.node);
    if (backend == GPUBUF_BACKEND_THP) {
        fill_collapsed(memory.fd, memory.mapping);
    } else {
        fill(memory.mapping);
    }
    memory.node = node_of(memory.mapping, unit);
    if (request.strict_node && memory.node != request.node) {
        fail(GPUBUF_ERROR_NO_MEMORY, "the kernel did not place it all on that node",
             "; free some memory there, or leave the node open");
    }
    return memory;
}

} // namespace gpubuf::impl
