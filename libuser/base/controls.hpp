// SPDX-License-Identifier: MIT
// What every source's controls share: finding one by name, and the type and range of its value.
#pragma once

#include <gpubuf/cxx/source.hpp>

namespace gpubuf::impl {

class Controls {
public:
    explicit Controls(const gpubuf_source &source) noexcept : source_{source} {}

    /// All zeros after the last one.
    [[nodiscard]] gpubuf_control after(uint32_t id) const;

    /// In the control's own type, unless another is asked for.
    [[nodiscard]] gpubuf_value get(std::string_view name, std::optional<int> type = {}) const;
    void set(std::string_view name, const gpubuf_value &value) const;

    /// "NAME=VALUE", where the value is read as the control's type.
    void apply(std::string_view setting) const;

private:
    [[nodiscard]] gpubuf_control find(std::string_view name) const;
    void set(const gpubuf_control &control, const gpubuf_value &given) const;

    const gpubuf_source source_;
};

} // namespace gpubuf::impl
