// SPDX-License-Identifier: MIT
// What the fuzzers share. Each .cpp file here is one libFuzzer program.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include <poll.h>

/// A property that no input may break. libFuzzer saves the input that does.
#define REQUIRE(condition)                                                                         \
    ((condition) ? void()                                                                          \
                 : (std::fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition),   \
                    std::abort()))

#define FUZZER(name)                                                                               \
    static void name(std::string_view bytes);                                                      \
    extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {                         \
        name({data, size});                                                                        \
        return 0;                                                                                  \
    }                                                                                              \
    static void name(std::string_view bytes)

namespace fuzz {

/// The input as a series of choices. Past its end each is 0, which is always the harmless one.
class Choices {
public:
    explicit Choices(std::string_view bytes) : rest_{bytes} {}

    [[nodiscard]] bool done() const { return rest_.empty(); }

    /// For a `limit` of up to 65,536.
    size_t below(size_t limit) { return take(limit > 256 ? 2 : 1) % limit; }
    bool flag() { return below(2) != 0; }

    /// Small, or near a power of two, or near `usual`, or anything.
    uint64_t number(uint64_t usual) {
        const size_t kind = below(5);
        if (kind == 4) {
            return take(8);
        }
        const uint64_t bases[] = {usual, 0, usual, 1};
        const uint64_t base = bases[kind] << (kind >= 2 ? below(64) : 0);
        return base + static_cast<int8_t>(take(1));
    }

    /// Changes one aligned word of 4 or 8 bytes, or fills a run of bytes.
    void damage(std::span<std::byte> bytes) {
        const size_t kind = below(8);
        const size_t width = kind % 2 == 0 && bytes.size() >= 8 ? 8 : 4;
        const auto rest = bytes.subspan(below(bytes.size() / width) * width);
        if (kind == 7) {
            const size_t length = std::min(below(512), rest.size());
            std::fill_n(rest.begin(), length, std::byte(take(1)));
            return;
        }
        uint64_t word = 0;
        __builtin_memcpy(&word, rest.data(), width);
        word = number(word);
        __builtin_memcpy(rest.data(), &word, width);
    }

private:
    uint64_t take(size_t count) {
        uint64_t value = 0;
        for (size_t i = 0; i < count && !done(); ++i, rest_.remove_prefix(1)) {
            value |= uint64_t{static_cast<uint8_t>(rest_.front())} << (8 * i);
        }
        return value;
    }

    std::string_view rest_;
};

/// Whether it has nothing that a terminal would obey.
inline bool is_printable(std::string_view text) {
    uint8_t previous = 0;
    for (const uint8_t byte : text) {
        if (byte < 0x20 || byte == 0x7f || (previous == 0xc2 && byte >= 0x80 && byte < 0xa0)) {
            return false;
        }
        previous = byte;
    }
    return true;
}

/// Whether each UTF-8 character has as many bytes as its first one announces.
inline bool has_whole_characters(std::string_view text) {
    int owed = 0;
    for (const uint8_t byte : text) {
        if ((owed != 0) != (byte >> 6 == 2)) {
            return false;
        }
        owed = owed != 0 ? owed - 1 : (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
    }
    return owed == 0;
}

inline void require_cause(std::string_view message, std::initializer_list<const char *> causes) {
    const auto is_named = [message](const char *cause) {
        return message.find(cause) != message.npos;
    };
    if (!is_printable(message) || std::none_of(causes.begin(), causes.end(), is_named)) {
        std::fprintf(stderr, "broken: not printable, or not the cause: %.*s\n",
                     static_cast<int>(message.size()), message.data());
        std::abort();
    }
}

/// A leaked fd takes the lowest free number, so the first few are enough to look at.
inline int open_fds() {
    constexpr int looked_at = 128;
    pollfd fds[looked_at];
    for (int fd = 0; fd < looked_at; ++fd) {
        fds[fd] = {fd, 0, 0};
    }
    REQUIRE(poll(fds, looked_at, 0) >= 0);
    int count = 0;
    for (const pollfd &fd : fds) {
        count += (fd.revents & POLLNVAL) == 0 ? 1 : 0;
    }
    return count;
}

} // namespace fuzz
