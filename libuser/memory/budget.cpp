// SPDX-License-Identifier: MIT
#include "memory/budget.hpp"

#include "base/error.hpp"
#include "os/mapping.hpp"
#include "size.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <optional>

namespace gpubuf::impl {
namespace {

std::atomic<uint64_t> bytes_charged;

const char *setting_of(const char *name) {
    const char *setting = secure_getenv(name);
    return setting != nullptr && *setting != '\0' ? setting : nullptr;
}

// "40", " 40 " and "40%" all mean 40.
unsigned parse_percent(const char *setting) {
    std::string_view text{setting};
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    text = text.substr(0, text.find_last_not_of(" \t\r\n%") + 1);

    unsigned percent = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), percent);
    if (error != std::errc{} || end != text.end() || percent > 100) {
        fail(GPUBUF_ERROR_INVALID, "GPUBUF_PROCESS_MAX_PERCENT is ", quote(setting),
             ": give a whole number from 0 to 100");
    }
    return percent;
}

struct Cap {
    uint64_t bytes;
    std::optional<unsigned> percent; // none if GPUBUF_PROCESS_MAX_SIZE is what binds
};

Cap share_of_ram(unsigned percent) {
    return {uint64_t(sysconf(_SC_PHYS_PAGES)) * percent / 100 * page_size(), percent};
}

Cap fixed_size(const char *setting) {
    try {
        return {parse_size(setting), std::nullopt};
    } catch (const Error &failure) {
        fail(failure.code(), "GPUBUF_PROCESS_MAX_SIZE: ", failure.what());
    }
}

// Either setting replaces the default, and the lower wins if there are both.
Cap process_cap() {
    const char *percent = setting_of("GPUBUF_PROCESS_MAX_PERCENT");
    const char *size = setting_of("GPUBUF_PROCESS_MAX_SIZE");
    if (percent == nullptr) {
        return size != nullptr ? fixed_size(size) : share_of_ram(geteuid() == 0 ? 50 : 25);
    }
    const Cap share = share_of_ram(parse_percent(percent));
    const Cap fixed = size != nullptr ? fixed_size(size) : share;
    return fixed.bytes < share.bytes ? fixed : share;
}

} // namespace

Charge::Charge(size_t bytes) : bytes_{bytes} {
    const auto [cap, percent] = process_cap();
    uint64_t used = bytes_charged;
    do {
        if (bytes > cap || used > cap - bytes) {
            fail(GPUBUF_ERROR_LIMIT, "this process holds ", size_text(used), ", and its cap is ",
                 size_text(cap),
                 percent
                     ? concat(" (", *percent, "% of RAM); raise it with GPUBUF_PROCESS_MAX_PERCENT")
                     : "; raise GPUBUF_PROCESS_MAX_SIZE");
        }
    } while (!bytes_charged.compare_exchange_weak(used, used + bytes));
}

Charge::~Charge() {
    bytes_charged -= bytes_;
}

} // namespace gpubuf::impl
