// SPDX-License-Identifier: MIT
// The process-wide request to stop reading, from a signal or from the writer thread.
#pragma once

namespace grab::stop {

/// From now on the first SIGINT or SIGTERM requests a stop. The same signal again kills.
void catch_signals();

/// Safe from any thread, and from a signal handler.
void request() noexcept;

[[nodiscard]] bool requested() noexcept;

/// The signal that asked, or 0.
[[nodiscard]] int caught_signal() noexcept;

/// Waits until `fd` can be read. False if a stop was requested first.
[[nodiscard]] bool wait_readable(int fd);

} // namespace grab::stop
