// SPDX-License-Identifier: MIT
// Huge pages, the IOMMU and NUMA. gpubuf works with any of them, so none is ever a problem.
#include "doctor.hpp"
#include "machine.hpp"
#include "text.hpp"

#include <unistd.h>

namespace tool {
namespace {

// Whether huge pages can be collapsed depends on the kernel's version and on several settings.
// Empty where the process's cap stops the try.
std::optional<bool> has_transparent_huge_pages() {
    try {
        const gpubuf::Buffer buffer{1, {.backend = gpubuf::Backend::thp}};
        return true;
    } catch (const gpubuf::Error &error) {
        if (error.code() == GPUBUF_ERROR_LIMIT || error.code() == GPUBUF_ERROR_INVALID) {
            return std::nullopt;
        }
        return false;
    }
}

Finding huge_pages(bool has_module) {
    const uint64_t huge = huge_page_size();
    const auto folder = text::format("/sys/kernel/mm/hugepages/hugepages-{}kB/", huge / 1024);
    const uint64_t spare = number_in(folder + "free_hugepages");
    const std::optional<bool> transparent = has_transparent_huge_pages();
    const char *verdict = transparent == true ? "work" : "could not be had";
    const uint64_t total = number_in(folder + "nr_hugepages");
    const std::string reserved =
        total == 0 ? "none are reserved"
                   : text::format("{} of the {} reserved is free", size_text(spare * huge),
                                  size_text(total * huge));

    Finding finding{"huge pages", text::format("{}; transparent ones {}", reserved,
                                               transparent ? verdict : "were not tried")};
    if (!has_module && transparent == false && spare == 0) {
        finding.detail += "; plain pages are slower to allocate and register";
        constexpr uint64_t gibibyte = 1 << 30;
        finding.fix = text::format("sudo sysctl vm.nr_hugepages={}", gibibyte / huge);
    }
    return finding;
}

Finding iommu() {
    const size_t groups = count_entries("/sys/kernel/iommu_groups");
    if (groups == 0) {
        return {"iommu", "off, so a card needs contiguous memory within its address width"};
    }
    return {"iommu", text::format("on, with {} groups; give cards bus addresses, not physical ones",
                                  groups)};
}

Finding numa() {
    const std::string nodes = first_line("/sys/devices/system/node/has_memory");
    const bool several = nodes.find_first_of(",-") != std::string::npos;
    return {"numa", text::format("{} of RAM {}", size_text(ram_size()),
                                 several ? "on nodes " + nodes + "; a buffer prefers its GPU's"
                                         : "on one node")};
}

} // namespace

void check_machine(Diagnosis &diagnosis) {
    diagnosis.add(huge_pages(diagnosis.module.has_value()));
    diagnosis.add(iommu());
    diagnosis.add(numa());
}

} // namespace tool
