// SPDX-License-Identifier: MIT
#include <cstdio>
#include <cstdlib>

#include <grp.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "machine.hpp"

namespace test {
namespace {

[[gnu::constructor]] void refuse_other_machines() {
    if (!in_guest()) {
        std::fputs("These tests unload modules and overwrite a disk: use scripts/guest.\n", stderr);
        _exit(2);
    }
}

} // namespace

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

std::string parameter_path(const std::string &name) {
    return "/sys/module/gpubuf/parameters/" + name;
}

Parameter::Parameter(const std::string &name, unsigned value)
    : path_{parameter_path(name)}, previous_{read_file(path_)} {
    write_file(path_, std::to_string(value));
}

Parameter::~Parameter() {
    write_file(path_, previous_);
}

void as_user(uid_t uid, const std::function<void()> &body) {
    in_child([uid, &body] {
        struct stat node {};
        assert_return_code(stat(GPUBUF_DEVICE_PATH, &node), errno);
        assert_return_code(setgroups(1, &node.st_gid), errno);
        assert_return_code(setgid(uid), errno);
        assert_return_code(setuid(uid), errno);
        body();
    });
}

uint64_t number_after(const std::string &text, const std::string &key, size_t from) {
    const size_t found = text.find(key, from);
    assert_int_not_equal(found, std::string::npos);
    return std::stoull(text.substr(found + key.size(), 32));
}

} // namespace test
