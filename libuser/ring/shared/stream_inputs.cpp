// SPDX-License-Identifier: MIT
#include "ring/shared/stream_inputs.hpp"

#include <algorithm>

namespace gpubuf::impl {
namespace {

struct InputEntry {
    [[nodiscard]] bool is_on(const Tie &other) const noexcept {
        return tie.id == other.id && tie.context == other.context;
    }

    Tie tie;
    Input input;
    uint64_t used_at = 0; // first, by a slot; 0 until then
    bool superseded = false;
};

struct InputTable {
    std::mutex mutex;
    std::vector<InputEntry> entries; // newest first
};

// A process that follows no frame never takes the table's lock.
std::atomic<bool> any_stream_input;
std::atomic<uint64_t> input_clock;

template <class Visit> void use_inputs(const Ties &ties, Visit visit) {
    if (!any_stream_input) {
        return;
    }
    auto &table = of_this_process<InputTable>();
    const std::lock_guard lock{table.mutex};
    for (const Tie &tie : ties.all()) {
        for (InputEntry &entry : table.entries) {
            if (entry.is_on(tie)) {
                if (entry.used_at == 0 && !entry.superseded) {
                    entry.used_at = ++input_clock;
                }
                visit(entry);
            }
        }
    }
}

} // namespace

bool any_missed(const Inputs &inputs) noexcept {
    return std::ranges::any_of(inputs, &Input::missed);
}

uint64_t StreamInputs::now() noexcept {
    return input_clock;
}

void StreamInputs::add(const Tie &tie, const Input &input) {
    auto &table = of_this_process<InputTable>();
    const std::lock_guard lock{table.mutex};
    any_stream_input = true;
    for (InputEntry &entry : table.entries) {
        if (entry.is_on(tie) && entry.input.fate == input.fate) {
            entry = {tie,
                     {input.fate, std::max(entry.input.bytes, input.bytes),
                      entry.input.whole || input.whole}};
            return;
        }
    }
    table.entries.insert(table.entries.begin(), {tie, input});
}

// This also bounds the table. A closed input matters only if it was missed, and then the newest one
// that is superseded, and the newest one that is not, stand for the older ones.
void StreamInputs::on_tie(const Tie &tie, const Fate *fate) noexcept {
    if (!any_stream_input) {
        return;
    }
    auto &table = of_this_process<InputTable>();
    const std::lock_guard lock{table.mutex};
    for (InputEntry &entry : table.entries) {
        entry.superseded |= entry.is_on(tie) && entry.input.fate.get() != fate &&
                            (entry.used_at != 0 || entry.input.fate->reported);
    }
    std::array<bool, 2> kept{};
    std::erase_if(table.entries, [&](const InputEntry &entry) {
        return entry.input.fate->closed &&
               (!entry.input.missed() ||
                (entry.is_on(tie) && std::exchange(kept[entry.superseded ? 1 : 0], true)));
    });
}

Inputs StreamInputs::of(const Ties &ties, uint64_t tied_at) {
    Inputs inputs;
    use_inputs(ties, [&](const InputEntry &entry) {
        if (!entry.superseded || !entry.input.fate->released || entry.used_at > tied_at) {
            inputs.push_back(entry.input);
        }
    });
    return inputs;
}

void StreamInputs::discard(const Ties &ties) noexcept {
    use_inputs(ties, [](const InputEntry & /*entry*/) {});
}

} // namespace gpubuf::impl
