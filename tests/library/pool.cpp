// SPDX-License-Identifier: MIT
// Pools, without a GPU.
#include <atomic>
#include <thread>
#include <vector>

#include "backends.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

BACKEND_TEST(a_pools_slots_are_distinct_and_page_aligned) {
    constexpr size_t size = 640 * 481;
    constexpr size_t count = 70;
    Pool pool{size, count, {.backend = backend}};
    const size_t stride = pool.buffer().info().segment_size;
    assert_in_range(stride, size, size + page - 1);
    assert_int_equal(pool.buffer().info().segment_count, count);

    std::vector<Slot> slots;
    while (auto slot = pool.try_acquire()) {
        assert_int_equal(slot->size(), size);
        assert_int_equal(slot->offset(), slot->index() * stride);
        assert_ptr_equal(slot->host().data(), &pool.buffer().host()[slot->offset()]);
        fill(slot->host(), slots.size());
        slots.push_back(std::move(*slot));
    }
    assert_int_equal(slots.size(), count);
    for (size_t i = 0; i < count; ++i) {
        assert_true(is_filled(slots[i].host(), i));
    }
}

TEST(acquire_times_out_or_is_woken) {
    Pool pool{1, 1};
    std::optional<Slot> held = pool.acquire();
    const auto start = std::chrono::steady_clock::now();
    assert_false(pool.try_acquire(20ms).has_value());
    assert_true(std::chrono::steady_clock::now() - start >= 20ms);
    assert_false(pool.try_acquire(-1ns).has_value());

    const std::jthread releaser{[&held] {
        std::this_thread::sleep_for(20ms);
        held.reset();
    }};
    assert_true(pool.try_acquire(std::chrono::nanoseconds::max()).has_value());
}

TEST(a_slot_cannot_be_released_twice) {
    Pool pool{1, 2};
    const size_t index = pool.acquire().index();
    assert_int_equal(gpubuf_pool_release(pool.handle(), index), GPUBUF_ERROR_INVALID);
    assert_contains(gpubuf_last_error(), "not acquired");
    assert_int_equal(gpubuf_pool_release(pool.handle(), SIZE_MAX), GPUBUF_ERROR_INVALID);
    assert_int_equal(gpubuf_pool_release_after(pool.handle(), index, nullptr, no_gpu),
                     GPUBUF_ERROR_INVALID);
}

TEST(threads_never_share_a_slot_or_miss_a_wake_up) {
    constexpr uint64_t rounds = 20'000;
    constexpr size_t threads = 6;
    Pool pool{sizeof(uint64_t), 2};
    {
        std::vector<std::jthread> workers(threads);
        for (std::jthread &worker : workers) {
            worker = std::jthread{[&pool] {
                for (uint64_t round = 0; round < rounds; ++round) {
                    const Slot slot = pool.acquire();
                    const uint64_t count = slot.host<uint64_t>()[0];
                    if (round % 64 == 0) {
                        std::this_thread::yield();
                    }
                    slot.host<uint64_t>()[0] = count + 1;
                }
            }};
        }
    }
    const Slot first = pool.acquire();
    const Slot second = pool.acquire();
    assert_int_equal(first.host<uint64_t>()[0] + second.host<uint64_t>()[0], threads * rounds);
}

// A search from slot 0 each time would be quadratic, and would find slot 0 here.
TEST(a_search_for_a_slot_goes_on_from_the_last_one) {
    Pool pool{1, 6};
    std::vector<std::optional<Slot>> slots(6);
    for (auto &slot : slots) {
        slot = pool.acquire();
    }
    for (const size_t index : {0, 4, 3}) {
        slots[index].reset();
    }
    for (const size_t index : {3, 4, 0}) {
        slots[index] = pool.acquire();
        assert_int_equal(slots[index]->index(), index);
    }
}
