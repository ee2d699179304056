// SPDX-License-Identifier: MIT
// Huge pages, the IOMMU, NUMA and the network. gpubuf works with any of them, so none is ever a
// problem.
#include "doctor.hpp"
#include "machine.hpp"
#include "text.hpp"

#include <filesystem>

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

Finding socket_buffer() {
    constexpr uint64_t enough = 32 << 20;
    const uint64_t limit = number_in("/proc/sys/net/core/rmem_max");
    Finding finding{"socket buffer", text::format("at most {}", size_text(limit))};
    if (limit < enough / 4) {
        finding.detail += "; a camera on a network with larger frames may lose packets";
        finding.fix = text::format("sudo sysctl net.core.rmem_max={}", enough);
    }
    return finding;
}

// Of the wired cards, whose link is up.
Finding mtu() {
    constexpr uint64_t jumbo = 9000;
    Finding finding{"mtu", ""};
    std::error_code missing;
    for (const auto &entry : std::filesystem::directory_iterator{"/sys/class/net", missing}) {
        const std::filesystem::path &card = entry.path();
        if (exists(card / "device", missing) && !exists(card / "wireless", missing) &&
            first_line(card / "operstate") == "up") {
            const uint64_t size = number_in(card / "mtu");
            finding.detail += text::format("{}{} on {}", finding.detail.empty() ? "" : ", ", size,
                                           printable(card.filename().string()));
            finding.fix = size < jumbo
                              ? text::format("sudo ip link set dev INTERFACE mtu {}", jumbo)
                              : finding.fix;
        }
    }
    finding.detail += finding.detail.empty() ? "no wired network is up"
                      : finding.fix.empty()
                          ? ""
                          : "; on a GigE Vision camera's own network, jumbo frames save CPU time";
    return finding;
}

} // namespace

void check_machine(Diagnosis &diagnosis) {
    diagnosis.add(huge_pages(diagnosis.module.has_value()));
    diagnosis.add(iommu());
    diagnosis.add(numa());
    diagnosis.add(socket_buffer());
    diagnosis.add(mtu());
}

} // namespace tool
