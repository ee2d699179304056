// SPDX-License-Identifier: MIT
// What an ordinary user cannot learn: another's data, or where a buffer lies.
#include <algorithm>
#include <sstream>

#include <linux/capability.h>
#include <sched.h>
#include <sys/klog.h>

#include "machine.hpp"

using namespace test;

namespace {

constexpr uid_t first_user = 1000, second_user = 1001;

// Returns the frames that the user got, which only root can see.
std::vector<uint64_t> use_and_free(uid_t user, const gpubuf_ioc_alloc &wanted) {
    const size_t size = (wanted.segment_size + page - 1) / page * page * wanted.segment_count;
    const Fd file = open_device();
    as_user(user, [&] {
        assert_int_equal(try_alloc(file, wanted), 0);
        const Mapping memory{file, size};
        assert_true(is_zero(memory));
        fill(memory, user);
    });
    return frames(Mapping{file, size});
}

template <typename Struct> std::string bytes_of(const Struct &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

// As an address or a frame number; in binary, decimal or hexadecimal.
bool mentions(const std::string &text, uint64_t address) {
    for (const uint64_t number : {address, address / page}) {
        std::ostringstream hex;
        hex << std::hex << number;
        for (const std::string &form : {bytes_of(number), std::to_string(number), hex.str()}) {
            if (text.find(form) != std::string::npos) {
                return true;
            }
        }
    }
    return false;
}

std::string all_that_is_told_of(int file) {
    gpubuf_ioc_list entry{};
    assert_int_equal(try_ioctl(file, GPUBUF_IOC_LIST, &entry), 0);
    std::string told = bytes_of(query()) + bytes_of(info(file)) + bytes_of(entry) +
                       bytes_of(segments(file).front());
    const Fd dmabuf = export_range(file, 0, page);
    for (const int fd : {file, int{dmabuf}}) {
        const std::string text = read_file("/proc/self/fdinfo/" + std::to_string(fd));
        assert_contains(text, "gpubuf");
        told += text;
    }
    return told;
}

std::string kernel_log() {
    constexpr int read_all = 3;
    std::string log(MiB, '\0');
    const int size = klogctl(read_all, log.data(), static_cast<int>(log.size()));
    assert_return_code(size, errno);
    log.resize(size);
    return log.substr(log.rfind("privacy: from here"));
}

int try_physical_addresses(int file) {
    gpubuf_ioc_info argument{};
    argument.flags = GPUBUF_INFO_PHYS_ADDR;
    return try_ioctl(file, GPUBUF_IOC_INFO, &argument);
}

} // namespace

TEST(privacy_frames_that_pass_between_users_are_wiped_to_their_ends) {
    const Reloaded module{"reserve=6M"};
    for (const auto &wanted :
         {request(page - 1, 1024), request(huge_size - 1), request(2 * huge_size - 1)}) {
        std::vector<uint64_t> used;
        const auto passes_on = [&] {
            std::ranges::copy(use_and_free(first_user, wanted), std::back_inserter(used));
            return have_common_frame(used, use_and_free(second_user, wanted));
        };
        assert_true(eventually(passes_on, 60));
    }
}

TEST(privacy_a_buffer_is_reached_only_through_its_own_file) {
    const Fd theirs = open_device();
    as_user(first_user, [&] { assert_int_equal(try_alloc(theirs, request(2 * page)), 0); });
    const Mapping secret{theirs, 2 * page};
    fill(secret, 1);
    const std::string holders_fd =
        "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(theirs);

    as_user(second_user, [&] {
        assert_int_equal(open(holders_fd.c_str(), O_RDWR), -1);
        const Fd own = open_device();
        gpubuf_ioc_list entry{};
        assert_int_equal(try_ioctl(own, GPUBUF_IOC_LIST, &entry), ENOENT);
        assert_int_equal(try_map(own, page, page), ENXIO);
        assert_true(is_zero(Mapping{own, 2 * page}));
    });
    // Not even for root is that path a way to the same buffer.
    assert_true(is_zero(Mapping{Fd{holders_fd, O_RDWR}, 2 * page}));
}

TEST(privacy_a_dmabufs_mapping_cannot_be_slid_onto_its_neighbours) {
    const Fd file = allocate(3 * page);
    const Mapping whole{file, 3 * page};
    fill(whole, 1);
    fill(whole.subspan(page, page), 2);
    const Mapping given{export_range(file, page, page), page};
    expect_kernel_warning("deprecated remap_file_pages");
    for (const size_t page_offset : {size_t{1}, SIZE_MAX / page, SIZE_MAX}) {
        in_child(
            [&] { assert_int_equal(remap_file_pages(given.data(), page, 0, page_offset, 0), -1); });
    }
    assert_ptr_equal(mremap(given.data(), page, 2 * page, MREMAP_MAYMOVE), MAP_FAILED);
    assert_true(is_filled(given, 2));
}

TEST(privacy_no_answer_listing_trace_or_log_has_a_physical_address) {
    const std::string tracing = "/sys/kernel/tracing/";
    write_file("/dev/kmsg", "<6>privacy: from here\n");
    write_file(tracing + "trace", "\n");
    write_file(tracing + "events/gpubuf/enable", "1");
    for (const size_t size : {buddy_size, huge_size}) {
        Fd file = open_device();
        as_user(first_user, [&] { assert_int_equal(try_alloc(file, request(size)), 0); });
        const auto segment = segments(file, GPUBUF_INFO_PHYS_ADDR).front();
        const uint64_t address = segment.phys_addr;
        assert_true(mentions(bytes_of(segment), address));

        as_user(first_user, [&] {
            assert_int_equal(try_physical_addresses(file), EPERM);
            assert_false(mentions(all_that_is_told_of(file), address));
        });

        // These are root's, but end up in bug reports.
        Fd dmabuf = export_range(file, 0, size);
        std::string listed =
            read_file("/proc/driver/gpubuf") + read_file("/sys/kernel/debug/dma_buf/bufinfo");
        dmabuf.close();
        file.close();
        std::istringstream trace{read_file(tracing + "trace")};
        for (std::string line; std::getline(trace, line);) {
            listed += line.substr(std::min(line.find("gpubuf_"), line.size())); // after its time
        }
        assert_contains(listed, "gpubuf_free");
        assert_false(mentions(listed, address));
    }
    write_file(tracing + "events/gpubuf/enable", "0");
    assert_int_equal(kernel_log().find("gpubuf"), std::string::npos);
    assert_int_equal(access("/sys/kernel/debug/gpubuf", F_OK), -1);
}

TEST(privacy_no_request_can_choose_a_physical_address) {
    const auto ask = [](uint64_t alignment, uint64_t limit) {
        auto wanted = request(page);
        wanted.alignment = alignment;
        wanted.max_phys_addr = limit;
        return try_alloc(open_device(), wanted);
    };
    const uint64_t block = query().buddy_limit, low = UINT32_MAX;
    assert_int_equal(ask(2 * block, 512 * MiB - 1), 0);

    as_user(first_user, [&] {
        for (const uint64_t limit : {uint64_t{0}, low, UINT64_MAX}) {
            for (uint64_t alignment = 1; alignment <= GiB; alignment *= 2) {
                assert_int_equal(ask(alignment, limit), alignment > block ? EPERM : 0);
            }
        }
        // The answer is the same with or without memory there, so it maps nothing either.
        for (uint64_t limit = 1; limit != UINT64_MAX; limit = 2 * limit + 1) {
            assert_int_equal(ask(0, limit), limit == low ? 0 : EPERM);
        }
        assert_int_equal(ask(0, low - 1), EPERM);
        assert_int_equal(ask(0, low + page), EPERM);
    });
}

TEST(privacy_root_of_a_user_namespace_is_an_ordinary_user) {
    const Fd roots = allocate(page);
    as_user(first_user, [] {
        const Fd own = allocate(page);
        const uint64_t cap = query().user_limit;
        assert_return_code(unshare(CLONE_NEWUSER), errno);
        write_file("/proc/self/uid_map", "0 " + std::to_string(first_user) + " 1");
        assert_true(geteuid() == 0 && has_capability(CAP_SYS_RAWIO));

        assert_int_equal(try_physical_addresses(own), EPERM);
        auto placed = request(page);
        placed.max_phys_addr = 512 * MiB - 1;
        assert_int_equal(try_alloc(open_device(), placed), EPERM);
        gpubuf_ioc_attach card{0, 64, 0, 0, 0, 0, 0};
        assert_int_equal(try_ioctl(own, GPUBUF_IOC_ATTACH, &card), EPERM);
        assert_int_equal(query().user_limit, cap);
        assert_int_equal(query().user_used, page);
        gpubuf_ioc_list entry{};
        assert_int_equal(try_ioctl(own, GPUBUF_IOC_LIST, &entry), 0);
        assert_int_equal(entry.id, info(own).id);
    });
}
