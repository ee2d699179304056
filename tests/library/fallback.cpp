// SPDX-License-Identifier: MIT
// Which backend serves, and the limits that none may get round.
#include <sys/prctl.h>
#include <sys/stat.h>

#include "backends.hpp"
#include "kernel.hpp"

using namespace gpubuf;
using namespace test;

namespace {

size_t ram() {
    return proc_number("/proc/meminfo", "MemTotal:") * KiB;
}

} // namespace

TEST(the_best_backend_serves_and_says_why_not_a_better_one) {
    const BufferInfo info = Buffer{8 * MiB}.info();
    if (has_module()) {
        assert_true(info.backend == Backend::module);
        assert_string_equal(info.fallback_reason.c_str(), "");
    } else {
        assert_false(info.contiguous);
        assert_contains(info.fallback_reason, "module: ");
        assert_contains(info.fallback_reason, "/dev/gpubuf");
    }
}

TEST(a_user_without_access_falls_back_or_is_told_how_to_get_it) {
    require_guest();
    require(Backend::thp);
    become(nobody);
    const BufferInfo info = Buffer{4 * huge_page()}.info();
    assert_true(info.backend == Backend::thp);
    assert_contains(info.fallback_reason, "usermod -aG video");
    assert_contains(info.fallback_reason, "vm.nr_hugepages");
    assert_true(Buffer{page}.info().backend == Backend::pages);
    assert_error(GPUBUF_ERROR_PERMISSION, "video", [] { Buffer(MiB, {.contiguous = true}); });

    assert_int_equal(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), 0);
    assert_contains(Buffer{4 * huge_page()}.info().fallback_reason, "thp: MADV_COLLAPSE");
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "thp", [] { Buffer(MiB, {.backend = Backend::thp}); });
}

TEST(what_only_the_module_gives_is_never_substituted) {
    const auto refused = [](const char *need, MemoryOptions options) {
        options.backend = Backend::pages;
        assert_error(GPUBUF_ERROR_UNSUPPORTED, need, [&] { Buffer(MiB, options); });
        if (access("/dev/gpubuf", F_OK) != 0) {
            options.backend = Backend::automatic;
            assert_error(GPUBUF_ERROR_UNSUPPORTED, "load the", [&] { Buffer(MiB, options); });
        }
    };
    refused("contiguity", {.contiguous = true});
    refused("address limit", {.max_phys_addr = UINT32_MAX});
    refused("alignment", {.alignment = MiB});
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "physical address",
                 [] { (void)Buffer(MiB, {.backend = Backend::pages}).phys_addr(); });
}

TEST(falling_back_is_no_way_round_the_modules_cap) {
    require_guest();
    setenv("GPUBUF_PROCESS_MAX_PERCENT", "100", 1);
    assert_error(GPUBUF_ERROR_LIMIT, "parameters/max_percent", [] { Buffer{ram() / 100 * 51}; });

    struct stat before {};
    assert_int_equal(stat("/dev/gpubuf", &before), 0);
    assert_int_equal(chmod("/dev/gpubuf", 0666), 0);
    in_child([] {
        become(nobody);
        assert_error(GPUBUF_ERROR_LIMIT, "user_max_percent", [] { Buffer{ram() / 100 * 26}; });
    });
    assert_int_equal(chmod("/dev/gpubuf", before.st_mode), 0);
}

TEST(the_other_backends_have_a_cap_too) {
    const MemoryOptions pages{.backend = Backend::pages};
    assert_error(GPUBUF_ERROR_LIMIT, "1 TiB", [&] { Buffer(1024 * GiB, pages); });

    const Buffer held{MiB, pages};
    for (const char *one_percent : {"1", " 1 ", "1%", "01\r\n"}) {
        setenv("GPUBUF_PROCESS_MAX_PERCENT", one_percent, 1);
        assert_error(GPUBUF_ERROR_LIMIT, "holds 1 MiB",
                     [&] { Buffer(ram() / 100 - MiB / 2, pages); });
        assert_int_equal(Buffer(MiB, pages).size(), MiB);
    }
    for (const char *bad : {"101", "-1", "0.5", "half", "%"}) {
        setenv("GPUBUF_PROCESS_MAX_PERCENT", bad, 1);
        assert_error(GPUBUF_ERROR_INVALID, bad, [&] { Buffer(MiB, pages); });
    }
    setenv("GPUBUF_PROCESS_MAX_PERCENT", "\x1b[2J\xc2\x9b\"\xc3\xa9", 1);
    assert_error(GPUBUF_ERROR_INVALID, "\"\\x1b[2J\\xc2\\x9b\\\"\xc3\xa9\"",
                 [&] { Buffer(MiB, pages); });
}

TEST(more_than_is_available_is_refused_and_not_killed) {
    require_guest();
    setenv("GPUBUF_PROCESS_MAX_PERCENT", "100", 1);
    assert_error(GPUBUF_ERROR_NO_MEMORY, "is available",
                 [] { Buffer(ram() - 8 * MiB, {.backend = Backend::pages}); });
}

TEST(more_than_the_cgroup_allows_is_refused_and_not_killed) {
    require_guest();
    require_cgroup_charges();
    write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
    std::filesystem::create_directories("/sys/fs/cgroup/small/inner");
    write_file("/sys/fs/cgroup/small/memory.max", "32M");
    write_file("/sys/fs/cgroup/small/inner/cgroup.procs", "0");

    for (const auto backend : {Backend::automatic, Backend::module, Backend::pages, Backend::thp}) {
        const MemoryOptions options{.backend = backend, .segment_size = MiB};
        assert_error(GPUBUF_ERROR_NO_MEMORY, "small/memory.max",
                     [&] { Buffer(64 * MiB, options); });
        if (backend == Backend::thp) {
            require(backend);
        }
        assert_int_equal(Buffer(8 * MiB, options).size(), 8 * MiB);
    }
}
