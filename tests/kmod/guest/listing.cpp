// SPDX-License-Identifier: MIT
// Who holds what: LIST, /proc/driver/gpubuf, fdinfo and the tracepoints.
#include <algorithm>
#include <cstring>
#include <vector>

#include <sys/prctl.h>

#include "machine.hpp"

using namespace test;

namespace {

constexpr const char *list_path = "/proc/driver/gpubuf";

Fd allocate_labelled(size_t size, uint32_t count, const std::string &label) {
    auto wanted = request(size, count);
    label.copy(wanted.label, sizeof wanted.label - 1);
    return allocate(wanted);
}

std::vector<gpubuf_ioc_list> list() {
    std::vector<gpubuf_ioc_list> entries;
    gpubuf_ioc_list entry{};
    int error = 0;
    while ((error = try_ioctl(open_device(), GPUBUF_IOC_LIST, &entry)) == 0) {
        entries.push_back(entry);
    }
    assert_int_equal(error, ENOENT);
    return entries;
}

size_t lines_of(const std::string &text) {
    return static_cast<size_t>(std::count(text.begin(), text.end(), '\n'));
}

std::string fdinfo(int fd) {
    return read_file("/proc/self/fdinfo/" + std::to_string(fd));
}

} // namespace

TEST(listings_show_label_owner_size_source_and_state) {
    prctl(PR_SET_NAME, "grabber");
    const std::string pid = std::to_string(getpid());
    Fd file = allocate_labelled(huge_size, 2, "left camera");
    const std::string id = std::to_string(info(file).id);
    const std::string rest = " 12582912 2 huge 0 " + pid + " \"grabber\" \"left camera\"\n";
    assert_contains(read_file(list_path), "\n" + id + " live" + rest);
    assert_contains(fdinfo(file), "gpubuf-id:\t" + id +
                                      "\ngpubuf-state:\tlive\ngpubuf-size:\t12582912\n"
                                      "gpubuf-segments:\t2\ngpubuf-source:\thuge\ngpubuf-uid:\t0\n"
                                      "gpubuf-pid:\t" +
                                      pid + "\ngpubuf-label:\t\"left camera\"\n");

    Fd pinned = pin(Mapping{file, page});
    file.close();
    assert_contains(read_file(list_path), "\n" + id + " lingering" + rest);
    assert_int_equal(list().at(0).state, GPUBUF_STATE_LINGERING);
    pinned.close();
    assert_true(eventually([] { return lines_of(read_file(list_path)) == 1 && list().empty(); }));
}

TEST(listings_longer_than_a_page_have_each_buffer_once) {
    std::vector<Fd> files;
    for (int i = 0; i < 300; ++i) {
        allocate(page); // leaves a gap in the ids
        files.push_back(allocate_labelled(page, 1, std::string(60, 'x')));
    }
    assert_int_equal(list().size(), files.size());
    assert_int_equal(lines_of(read_file(list_path)), 1 + files.size());
}

TEST(listings_show_a_user_only_their_own) {
    const Fd roots = allocate(page);
    as_user(1000, [] {
        const Fd own = allocate(page);
        assert_int_equal(list().size(), 1);
        assert_int_equal(list()[0].id, info(own).id);
        assert_int_equal(list()[0].owner_uid, 1000);
        assert_int_equal(open(list_path, O_RDONLY), -1);
    });
}

TEST(listings_cannot_be_forged_by_a_label_or_a_name) {
    const std::string hostile = "\"\n9 live\x1b[2J\\\x9b";
    const std::string escaped = R"("\x22\x0a9 live\x1b[2J\x5c\x9b")";
    prctl(PR_SET_NAME, hostile.c_str());
    const Fd file = allocate_labelled(page, 1, hostile);
    assert_int_equal(lines_of(read_file(list_path)), 2);
    assert_contains(read_file(list_path), escaped + " " + escaped + "\n");
    assert_contains(fdinfo(file), "gpubuf-label:\t" + escaped + "\n");
    assert_string_equal(list().at(0).label, hostile.c_str());
}

TEST(listings_have_only_printable_text_whatever_byte_a_label_has) {
    std::vector<Fd> files;
    std::string all_fdinfo;
    for (int byte = 1; byte <= UINT8_MAX; ++byte) {
        files.push_back(allocate_labelled(page, 1, std::string(63, static_cast<char>(byte))));
        all_fdinfo += fdinfo(files.back());
    }
    const std::string listing = read_file(list_path);
    assert_int_equal(lines_of(listing), 1 + files.size());
    assert_int_equal(std::ranges::count(listing, '"'), 4 * files.size());
    assert_int_equal(lines_of(all_fdinfo), lines_of(fdinfo(allocate(page))) * files.size());
    assert_true(std::ranges::all_of(listing + all_fdinfo, [](char byte) {
        return byte == '\n' || byte == '\t' || (byte >= ' ' && byte <= '~');
    }));
}

TEST(tracepoints_follow_a_buffer) {
    const std::string tracing = "/sys/kernel/tracing/";
    write_file(tracing + "events/gpubuf/enable", "1");
    Fd file = allocate_labelled(huge_size, 2, "\nforged");
    const std::string fields =
        ": id=" + std::to_string(info(file).id) + " size=12582912 segments=2 source=huge uid=0\n";
    Fd pinned = pin(Mapping{file, page});
    file.close();
    pinned.close();
    assert_true(eventually([] { return query().total_used == 0; }));
    write_file(tracing + "events/gpubuf/enable", "0");

    const std::string trace = read_file(tracing + "trace");
    for (const char *event : {"gpubuf_alloc", "gpubuf_linger", "gpubuf_free"}) {
        assert_contains(trace, event + fields);
    }
    assert_int_equal(trace.find("forged"), std::string::npos);
}
