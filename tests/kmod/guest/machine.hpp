// SPDX-License-Identifier: MIT
// Changes to the whole machine. A program that links this refuses to start outside scripts/guest.
#pragma once

#include "../support/device.hpp"

namespace test {

/// Returns 0 or the errno.
int try_write_file(const std::string &path, const std::string &text);
void write_file(const std::string &path, const std::string &text);

/// Loads one of the kernel's own modules.
void modprobe(const std::string &arguments);

/// Loads a module that scripts/guest built, such as "kmod/gpubuf.ko". Returns 0 or the errno.
int try_insmod(const std::string &path, const std::string &parameters = "");

std::string parameter_path(const std::string &name);

/// Sets a module parameter for a scope.
class Parameter {
public:
    Parameter(const std::string &name, unsigned value);
    ~Parameter();

private:
    std::string path_, previous_;
};

/// Runs `body` in a child, as an unprivileged member of the device's group.
void as_user(uid_t uid, const std::function<void()> &body);

/// The number that follows the first `key` at or after `from`.
uint64_t number_after(const std::string &text, const std::string &key, size_t from = 0);

} // namespace test
