// SPDX-License-Identifier: MIT
// A lock-free set of slot numbers.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

namespace gpubuf::impl {

/// Sequentially consistent throughout, so that it can be a Signal's condition.
class SlotSet {
public:
    /// Starts full.
    explicit SlotSet(size_t count) : words_((count + word_bits - 1) / word_bits) {
        for (size_t index = 0; index < count; ++index) {
            put(index);
        }
    }

    void put(size_t index) noexcept {
        words_[index / word_bits] |= uint64_t{1} << index % word_bits;
    }

    /// The lowest, which is the likeliest to be in a cache.
    std::optional<size_t> take() noexcept {
        for (size_t i = 0; i < words_.size(); ++i) {
            for (uint64_t word = words_[i]; word != 0;) {
                if (words_[i].compare_exchange_weak(word, word & (word - 1))) {
                    return i * word_bits + std::countr_zero(word);
                }
            }
        }
        return std::nullopt;
    }

private:
    static constexpr size_t word_bits = 64;

    std::vector<std::atomic<uint64_t>> words_;
};

} // namespace gpubuf::impl
