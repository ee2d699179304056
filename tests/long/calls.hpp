// SPDX-License-Identifier: MIT
#pragma once

#include <optional>

#include "system.hpp"

namespace test {

/// The address of a function of the kernel or of a loaded module, by /proc/kallsyms.
std::optional<uint64_t> kernel_function(const std::string &name);

/// Counts the calls of a kernel function on every CPU, with hardware breakpoints.
class KernelCalls {
public:
    /// With a `fatal_call`, see kill_this_process_at_the_fatal_call().
    explicit KernelCalls(uint64_t address, uint64_t fatal_call = 0);

    /// Has the kernel send SIGKILL to this process when one CPU makes its `fatal_call`th call.
    void kill_this_process_at_the_fatal_call() const;

    [[nodiscard]] uint64_t count() const;

private:
    std::vector<Fd> counters_;
};

} // namespace test
