// SPDX-License-Identifier: MIT
#include "memory/numa.hpp"

#include "os/error.hpp"
#include "os/procfs.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include <linux/mempolicy.h>
#include <sys/syscall.h>

namespace gpubuf::impl {
namespace {

bool has_node_folder(int node) {
    return access(concat("/sys/devices/system/node/node", node).c_str(), F_OK) == 0;
}

bool has_one_node() {
    std::string online;
    std::ifstream{"/sys/devices/system/node/online"} >> online;
    return online.empty() || online == "0";
}

} // namespace

bool node_exists(int node) {
    return has_node_folder(node) || (node == 0 && has_one_node());
}

int node_of_pci_device(std::string address) {
    for (char &letter : address) {
        letter = letter >= 'A' && letter <= 'F' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    const auto node = read_number("/sys/bus/pci/devices/" + address + "/numa_node");
    return static_cast<int>(node.value_or(GPUBUF_ANY_NODE));
}

void prefer_node(const Mapping &mapping, int node) noexcept {
    constexpr size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
    constexpr size_t max_nodes = 1024;
    if (static_cast<size_t>(node) >= max_nodes) {
        return;
    }
    std::array<unsigned long, max_nodes / word_bits> mask{};
    mask[node / word_bits] = 1UL << node % word_bits;
    syscall(SYS_mbind, mapping.data(), mapping.size(), MPOL_PREFERRED, mask.data(), max_nodes + 1,
            0);
}

int node_of(const Mapping &mapping, size_t stride) {
    if (has_one_node()) {
        return 0;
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
            return GPUBUF_ANY_NODE;
        }
        node = node == GPUBUF_ANY_NODE ? nodes[0] : node;
        if (node < 0 || std::count(nodes.begin(), nodes.begin() + count, node) != ssize_t(count)) {
            return GPUBUF_ANY_NODE;
        }
    }
    return node;
}

} // namespace gpubuf::impl
