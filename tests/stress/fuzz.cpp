// SPDX-License-Identifier: MIT
// Seeded, damaged ioctls on live files and attachments, as root and as a user. The kernel's log is
// the first judge. Each errno must also be a documented one, each success must make sense, and
// nothing may be written outside the struct and the list that the call names.
#include <algorithm>
#include <cstdio>
#include <map>

#include <sys/ioctl.h>

#include "calls.hpp"

using namespace test;

namespace {

constexpr uid_t fuzzing_user = 1000;
constexpr std::byte unwritten{0xA5};

// A page to write, with one that is read-only before it, and none after it.
class Arena {
public:
    Arena() {
        assert_return_code(mprotect(memory_.data(), page, PROT_READ), errno);
        assert_return_code(mprotect(writable().data() + page, 4 * page, PROT_NONE), errno);
    }

    /// Only the last bytes of the page are used, since each call wipes and checks them.
    Bytes used() const { return writable().last(512); }
    uint64_t start() const { return reinterpret_cast<uintptr_t>(used().data()); }
    void wipe() const { std::memset(used().data(), int(unwritten), used().size()); }

    uint64_t any_address(Random &random, size_t size) const {
        const uint64_t end = start() + used().size();
        if (!random.one_in(8)) {
            return start() + (random.one_in(4) ? random.below(64) : 0);
        }
        return random.one_of<uint64_t>({0, 1, end, end - size, end - random.below(size + 1),
                                        end - 2 * page, 0 - uint64_t{1 + random.below(8)},
                                        uint64_t{1} << 63, 0xFFFF'FFFF'8100'0000});
    }

    /// As much of the range as is in used().
    Bytes at(uint64_t address, uint64_t size) const {
        const uint64_t offset = address - start();
        return offset < used().size()
                   ? used().subspan(offset, std::min<uint64_t>(size, used().size() - offset))
                   : used().first(0);
    }

    void assert_untouched_outside(Bytes allowed) const {
        static const std::vector<std::byte> wiped(page, unwritten);
        const auto before = static_cast<size_t>(allowed.data() - used().data());
        const Bytes after = used().subspan(before + allowed.size());
        assert_int_equal(std::memcmp(used().data(), wiped.data(), before), 0);
        assert_int_equal(std::memcmp(after.data(), wiped.data(), after.size()), 0);
    }

private:
    Bytes writable() const { return memory_.subspan(page, page); }

    Mapping memory_{6 * page};
};

struct Attached {
    uint64_t buffer_id;
    int fd;
};

class Fuzzer {
public:
    Fuzzer() {
        for (const int access : {O_RDWR, O_RDWR, O_RDWR, O_RDWR, O_RDWR, O_WRONLY, O_RDONLY}) {
            files_.push_back(open_device(access));
        }
    }

    ~Fuzzer() {
        become(0);
        for (const Attached &attached : attachments_) {
            close(attached.fd);
        }
    }

    void make_one_call() {
        if (random_.one_in(500)) {
            become(random_.one_in(4) ? fuzzing_user : 0);
        }
        const uint64_t list = lists_.any_address(random_, 2 * sizeof(gpubuf_ioc_segment));
        const Call call = make_call(random_, list, random_.one_in(8) ? read_only_ : dmabuf_);
        const bool on_attachment =
            !attachments_.empty() && call.ioctl->is_for_attachments != random_.one_in(50);
        const int fd = on_attachment ? attachments_[random_.below(attachments_.size())].fd
                                     : int{files_[random_.below(files_.size())]};
        const size_t size = _IOC_SIZE(call.command);
        const bool takes_flags = _IOC_DIR(call.ioctl->command) == _IOC_NONE;
        const uint64_t address = takes_flags && !random_.one_in(8)
                                     ? 0
                                     : structs_.any_address(random_, std::min<size_t>(size, 256));

        structs_.wipe();
        lists_.wipe();
        const Bytes argument = structs_.at(address, size);
        std::memcpy(argument.data(), call.bytes.data(),
                    std::min(argument.size(), call.bytes.size()));
        const int result = ioctl(fd, call.command, address);
        const int error = result == -1 ? errno : 0;

        ++outcomes_[call.ioctl][error];
        structs_.assert_untouched_outside(argument);
        lists_.assert_untouched_outside(lists_.at(list, room_in_list(call)));
        if (error != 0) {
            assert_is_documented(call, error);
        } else if (!argument.empty()) {
            assert_int_equal(on_attachment, call.ioctl->is_for_attachments);
            Call answer = call;
            std::memcpy(answer.bytes.data(), argument.data(), _IOC_SIZE(call.ioctl->command));
            check_success(call, answer, fd, result);
        }
    }

    // Each ioctl must often get all the way, or the fuzzer has tested only the first checks.
    void report() const {
        uint64_t all_calls = 0, all_successes = 0;
        for (const auto &[ioctl, counts] : outcomes_) {
            std::string line = ioctl->name;
            uint64_t calls = 0;
            for (const auto &[error, count] : counts) {
                line += (error == 0 ? ": " : ", ") + std::to_string(count) + " " +
                        (error == 0 ? "succeeded" : strerrorname_np(error));
                calls += count;
            }
            std::printf("# %s\n", line.c_str());
            assert_true(counts.at(0) > calls / 50);
            all_calls += calls;
            all_successes += counts.at(0);
        }
        assert_int_equal(outcomes_.size(), all_ioctls().size());
        std::printf("# %zu of %zu ioctls succeeded\n", size_t(all_successes), size_t(all_calls));
    }

private:
    static uint64_t room_in_list(const Call &call) {
        if (call.is(GPUBUF_IOC_INFO)) {
            return uint64_t{call.as<gpubuf_ioc_info>().capacity} * sizeof(gpubuf_ioc_segment);
        }
        if (call.is(GPUBUF_IOC_BUS_RANGES)) {
            return uint64_t{call.as<gpubuf_ioc_bus_ranges>().capacity} *
                   sizeof(gpubuf_ioc_bus_range);
        }
        return call.is(GPUBUF_IOC_BUS_ADDRS)
                   ? uint64_t{call.as<gpubuf_ioc_bus_addrs>().capacity} * sizeof(uint64_t)
                   : 0;
    }

    static void assert_is_documented(const Call &call, int error) {
        const bool is_general =
            error == ENOTTY || error == EINVAL || error == E2BIG || error == EFAULT;
        if (!is_general && std::ranges::count(call.ioctl->errors, error) == 0) {
            fail_msg("%s gave %s", call.ioctl->name, strerrorname_np(error));
        }
    }

    static void check_alloc(const gpubuf_ioc_alloc &wanted, int fd, bool is_root) {
        const auto held = info(fd);
        assert_in_range(held.segment_size - wanted.segment_size, 0, page - 1);
        assert_int_equal(held.segment_count, wanted.segment_count);
        assert_string_equal(held.label, wanted.label);
        assert_int_equal(wanted.reserved, 0);
        if (!is_root) {
            return;
        }
        std::vector<gpubuf_ioc_segment> list(held.segment_count);
        gpubuf_ioc_info where{GPUBUF_INFO_PHYS_ADDR,
                              held.segment_count,
                              reinterpret_cast<uintptr_t>(list.data()),
                              0,
                              0,
                              0,
                              0,
                              {}};
        assert_int_equal(try_ioctl(fd, GPUBUF_IOC_INFO, &where), 0);
        for (const auto &segment : list) {
            assert_int_equal(segment.phys_addr % std::max<uint64_t>(wanted.alignment, page), 0);
            assert_true(wanted.max_phys_addr == 0 ||
                        segment.phys_addr + held.segment_size - 1 <= wanted.max_phys_addr);
        }
    }

    static void check_export(const gpubuf_ioc_export &range, int fd, const Fd &dmabuf) {
        const auto held = info(fd);
        const uint64_t size = held.segment_size * held.segment_count;
        assert_true(range.offset < size && range.size <= size - range.offset);
        assert_int_equal(lseek(dmabuf, 0, SEEK_END), range.size);
    }

    void check_success(const Call &call, const Call &answer, int fd, int result) {
        if (call.is(GPUBUF_IOC_ALLOC)) {
            check_alloc(call.as<gpubuf_ioc_alloc>(), fd, user_ == 0);
        } else if (call.is(GPUBUF_IOC_EXPORT)) {
            check_export(call.as<gpubuf_ioc_export>(), fd, Fd{result});
        } else if (call.is(GPUBUF_IOC_INFO)) {
            assert_true(user_ == 0 || call.as<gpubuf_ioc_info>().flags == 0);
        } else if (call.is(GPUBUF_IOC_LIST)) {
            const auto entry = answer.as<gpubuf_ioc_list>();
            assert_true(entry.id > call.as<gpubuf_ioc_list>().id);
            assert_true(user_ == 0 || entry.owner_uid == user_);
        } else if (call.is(GPUBUF_IOC_ATTACH)) {
            assert_int_equal(user_, 0);
            keep_attachment({info(fd).id, result});
        } else if (call.is(GPUBUF_IOC_ATTACH_DMABUF)) {
            assert_true(user_ == 0 && call.as<gpubuf_ioc_attach_dmabuf>().fd == dmabuf_);
            keep_attachment({0, result});
        }
    }

    // One for each buffer. Without an IOMMU two would have the same addresses, and the kernel's DMA
    // debugging, unable to tell which one a SYNC means, would report it.
    void keep_attachment(Attached attached) {
        auto old = std::ranges::find(attachments_, attached.buffer_id, &Attached::buffer_id);
        if (old == attachments_.end() && attachments_.size() == 3) {
            old = attachments_.begin();
        }
        if (old != attachments_.end()) {
            assert_return_code(close(old->fd), errno);
            attachments_.erase(old);
        }
        attachments_.push_back(attached);
    }

    // The effective capabilities go and come back with the effective user.
    void become(uid_t user) {
        assert_return_code(seteuid(0), errno);
        assert_return_code(seteuid(user), errno);
        user_ = user;
    }

    Random random_{chosen_seed()};
    Arena structs_, lists_;
    std::vector<Fd> files_;
    Fd dmabuf_ = export_range(allocate(page, 3), 0, 3 * page);
    Fd read_only_ = export_range(allocate(page), 0, page, GPUBUF_EXPORT_READ_ONLY);
    std::vector<Attached> attachments_;
    uid_t user_ = 0;
    std::map<const Ioctl *, std::map<int, uint64_t>> outcomes_;
};

void assert_survives_fuzzing(unsigned thousands) {
    const Reloaded module{"reserve=8M max_percent=1"};
    bind_driver(wide_card);
    bind_driver(narrow_card, "uio_pci_generic");
    {
        Fuzzer fuzzer;
        for (unsigned done = 0; done < thousands; ++done) {
            allow_seconds(120);
            for (int count = 0; count < 1000; ++count) {
                fuzzer.make_one_call();
            }
        }
        fuzzer.report();
    }
    assert_module_is_idle();
}

} // namespace

TEST(brief_fuzzing_of_the_ioctls) {
    assert_survives_fuzzing(30);
}

TEST(medium_fuzzing_of_the_ioctls) {
    assert_survives_fuzzing(200);
}

TEST(long_fuzzing_of_the_ioctls) {
    assert_survives_fuzzing(1000);
}
