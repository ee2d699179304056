// SPDX-License-Identifier: MIT
// Python's arguments as the library's, with errors that name the argument.
#pragma once

#include "binding.hpp"

namespace gpubuf::python {

template <class T = uint64_t> T natural(int64_t value, const char *name) {
    if (!std::in_range<T>(value) || value < 0) {
        fail(std::string{name} + " is " + std::to_string(value) + ", which is " +
             (value < 0 ? "negative" : "too large"));
    }
    return static_cast<T>(value);
}

/// None is `absent`.
inline int ordinal(std::optional<int64_t> value, int absent, const char *name) {
    return value ? natural<int>(*value, name) : absent;
}

inline constexpr std::chrono::nanoseconds longest_duration = std::chrono::years{100};

std::chrono::nanoseconds duration_of(double seconds, const char *name);

/// The C ABI would quietly cut a text at a NUL.
std::string text_of(std::string text, const char *name);

inline uint32_t fourcc_of(const std::string &name) {
    return parse_fourcc(text_of(name, "fourcc"));
}

/// Frames a second: a whole number, a numerator and a denominator, or None.
using FrameRate = std::optional<std::variant<int64_t, std::pair<int64_t, int64_t>>>;

Fraction fraction_of(const FrameRate &rate);

/// The words, and the Literal of them for the stubs.
template <size_t... Size> constexpr auto word_list(const char (&...word)[Size]) {
    using nb::detail::const_name;
    const auto choices = nb::detail::concat_maybe(const_name<Size == 1>(
        const_name(""), const_name("'") + const_name(word) + const_name("'"))...);
    return std::pair{std::array{std::string_view{word}...},
                     const_name("typing.Literal[") + choices + const_name("]")};
}

/// An enum's values as Python writes them, in order from 0. One that cannot be chosen is empty.
template <class Enum> inline constexpr auto words_of = nullptr;
template <>
inline constexpr auto words_of<Backend> = word_list("auto", "module", "hugetlb", "thp", "pages", "",
                                                    "device");
template <> inline constexpr auto words_of<ReadMode> = word_list("every", "latest");
template <>
inline constexpr auto words_of<Transport> = word_list("auto", "dmabuf", "userptr", "mmap");
template <>
inline constexpr auto words_of<Encoding> = word_list("unknown", "bt601", "bt709", "bt2020",
                                                     "smpte240m");
template <> inline constexpr auto words_of<Interpolation> = word_list("bilinear", "bicubic");
template <> inline constexpr auto words_of<Range> = word_list("unknown", "limited", "full");
template <>
inline constexpr auto words_of<FieldOrder> = word_list("unknown", "progressive", "top_first",
                                                       "bottom_first", "sequential_top_first",
                                                       "sequential_bottom_first", "alternate",
                                                       "top_only", "bottom_only");

template <class Enum> std::string_view word_for(Enum value) {
    return words_of<Enum>.first.at(static_cast<size_t>(value));
}

size_t index_of(nb::handle word, std::span<const std::string_view> words, const char *name);

/// A str that names one of an enum's values, and is a Literal in the stubs.
template <class Enum> struct Choice : nb::str {
    using nb::str::str;
    static constexpr auto Name = words_of<Enum>.second;

    [[nodiscard]] Enum get(const char *name) const {
        return static_cast<Enum>(index_of(*this, words_of<Enum>.first, name));
    }
};

MemoryOptions memory_options(std::optional<int64_t> gpu, std::optional<int64_t> node,
                             const Choice<Backend> &backend, bool contiguous, int64_t segment_size,
                             int64_t alignment, int64_t max_phys_addr, std::string label);

/// Defines __init__ with `Args`, then the memory options as keywords, and calls
/// T{Args..., MemoryOptions}. `names` names the Args, and has the nb::kw_only().
template <class... Args, class T, class... Names>
void def_allocating_init(nb::class_<T> &type, const char *doc, const Names &...names) {
    type.def(
        "__init__",
        [](T *self, Args... args, std::optional<int64_t> gpu, std::optional<int64_t> node,
           const Choice<Backend> &backend, bool contiguous, int64_t segment_size, int64_t alignment,
           int64_t max_phys_addr, const std::string &label) {
            new (self) T{args..., memory_options(gpu, node, backend, contiguous, segment_size,
                                                 alignment, max_phys_addr, label)};
        },
        names..., "gpu"_a = nb::none(), "node"_a = nb::none(), "backend"_a = "auto",
        "contiguous"_a = false, "segment_size"_a = 0, "alignment"_a = 0, "max_phys_addr"_a = 0,
        "label"_a = "", doc);
}

} // namespace gpubuf::python
