// SPDX-License-Identifier: MIT
// The pin that CUDA registration takes, by way of the module in ../pin.
#include <algorithm>

#include "machine.hpp"

using namespace test;

namespace {

void device_writes(int pinned, size_t size, uint64_t seed) {
    const Mapping data{size};
    fill(data, seed);
    assert_int_equal(pwrite(pinned, data.data(), size, 0), size);
}

bool device_reads(int pinned, size_t size, uint64_t seed) {
    const Mapping data{size};
    assert_int_equal(pread(pinned, data.data(), size, 0), size);
    return is_filled(data, seed);
}

// A pin that migrated the pages would leave both sides working, but no longer contiguous.
void assert_pinned_in_place(Bytes memory) {
    const auto before = frames(memory);
    fill(memory, 1);
    const Fd pinned = pin(memory);
    assert_true(frames(memory) == before);
    assert_true(device_reads(pinned, memory.size(), 1));
    device_writes(pinned, memory.size(), 2);
    assert_true(is_filled(memory, 2));
}

void assert_outside_the_movable_zone() {
    const std::string zones = read_file("/proc/zoneinfo");
    const size_t zone = zones.find("Movable");
    assert_true(number_after(zones, "managed", zone) > 0);
    const uint64_t start = number_after(zones, "start_pfn:", zone);

    for (const auto &wanted : {request(buddy_size, 64), request(huge_size), request(64 * MiB)}) {
        const Mapping memory{allocate(wanted), wanted.segment_size * wanted.segment_count};
        const auto all = frames(memory);
        assert_true(*std::max_element(all.begin(), all.end()) < start);
        assert_pinned_in_place(memory);
    }
}

// Exists only where it has something to judge. The suite table asks for it by name.
[[maybe_unused]] const bool has_movable_zone = [] {
    if (read_file("/proc/cmdline").find("movablecore=") == std::string::npos) {
        return false;
    }
    const Register test{"buffers_stay_out_of_the_movable_zone", assert_outside_the_movable_zone};
    return true;
}();

} // namespace

TEST(pin_that_ends_before_close) {
    for (const auto &wanted : {request(buddy_size), request(huge_size), request(huge_size, 3)}) {
        const Usage usage;
        {
            const Fd file = allocate(wanted);
            assert_pinned_in_place(Mapping{file, wanted.segment_size * wanted.segment_count});
        }
        assert_int_equal(usage.bytes(), 0);
    }
}

TEST(pin_that_starts_after_close) {
    const Usage usage;
    assert_pinned_in_place(Mapping{open_device(), huge_size});
    assert_int_equal(usage.bytes(), 0);
}

TEST(pin_faults_in_an_emptied_mapping) {
    const Mapping memory{open_device(), huge_size};
    assert_return_code(madvise(memory.data(), memory.size(), MADV_DONTNEED), errno);
    device_writes(pin(memory), huge_size, 1);
    assert_true(is_filled(memory, 1));
    assert_true(is_one_run(frames(memory)));
}

TEST(pin_that_outlives_the_buffer_keeps_it_whole_and_charged) {
    for (const size_t size : {buddy_size, huge_size}) {
        const Usage usage;
        Mapping memory{open_device(), size};
        const auto lingering = frames(memory);
        Fd pinned = pin(memory.last(size / 2));
        memory.unmap();
        device_writes(pinned, size / 2, 1);

        // Long enough for the module's timer to have looked.
        assert_false(eventually([&] { return usage.lingering() != size; }, 2));
        assert_int_equal(usage.bytes(), size);
        {
            const Mapping others{allocate(size, 8), 8 * size};
            assert_false(have_common_frame(lingering, frames(others)));
            fill(others, 2);
        }
        assert_true(device_reads(pinned, size / 2, 1));

        pinned.close();
        assert_true(usage.returns_to_zero());
    }
}

TEST(pin_taken_twice_lingers_until_both_end) {
    const Usage usage;
    Mapping memory{open_device(), buddy_size};
    Fd first = pin(memory), second = pin(memory.first(page));
    memory.unmap();
    first.close();
    allocate(page); // makes the module look again
    assert_int_equal(usage.lingering(), buddy_size);
    second.close();
    assert_true(usage.returns_to_zero());
}

TEST(pin_ends_with_its_process) {
    const Usage usage;
    in_child([] {
        const Mapping memory{open_device(), huge_size};
        const Fd pinned = pin(memory);
        _exit(0);
    });
    assert_true(usage.returns_to_zero());
}
