// SPDX-License-Identifier: MIT
#include "arguments.hpp"

#include <cmath>

namespace gpubuf::python {

std::chrono::nanoseconds duration_of(double seconds, const char *name) {
    if (std::isnan(seconds) || seconds < 0) {
        fail(std::string{name} + " must be a number of seconds, 0 or more");
    }
    const std::chrono::duration<double> wanted{seconds};
    return wanted < longest_duration ? std::chrono::ceil<std::chrono::nanoseconds>(wanted)
                                     : longest_duration;
}

std::string text_of(std::string text, const char *name) {
    if (text.find('\0') != std::string::npos) {
        fail(std::string{name} + " has a NUL character in it");
    }
    return text;
}

Fraction fraction_of(const FrameRate &rate) {
    if (!rate) {
        return {};
    }
    const auto *whole = std::get_if<int64_t>(&*rate);
    const auto [numerator, denominator] =
        whole != nullptr ? std::pair{*whole, int64_t{1}} : std::get<1>(*rate);
    if (numerator <= 0 || denominator <= 0) {
        fail("frame_rate must be positive, such as 30 or (30000, 1001), or None");
    }
    return {natural<uint32_t>(numerator, "frame_rate"),
            natural<uint32_t>(denominator, "frame_rate")};
}

size_t index_of(nb::handle word, std::span<const std::string_view> words, const char *name) {
    std::string choices;
    for (size_t index = 0; index < words.size(); ++index) {
        if (words[index].empty()) {
            continue;
        }
        if (word.equal(nb::cast(words[index]))) {
            return index;
        }
        choices.append(choices.empty() ? "'" : ", '").append(words[index]).append("'");
    }
    fail(std::string{name} + " is " + nb::repr(word).c_str() + ", which is not one of " + choices);
}

MemoryOptions memory_options(std::optional<int64_t> gpu, std::optional<int64_t> node,
                             const Choice<Backend> &backend, bool contiguous, int64_t segment_size,
                             int64_t alignment, int64_t max_phys_addr, std::string label) {
    return {.gpu = ordinal(gpu, no_gpu, "gpu"),
            .node = ordinal(node, any_node, "node"),
            .backend = backend.get("backend"),
            .contiguous = contiguous,
            .segment_size = natural(segment_size, "segment_size"),
            .alignment = natural(alignment, "alignment"),
            .max_phys_addr = natural(max_phys_addr, "max_phys_addr"),
            .label = text_of(std::move(label), "label")};
}

} // namespace gpubuf::python
