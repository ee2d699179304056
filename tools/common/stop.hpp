// SPDX-License-Identifier: MIT
// The process-wide request to stop reading, from a signal or from any stage.
#pragma once

#include <exception>

namespace stop {

/// A signal came before there was a run to sum up.
struct Interrupted : std::exception {};

/// From now on a signal that asks a process to stop requests that. A second SIGINT, SIGTERM or
/// SIGQUIT kills.
void catch_signals();

/// Safe from any thread, and from a signal handler.
void request() noexcept;

/// The same, because something has gone wrong.
void request_after_failure() noexcept;

[[nodiscard]] bool requested() noexcept;
[[nodiscard]] bool failed() noexcept;

/// Waits until a stop is requested.
void wait() noexcept;

/// For poll(): readable once a stop is requested.
[[nodiscard]] int fd() noexcept;

/// The signal that asked, or 0.
[[nodiscard]] int caught_signal() noexcept;

/// Waits until `fd` can be read. False if a stop was requested first.
[[nodiscard]] bool wait_readable(int fd);

} // namespace stop
