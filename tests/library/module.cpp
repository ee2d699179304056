// SPDX-License-Identifier: MIT
// The parts of the library that only the module has: dma-bufs and the list.
#include <algorithm>

#include <linux/capability.h>

#include "backends.hpp"

using namespace gpubuf;
using namespace test;

TEST(a_dmabuf_shows_its_range_and_outlives_the_buffer) {
    require(Backend::module);
    std::optional<Buffer> buffer{std::in_place, 3 * page - 100};
    fill(buffer->host().subspan(page, page), 1);
    assert_int_equal(lseek(DmaBuf{*buffer}.fd(), 0, SEEK_END), 3 * page);
    assert_error(GPUBUF_ERROR_INVALID, "multiple", [&] { DmaBuf(*buffer, 1, page); });
    assert_error(GPUBUF_ERROR_INVALID, "outside", [&] { DmaBuf(*buffer, page, 2 * page + 1); });

    const DmaBuf dmabuf{*buffer, page, page, Access::read_only};
    buffer.reset();
    assert_int_equal(try_map_writable(dmabuf.fd(), page), EACCES);
    assert_true(is_filled(Mapping{dmabuf.fd(), page, 0, PROT_READ}, 1));
}

TEST(only_the_module_has_dmabufs) {
    assert_error(GPUBUF_ERROR_UNSUPPORTED, "contiguous",
                 [] { DmaBuf{Buffer(page, {.backend = Backend::pages})}; });
}

TEST(a_cap_that_only_the_alignment_passes_says_so) {
    require_guest();
    as_user(nobody, [] {
        const MemoryOptions scattered{.segment_size = page, .alignment = 2 * MiB};
        assert_error(GPUBUF_ERROR_LIMIT, "rounded up to its alignment",
                     [&] { Buffer(4096 * page, scattered); });
    });
}

TEST(options_that_would_give_an_address_away_name_the_capability) {
    require(Backend::module);
    drop_capability(CAP_SYS_RAWIO);
    for (const MemoryOptions &narrow : {MemoryOptions{.alignment = GiB}, {.max_phys_addr = GiB}}) {
        assert_error(GPUBUF_ERROR_PERMISSION, "0xffffffff, needs CAP_SYS_RAWIO",
                     [&] { Buffer(page, narrow); });
    }
    const Buffer low{page, {.alignment = 2 * MiB, .max_phys_addr = UINT32_MAX}};
    assert_true(low.info().contiguous);
}

TEST(the_list_has_a_buffer_while_it_lives) {
    require(Backend::module);
    const uint64_t used = module_info().user_used;
    const Buffer buffer{4 * page, {.segment_size = page, .label = "mine"}};
    const uint64_t gone = Buffer{page}.info().id;
    assert_int_equal(module_info().user_used, used + 4 * page);

    const auto entries = module_entries();
    assert_int_equal(std::ranges::count(entries, gone, &ModuleEntry::id), 0);
    const auto entry = std::ranges::find(entries, buffer.info().id, &ModuleEntry::id);
    assert_true(entry != entries.end());
    assert_string_equal(entry->label, "mine");
    assert_string_equal(entry->source, "buddy");
    assert_int_equal(entry->segment_count, 4);
    assert_int_equal(entry->owner_pid, getpid());
    assert_false(entry->lingering);
}
