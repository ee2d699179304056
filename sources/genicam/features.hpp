// SPDX-License-Identifier: MIT
// A camera's GenICam features, as controls. The caller takes turns at all of this.
#pragma once

#include "genicam/aravis.hpp"

namespace gpubuf::sources::genicam {

class Features {
public:
    /// An ArvDevice, which must outlive this.
    explicit Features(Object *device) noexcept : device_{device} {}

    /// Those that the camera's categories list, and any that have been asked for by name.
    std::optional<CameraControl> after(uint32_t id);
    std::optional<CameraControl> named(const std::string &name);

    /// Whether the camera has it, and it can be set now.
    [[nodiscard]] bool can_set(const std::string &name);

    /// An enumeration's value is its entry's name. Any value runs a command.
    [[nodiscard]] ControlValue get(const std::string &name) const;
    void set(const std::string &name, const ControlValue &value) const;

    /// An integer's value, or the number of an enumeration's entry.
    [[nodiscard]] int64_t integer(const std::string &name) const;

    /// The entries of an enumeration that can be chosen now.
    [[nodiscard]] std::vector<std::string> choices(const std::string &name) const;

private:
    enum class Kind { none, command, enumeration, boolean, real, integer, text };

    [[nodiscard]] Object *node(const std::string &name) const;
    [[nodiscard]] Kind kind_of(const std::string &name) const;
    void list(const std::string &name, int depth);
    uint32_t id_of(const std::string &name);

    Object *device_;
    std::vector<std::string> names_; // a control's id is its place here, from 1
    bool is_listed_ = false;
};

std::string joined(const std::vector<std::string> &words);

} // namespace gpubuf::sources::genicam
