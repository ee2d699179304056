// SPDX-License-Identifier: MIT
#include <cstdio>
#include <cstdlib>

#include <sys/ioctl.h>

#include "../kmod/importer/importer.h"
#include "common.hpp"

namespace test {

uint64_t chosen_seed() {
    const char *text = std::getenv("GPUBUF_SEED");
    const uint64_t seed = text != nullptr && *text != '\0' ? std::stoull(text) : 1;
    std::printf("# GPUBUF_SEED=%s\n", std::to_string(seed).c_str());
    return seed;
}

Fd open_importer() {
    if (access(IMPORTER_DEVICE_PATH, F_OK) != 0) {
        assert_int_equal(try_insmod("importer/gpubuf_importer.ko"), 0);
    }
    return {IMPORTER_DEVICE_PATH, O_RDWR};
}

// It looks before it refuses.
void reap_lingering() {
    auto past_the_cap = request(query().total_limit + page);
    assert_int_equal(ioctl(open_device(), GPUBUF_IOC_ALLOC, &past_the_cap), -1);
    assert_int_equal(errno, EDQUOT);
}

void assert_module_is_idle() {
    assert_true(eventually([] {
        reap_lingering();
        return read_file("/sys/module/gpubuf/refcnt") == "0\n";
    }));
    const auto state = query();
    assert_int_equal(state.total_used, 0);
    assert_int_equal(state.user_used, 0);
    assert_int_equal(state.lingering, 0);
    assert_int_equal(state.reserve_free, state.reserve_size);
    gpubuf_ioc_list first{};
    assert_int_equal(try_ioctl(open_device(), GPUBUF_IOC_LIST, &first), ENOENT);
}

} // namespace test
