// SPDX-License-Identifier: MIT
#include <cstdlib>

#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../kmod/pin/pin.h"
#include "machine.hpp"

namespace test {

void require_guest() {
    if (!in_guest()) {
        skip_because("changes the machine, so it runs only in the guest");
    }
}

int try_write_file(const std::string &path, const std::string &text) {
    const Fd file{path, O_WRONLY};
    return write(file, text.data(), text.size()) < 0 ? errno : 0;
}

void write_file(const std::string &path, const std::string &text) {
    assert_int_equal(try_write_file(path, text), 0);
}

void modprobe(const std::string &arguments) {
    assert_int_equal(std::system(("modprobe " + arguments).c_str()), 0);
}

int try_insmod(const std::string &path, const std::string &parameters) {
    const char *folder = std::getenv("GUEST_MODULES");
    assert_non_null(folder);
    const Fd file{folder + ("/" + path), O_RDONLY};
    return syscall(SYS_finit_module, int{file}, parameters.c_str(), 0) < 0 ? errno : 0;
}

int try_rmmod() {
    return syscall(SYS_delete_module, "gpubuf", O_NONBLOCK) < 0 ? errno : 0;
}

static void reload(const std::string &parameters) {
    assert_true(eventually([] { return try_rmmod() != EWOULDBLOCK; }));
    assert_int_equal(try_insmod("kmod/gpubuf.ko", parameters), 0);
}

Reloaded::Reloaded(const std::string &parameters) {
    reload(parameters);
}

Reloaded::~Reloaded() {
    reload("");
}

Fd open_pin_device() {
    if (access(PIN_DEVICE_PATH, F_OK) != 0) {
        assert_int_equal(try_insmod("pin/gpubuf_pin.ko"), 0);
    }
    return {PIN_DEVICE_PATH, O_RDWR};
}

int try_pin(int pin_file, Bytes bytes) {
    pin_range range{reinterpret_cast<uintptr_t>(bytes.data()), bytes.size()};
    return try_ioctl(pin_file, PIN_IOC_PIN, &range);
}

Fd pin(Bytes bytes) {
    Fd file = open_pin_device();
    assert_int_equal(try_pin(file, bytes), 0);
    return file;
}

void expect_kernel_warning(const std::string &text) {
    write_file("/dev/kmsg", "<4>guest: expect: " + text + "\n");
}

std::string parameter_path(const std::string &name) {
    return "/sys/module/gpubuf/parameters/" + name;
}

Setting::Setting(std::string path, const std::string &value)
    : path_{std::move(path)}, previous_{read_file(path_)} {
    write_file(path_, value);
}

Setting::~Setting() {
    write_file(path_, previous_);
}

void become(uid_t uid, std::optional<gid_t> extra_group) {
    assert_return_code(setgroups(extra_group ? 1 : 0, extra_group ? &*extra_group : nullptr),
                       errno);
    assert_return_code(setgid(uid), errno);
    assert_return_code(setuid(uid), errno);
    assert_return_code(prctl(PR_SET_DUMPABLE, 1), errno); // or /proc/self stays root's
}

void as_user(uid_t uid, const std::function<void()> &body) {
    in_child([uid, &body] {
        struct stat node {};
        assert_return_code(stat(GPUBUF_DEVICE_PATH, &node), errno);
        become(uid, node.st_gid);
        body();
    });
}

uint64_t number_after(const std::string &text, const std::string &key, size_t from) {
    const size_t found = text.find(key, from);
    assert_int_not_equal(found, std::string::npos);
    return std::stoull(text.substr(found + key.size(), 32));
}

} // namespace test
