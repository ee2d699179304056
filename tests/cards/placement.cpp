// SPDX-License-Identifier: MIT
// Alignment, address limits and NUMA nodes, in a guest with two nodes of 4 GiB. The first has all
// the memory below 4 GiB.
#include <algorithm>

#include "collapse.hpp"
#include "machine.hpp"

using namespace gpubuf;
using namespace test;

namespace {

// Where QEMU puts the second node, and a card on it.
constexpr uint64_t second_node_start = 6 * GiB;
constexpr const char *far_card = "0000:80:00.0";

void assert_on_node(const Buffer &buffer, int node) {
    assert_int_equal(buffer.info().node, node);
    for (const uint64_t frame : frames(buffer.host())) {
        assert_int_equal(frame * page >= second_node_start, node);
    }
}

void run_on_node(int node) {
    run_on_cpu(node); // each node has one CPU
}

const char *last_source() {
    return module_entries().back().source;
}

void assert_each_node_gives(Backend backend) {
    for (const int node : {0, 1}) {
        run_on_node(1 - node);
        for (const size_t size : {2 * MiB, 16 * MiB}) {
            assert_on_node(Buffer{size, {.node = node, .backend = backend}}, node);
        }
        assert_on_node(Buffer{16 * MiB}, 1 - node);
    }
}

void assert_follows_the_gpu(Backend backend) {
    assert_contains(read_file(std::string{"/sys/bus/pci/devices/"} + far_card + "/numa_node"), "1");
    setenv("STAND_IN_PCI_ADDRESS", far_card, 1);
    run_on_node(0);
    assert_on_node(Buffer{16 * MiB, {.gpu = 0, .backend = backend}}, 1);
    assert_on_node(Buffer{16 * MiB, {.gpu = 0, .node = 0, .backend = backend}}, 0);
}

} // namespace

TEST(numa_each_node_gives_what_was_asked_of_it) {
    assert_each_node_gives(Backend::module);
    assert_each_node_gives(Backend::pages);
}

TEST(numa_places_transparent_huge_pages_too) {
    require_collapse();
    assert_each_node_gives(Backend::thp);
    assert_follows_the_gpu(Backend::thp);
}

TEST(numa_a_node_that_does_not_exist_or_cannot_serve_is_an_error) {
    assert_error(GPUBUF_ERROR_INVALID, "no NUMA node 2", [] { Buffer(MiB, {.node = 2}); });
    auto wanted = request(MiB);
    wanted.node = 2;
    for (const uint32_t flags : {GPUBUF_ALLOC_ON_NODE, GPUBUF_ALLOC_NEAR_NODE}) {
        wanted.flags = flags;
        assert_int_equal(try_alloc(open_device(), wanted), ENODEV);
    }
    for (const size_t size : {MiB, 16 * MiB}) {
        assert_error(GPUBUF_ERROR_NO_MEMORY, "on node 1",
                     [size] { Buffer(size, {.node = 1, .max_phys_addr = UINT32_MAX}); });
    }
}

TEST(numa_the_default_is_the_node_nearest_the_gpu) {
    assert_follows_the_gpu(Backend::module);
    assert_on_node(Buffer{16 * MiB, {.gpu = 0, .max_phys_addr = UINT32_MAX}}, 0); // only preferred
}

TEST(numa_the_reserve_serves_its_own_node) {
    const Reloaded module{"reserve=32M reserve_node=1"};
    for (const int node : {0, 1}) {
        const Buffer buffer{16 * MiB, {.node = node}};
        assert_on_node(buffer, node);
        assert_string_equal(last_source(), node == 1 ? "reserve" : "huge");
    }
    assert_int_equal(module_info().reserve_free, 32 * MiB);
}

TEST(placement_aligns_each_segment) {
    for (const size_t alignment : {64 * KiB, 4 * MiB, 8 * MiB, GiB}) {
        for (const size_t size : {page, 6 * MiB}) {
            const Buffer buffer{2 * size, {.segment_size = size, .alignment = alignment}};
            const auto actual = frames(buffer.host());
            assert_int_equal(actual.front() * page % alignment, 0);
            assert_int_equal(actual[size / page] * page % alignment, 0);
        }
    }
}

TEST(placement_keeps_every_byte_under_the_limit) {
    for (const uint64_t limit : {uint64_t{256 * MiB - 1}, uint64_t{UINT32_MAX}, 5 * GiB + 12'345}) {
        for (const size_t size : {page, 4 * MiB, 6 * MiB}) {
            run_on_node(1);
            const Buffer buffer{3 * size, {.segment_size = size, .max_phys_addr = limit}};
            assert_in_range(std::ranges::max(frames(buffer.host())) * page + page - 1, 0, limit);
            assert_true(is_zero(buffer.host()));
        }
    }
    assert_error(GPUBUF_ERROR_NO_MEMORY, "at or below 0xfff",
                 [] { Buffer(MiB, {.max_phys_addr = 0xfff}); });
}

// The first node has only 2 GiB above 4 GiB, so the rest must come from the other node.
TEST(placement_leaves_low_memory_for_last) {
    run_on_node(0);
    const Buffer buffer{2304 * MiB, {.segment_size = 64 * MiB}};
    for (size_t offset = 0; offset < buffer.size(); offset += 64 * MiB) {
        assert_true(buffer.phys_addr(offset) > UINT32_MAX);
    }
    assert_int_equal(buffer.info().node, any_node);
}
