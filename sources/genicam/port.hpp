// SPDX-License-Identifier: MIT
// A GenTL camera's registers as an ArvDevice, so that Aravis's engine gives its features.
#pragma once

#include "genicam/aravis.hpp"
#include "genicam/producer.hpp"

namespace gpubuf::sources::genicam::gentl {

class Port {
public:
    /// Reads the camera's description.
    Port(const Producer &producer, Handle port);
    Port(const Port &) = delete;
    Port &operator=(const Port &) = delete;

    [[nodiscard]] Object *device() const noexcept { return device_.get(); }

    /// Whether the register that was read first can still be read.
    [[nodiscard]] bool answers() const noexcept;

private:
    static TypeId device_type();
    static Port &of(Object *device);
    [[nodiscard]] std::string description_url() const;
    [[nodiscard]] std::string description() const;
    int transfer(bool writes, uint64_t address, uint32_t size, void *bytes,
                 GlibError **error) noexcept;

    const Producer &producer_;
    Handle port_;
    mutable std::mutex mutex_; // takes turns at the port, and guards the next
    std::optional<std::pair<uint64_t, uint32_t>> known_register_; // its address and size
    std::string xml_;
    Owned device_;
    Owned engine_;
};

} // namespace gpubuf::sources::genicam::gentl
