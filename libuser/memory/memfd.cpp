// SPDX-License-Identifier: MIT
#include "memory/memfd.hpp"

#include "base/new_fd.hpp"
#include "memory/fill.hpp"
#include "memory/numa.hpp"
#include "memory/room.hpp"

#include <bit>

#include <fcntl.h>
#include <sys/mman.h>

namespace gpubuf::impl {
Fd make_memfd(const std::string &label, size_t size, unsigned flags) {
    const std::string name = label.empty() ? "gpubuf" : "gpubuf:" + label;
    require_file_size(size);
    Fd fd = adopt(memfd_create(name.c_str(), flags | MFD_CLOEXEC | MFD_ALLOW_SEALING),
                  "cannot create a memfd");
    // While it is fd 1 for a moment, here or in a reader, another thread may print to it. So drop
    // what has been written, and leave the position at the end, where the seal makes a write fail.
    for (const off_t length : {off_t{0}, static_cast<off_t>(size)}) {
        checked(ftruncate(fd.get(), length), "cannot size a memfd");
    }
    lseek(fd.get(), 0, SEEK_END);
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
        require_hugetlb_room(size);
    }
    const Claim claim{hugetlb ? 0 : size, size};
    // The system's default huge page may be 1 GiB, so name ours.
    const auto log_unit = static_cast<unsigned>(std::countr_zero(unit));
    memory.fd =
        make_memfd(request.label, size, hugetlb ? MFD_HUGETLB | log_unit << MAP_HUGE_SHIFT : 0);
    memory.mapping = {memory.fd, size, PROT_READ | PROT_WRITE};

    const int policy_error = prefer_node(memory.mapping, request.node);
    fill(backend, memory.fd, memory.mapping, claim.limits());
    const Placement placement = placement_of(memory.mapping, unit);
    memory.node = placement.node;
    if (request.strict_node && memory.node != request.node) {
        fail_misplaced(policy_error, placement.error);
    }
    return memory;
}

} // namespace gpubuf::impl
