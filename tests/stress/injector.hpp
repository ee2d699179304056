// SPDX-License-Identifier: MIT
// The kernel's fault injection, for one call at a time of a process with one thread.
#pragma once

#include "common.hpp"

namespace test {

class Injector {
public:
    /// The `nth` allocation or user copy in call() fails; if `for_good`, so do later allocations.
    Injector(unsigned nth, bool for_good) : nth_{nth}, for_good_{for_good} {}

    /// Makes a system call, which returns -1 if it fails and must not allocate in user space.
    long call(const std::function<long()> &system_call);

    /// The errno of call(), or 0.
    int error() const { return error_; }
    /// False if call() needed fewer than `nth`.
    bool has_struck() const { return has_struck_; }

private:
    unsigned nth_;
    bool for_good_;
    int error_ = 0;
    bool has_struck_ = false;
};

/// Lets every kind of allocation fail, for a scope. Skips the test if this kernel cannot.
class Injecting {
public:
    /// Given the name of a function in the kernel, only what is called from that one fails.
    explicit Injecting(const std::string &only_under = "");
    ~Injecting();
};

} // namespace test
