// SPDX-License-Identifier: MIT
// Changes to the whole machine. Only for the guest: see require_guest() and guest_only.cpp.
#pragma once

#include <optional>

#include "device.hpp"

namespace test {

/// Skips the test outside the guest.
void require_guest();

/// Returns 0 or the errno.
int try_write_file(const std::string &path, const std::string &text);
void write_file(const std::string &path, const std::string &text);

/// Loads one of the kernel's own modules.
void modprobe(const std::string &arguments);

/// Loads a module that scripts/guest built, such as "kmod/gpubuf.ko". Returns 0 or the errno.
int try_insmod(const std::string &path, const std::string &parameters = "");

int try_rmmod();

/// Loads gpubuf again with these parameters, and without them at the end of the scope.
class Reloaded {
public:
    explicit Reloaded(const std::string &parameters);
    ~Reloaded();
};

/// Takes CUDA's kind of pin until the fd is closed. pread() and pwrite() reach the pinned pages.
Fd pin(Bytes bytes);
int try_pin(int pin_file, Bytes bytes);
Fd open_pin_device();

/// Tells scripts/guest that a warning that matches this regular expression is meant to happen.
void expect_kernel_warning(const std::string &text);

std::string parameter_path(const std::string &name);

/// Sets a file of /proc or /sys for a scope.
class Setting {
public:
    Setting(std::string path, const std::string &value);
    ~Setting();

private:
    std::string path_, previous_;
};

/// Sets a module parameter for a scope.
struct Parameter : Setting {
    Parameter(const std::string &name, unsigned value)
        : Setting{parameter_path(name), std::to_string(value)} {}
};

inline constexpr uid_t nobody = 65534;

/// Drops root for good. The group has the same number as the user.
void become(uid_t uid, std::optional<gid_t> extra_group = {});

/// Runs `body` in a child, as an unprivileged member of the device's group.
void as_user(uid_t uid, const std::function<void()> &body);

/// The number that follows the first `key` at or after `from`.
uint64_t number_after(const std::string &text, const std::string &key, size_t from = 0);

} // namespace test
