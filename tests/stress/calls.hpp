// SPDX-License-Identifier: MIT
// The fuzzer's calls: each starts as one that could succeed, and is then damaged a little.
#pragma once

#include <array>
#include <cstring>
#include <vector>

#include "common.hpp"

namespace test {

struct Field {
    size_t offset, size;
};

/// What docs/ioctls.md and uapi.h say of an ioctl.
struct Ioctl {
    const char *name;
    uint32_t command;
    bool is_for_attachments;
    uint32_t per_hundred;
    std::vector<Field> inputs; ///< but for pointers, which are chosen apart
    std::vector<int> errors;   ///< besides those that any ioctl can give
};

const std::vector<Ioctl> &all_ioctls();

struct Call {
    const Ioctl *ioctl = nullptr;
    uint32_t command = 0;
    std::array<std::byte, 256> bytes{}; ///< the struct, and zeros or rubbish after it

    template <typename Struct> Struct as() const {
        Struct value;
        std::memcpy(&value, bytes.data(), sizeof value);
        return value;
    }

    template <typename Struct> void set(const Struct &value) {
        std::memcpy(bytes.data(), &value, sizeof value);
    }

    bool is(uint32_t other) const { return ioctl->command == other; }
};

/// `list` goes in the field that points at an array, if the struct has one, and `dmabuf` in an fd.
Call make_call(Random &random, uint64_t list, int dmabuf);

} // namespace test
