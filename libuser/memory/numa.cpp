// SPDX-License-Identifier: MIT
#include "memory/numa.hpp"

#include "base/error.hpp"
#include "os/procfs.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include <linux/mempolicy.h>
#include <sys/syscall.h>

namespace gpubuf::impl {
namespace {

bool has_one_node() {
    const std::string online = read_text("/sys/devices/system/node/online");
    return online.empty() || online == "0\n";
}

} // namespace

bool node_exists(int node) {
    return access(concat("/sys/devices/system/node/node", node).c_str(), F_OK) == 0 ||
           (node == 0 && has_one_node());
}

int node_of_pci_device(const std::string &address) {
    const auto node = read_number("/sys/bus/pci/devices/" + address + "/numa_node");
    return static_cast<int>(node.value_or(GPUBUF_ANY_NODE));
}

int prefer_node(const Mapping &mapping, int node) noexcept {
    constexpr size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
    constexpr size_t max_nodes = 1024;
    if (static_cast<size_t>(node) >= max_nodes) {
        return 0;
    }
    std::array<unsigned long, max_nodes / word_bits> mask{};
    mask[node / word_bits] = 1UL << node % word_bits;
    const long result = syscall(SYS_mbind, mapping.data(), mapping.size(), MPOL_PREFERRED,
                                mask.data(), max_nodes + 1, 0);
    return result == 0 ? 0 : errno;
}

Placement placement_of(const Mapping &mapping, size_t stride) {
    if (has_one_node()) {
        return {.node = 0};
    }
    constexpr size_t batch = 512;
    std::array<void *, batch> pages{};
    std::array<int, batch> nodes{};
    int node = GPUBUF_ANY_NODE;
    for (size_t offset = 0; offset < mapping.size();) {
        size_t count = 0;
        for (; count < batch && offset < mapping.size(); offset += stride) {
            pages[count++] = mapping.data() + offset;
        }
        if (syscall(SYS_move_pages, 0, count, pages.data(), nullptr, nodes.data(), 0) != 0) {
            return {.error = errno};
        }
        node = node == GPUBUF_ANY_NODE ? nodes[0] : node;
        if (node < 0 || std::count(nodes.begin(), nodes.begin() + count, node) != ssize_t(count)) {
            return {};
        }
    }
    return {.node = node};
}

void fail_misplaced(int policy_error, int placement_error) {
    const auto is_denied = [](int error) { return error == EPERM || error == ENOSYS; };
    if (is_denied(policy_error) || is_denied(placement_error)) {
        fail(GPUBUF_ERROR_PERMISSION, "a seccomp profile, such as Docker's default one, denies ",
             is_denied(policy_error) ? "mbind" : "move_pages",
             "; allow mbind and move_pages, use the module, or leave the node open");
    }
    if (policy_error == EINVAL) {
        fail(GPUBUF_ERROR_NO_MEMORY,
             "that node has no memory, or is not in the cgroup's cpuset.mems",
             "; add it there, or leave the node open");
    }
    fail(GPUBUF_ERROR_NO_MEMORY, "the kernel did not place it all on that node",
         "; free some memory there, or leave the node open");
}

} // namespace gpubuf::impl
