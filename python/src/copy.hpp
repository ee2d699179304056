// SPDX-License-Identifier: MIT
// The copies that from_dlpack(view, copy=True) asks for. They are writable, and hold no slot.
#pragma once

#include "view.hpp"

namespace gpubuf::python {

HostView copy_of(const HostView &view, std::optional<intptr_t> consumer_stream);

/// In device memory. The copy follows the work on the view's stream, and the consumer's follows it.
DeviceView copy_of(const DeviceView &view, std::optional<intptr_t> consumer_stream);

} // namespace gpubuf::python
