// SPDX-License-Identifier: MIT
// What the stress run, the fuzzer and the injected failures share. Their guests have the cards.
#pragma once

#include <initializer_list>
#include <random>

#include "../cards/cards.hpp"

namespace test {

/// ATTACH's argument for wide_card.
inline constexpr gpubuf_ioc_attach to_wide_card{0, 64, 0, 0, 0x10, 0, 0};

class Random {
public:
    explicit Random(uint64_t seed) : engine_{seed} {}

    uint64_t any() { return engine_(); }
    uint32_t below(uint64_t limit) { return static_cast<uint32_t>(any() % limit); }
    bool one_in(uint32_t chances) { return below(chances) == 0; }

    template <typename Value> Value one_of(std::initializer_list<Value> values) {
        return values.begin()[below(values.size())];
    }

private:
    std::mt19937_64 engine_;
};

/// GPUBUF_SEED, or 1. Prints it.
uint64_t chosen_seed();

/// Loads the test-only importer unless it is loaded, and opens it.
Fd open_importer();

/// Has the module look at its lingering buffers now, and not at its next poll.
void reap_lingering();

/// Asserts that nothing is charged, listed or taken from the reserve, and nothing holds the module.
void assert_module_is_idle();

} // namespace test
