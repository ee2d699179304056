// SPDX-License-Identifier: MIT
#include <algorithm>
#include <csignal>

#include <sys/ioctl.h>
#include <sys/wait.h>

#include "../kmod/importer/importer.h"
#include "../kmod/pin/pin.h"
#include "worker.hpp"

namespace test {
namespace {

// Whether a call succeeded. Asserts that it could fail only in one of these ways.
bool went_through(long result, std::initializer_list<int> excuses) {
    if (result == -1 && std::find(excuses.begin(), excuses.end(), errno) == excuses.end()) {
        fail_msg("unexpected errno %d", errno);
    }
    return result != -1;
}

bool map_hold(Hold &hold, int fd, size_t page_offset, std::initializer_list<int> excuses) {
    void *address = mmap(nullptr, hold.page_count * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                         static_cast<off_t>(page_offset * page));
    hold.address = static_cast<std::byte *>(address);
    return went_through(address == MAP_FAILED ? -1 : 0, excuses);
}

Hold all_of(const Facts &buffer, Kind kind) {
    return {.kind = kind, .buffer = buffer, .page_count = buffer.size() / page};
}

// Writes `word` at the start of a page of a mapping or a pin, and returns what was there.
uint64_t exchange_word(const Hold &hold, size_t index, uint64_t word) {
    if (hold.kind == Kind::mapping) {
        return std::atomic_ref{*reinterpret_cast<uint64_t *>(hold.address + index * page)}.exchange(
            word);
    }
    // A copy is not atomic, so a pin is taken only of pages that have their stamps.
    uint64_t found = 0;
    const auto offset = static_cast<off_t>(index * page);
    assert_int_equal(pread(hold.fd, &found, sizeof found, offset), sizeof found);
    assert_int_equal(pwrite(hold.fd, &word, sizeof word, offset), sizeof word);
    return found;
}

bool is_still_attached(const Hold &hold) {
    gpubuf_ioc_bus_addrs list{};
    if (!went_through(ioctl(hold.fd, GPUBUF_IOC_BUS_ADDRS, &list), {ENODEV})) {
        return false;
    }
    assert_int_equal(list.segment_size, hold.buffer.segment_size);
    assert_int_equal(list.segment_count, hold.buffer.segment_count);
    gpubuf_ioc_sync range{GPUBUF_SYNC_FOR_CPU, 0, hold.buffer.size() / 2, hold.buffer.size() / 2};
    return went_through(ioctl(hold.fd, GPUBUF_IOC_SYNC, &range), {ENODEV});
}

} // namespace

void Worker::do_one_operation() {
    struct Operation {
        bool (Worker::*run)();
        uint32_t per_thousand;
    };
    static constexpr std::array<Operation, operation_names.size()> operations{{
        {&Worker::allocate_in_a_file, 180},
        {&Worker::free_in_a_file, 80},
        {&Worker::map, 140},
        {&Worker::map_anew, 20},
        {&Worker::unmap, 70},
        {&Worker::reshape, 60},
        {&Worker::pin_a_mapping, 70},
        {&Worker::export_a_range, 70},
        {&Worker::import, 30},
        {&Worker::attach, 80},
        {&Worker::close_an_fd, 80},
        {&Worker::verify_one, 100},
        {&Worker::list, 15},
        {&Worker::fork_a_child, 5},
    }};
    size_t chosen = 0;
    for (uint32_t draw = random_.below(1000); draw >= operations.at(chosen).per_thousand;) {
        draw -= operations[chosen++].per_thousand;
    }
    progress_.succeeded[chosen] += (this->*operations[chosen].run)();
    ++progress_.operations;
}

void Worker::take_stock() {
    for (Hold &hold : desk_.holds) {
        verify(hold);
    }
}

Hold *Worker::any_hold(Kind kind) {
    const size_t start = random_.below(desk_.holds.size());
    for (size_t step = 0; step < desk_.holds.size(); ++step) {
        Hold &hold = desk_.holds[(start + step) % desk_.holds.size()];
        if (hold.kind == kind) {
            return &hold;
        }
    }
    return nullptr;
}

Hold Worker::part_of(const Hold &whole, Kind kind) {
    Hold part{kind, whole.buffer, whole.first_page, whole.page_count};
    if (random_.one_in(2)) {
        const size_t skipped = random_.below(whole.page_count);
        part.first_page += skipped;
        part.page_count = 1 + random_.below(whole.page_count - skipped);
    }
    return part;
}

gpubuf_ioc_alloc Worker::any_request() {
    if (random_.one_in(100)) {
        return described_request(huge_size, 1, 0);
    }
    const uint64_t size = (1 + random_.below(5)) * page;
    const uint32_t count = 1 + random_.below(3);
    return described_request(size, count, random_.one_in(8) ? 8 * page : 0);
}

// Ids are never reused. So if `file` has the same one as before the hold was taken, that is its id.
bool Worker::keep(Hold hold, int file) {
    if (file >= 0 && facts_of(file).id != hold.buffer.id) {
        release(hold);
        return false;
    }
    verify(hold);
    Hold *place = any_hold(Kind::none);
    if (place == nullptr) {
        place = &desk_.holds[random_.below(desk_.holds.size())];
        verify(*place);
        release(*place);
    }
    *place = hold;
    return true;
}

void Worker::verify(Hold &hold) {
    if (hold.kind == Kind::attachment && !is_still_attached(hold)) {
        release(hold);
    }
    if (hold.kind != Kind::mapping && hold.kind != Kind::pin) {
        return;
    }
    auto &stamped = progress_.stamped[hold.buffer.id % progress_.stamped.size()];
    const bool may_be_fresh = !hold.is_stamped && stamped != hold.buffer.id;
    for (size_t index = 0; index < hold.page_count; ++index) {
        if (takes_stamp(hold.buffer, hold.first_page + index)) {
            const uint64_t expected = stamp(hold.buffer, hold.first_page + index);
            const uint64_t found = exchange_word(hold, index, expected);
            if (found != 0 || !may_be_fresh) {
                assert_int_equal(found, expected);
            }
        }
    }
    hold.is_stamped = true;
    if (hold.page_count * page == hold.buffer.size()) {
        stamped = hold.buffer.id;
    }
}

void Worker::release(Hold &hold) {
    if (hold.kind == Kind::attachment && random_.one_in(2)) {
        went_through(ioctl(hold.fd, GPUBUF_IOC_DETACH, 0), {ENODEV});
    }
    if (hold.kind == Kind::mapping) {
        assert_return_code(munmap(hold.address, hold.page_count * page), errno);
    } else if (hold.kind != Kind::none) {
        assert_return_code(close(hold.fd), errno);
    }
    hold = {};
}

bool Worker::allocate_in_a_file() {
    auto wanted = any_request();
    return went_through(ioctl(any_file(), GPUBUF_IOC_ALLOC, &wanted), {EBUSY, EDQUOT});
}

bool Worker::free_in_a_file() {
    return went_through(ioctl(any_file(), GPUBUF_IOC_FREE, 0), {ENXIO});
}

bool Worker::map() {
    if (const Hold *dmabuf = random_.one_in(3) ? any_hold(Kind::dmabuf) : nullptr) {
        Hold hold = part_of(*dmabuf, Kind::mapping);
        return map_hold(hold, dmabuf->fd, hold.first_page - dmabuf->first_page, {}) && keep(hold);
    }
    const int file = any_file();
    const Facts buffer = facts_of(file);
    if (buffer.id == 0) {
        return false;
    }
    Hold hold = part_of(all_of(buffer, Kind::mapping), Kind::mapping);
    return map_hold(hold, file, hold.first_page, {ENXIO, EINVAL}) && keep(hold, file);
}

// A plain mmap(), which allocates under the lock of the address space that the threads share.
bool Worker::map_anew() {
    const Fd file = open_device();
    const size_t size = random_.one_in(50) ? huge_size : (1 + random_.below(8)) * page;
    Hold hold = all_of({.segment_size = size, .segment_count = 1, .uid = geteuid()}, Kind::mapping);
    if (!map_hold(hold, file, 0, {EDQUOT})) {
        return false;
    }
    hold.buffer.id = info(file).id;
    hold.buffer.from_reserve = segments(file).front().source == GPUBUF_SOURCE_RESERVE;
    return keep(hold);
}

bool Worker::unmap() {
    Hold *hold = any_hold(Kind::mapping);
    if (hold != nullptr) {
        verify(*hold);
        release(*hold);
    }
    return hold != nullptr;
}

// Empties a mapping, so that it faults; splits it in two; or cuts its head off.
bool Worker::reshape() {
    Hold *hold = any_hold(Kind::mapping);
    if (hold == nullptr || hold->page_count < 2) {
        return false;
    }
    const size_t count = 1 + random_.below(hold->page_count - 1);
    if (random_.one_in(3)) {
        assert_return_code(munmap(hold->address, count * page), errno);
        hold->address += count * page;
        hold->first_page += count;
        hold->page_count -= count;
    } else {
        const int advice = random_.one_of({MADV_DONTNEED, MADV_RANDOM});
        assert_return_code(madvise(hold->address, count * page, advice), errno);
    }
    verify(*hold);
    return true;
}

bool Worker::pin_a_mapping() {
    const Hold *mapping = any_hold(Kind::mapping);
    if (mapping == nullptr) {
        return false;
    }
    Hold hold = part_of(*mapping, Kind::pin);
    const std::byte *start = mapping->address + (hold.first_page - mapping->first_page) * page;
    pin_range range{reinterpret_cast<uintptr_t>(start), hold.page_count * page};
    hold.is_stamped = true;
    hold.fd = open(PIN_DEVICE_PATH, O_RDWR);
    return went_through(ioctl(hold.fd, PIN_IOC_PIN, &range), {}) && keep(hold);
}

bool Worker::export_a_range() {
    const int file = any_file();
    const Facts buffer = facts_of(file);
    if (buffer.id == 0) {
        return false;
    }
    Hold hold = part_of(all_of(buffer, Kind::dmabuf), Kind::dmabuf);
    gpubuf_ioc_export range{0, 0, hold.first_page * page, hold.page_count * page};
    hold.fd = ioctl(file, GPUBUF_IOC_EXPORT, &range);
    return went_through(hold.fd, {ENXIO, EINVAL}) && keep(hold, file);
}

bool Worker::import() {
    const Hold *dmabuf = any_hold(Kind::dmabuf);
    if (dmabuf == nullptr) {
        return false;
    }
    const Fd importer = open_importer();
    importer_map mapped{random_.below(3), 64, 0, 0};
    assert_return_code(ioctl(importer, IMPORTER_IOC_HOLD, dmabuf->fd), errno);
    assert_return_code(ioctl(importer, IMPORTER_IOC_MAP, &mapped), errno);
    assert_int_equal(mapped.size, dmabuf->page_count * page);
    return went_through(ioctl(importer, IMPORTER_IOC_VMAP, 0), {});
}

// One at a time: the kernel's DMA debugging cannot count more than eight mappings of a page.
bool Worker::attach() {
    if (Hold *previous = any_hold(Kind::attachment)) {
        release(*previous);
    }
    const int file = any_file();
    if (const Hold *exported = any_hold(Kind::dmabuf); exported != nullptr && random_.one_in(2)) {
        // An import that races with the unbinding, and that the books never see.
        const gpubuf_ioc_attach_dmabuf wanted{exported->fd, 0, to_wide_card};
        const int imported = ioctl(file, GPUBUF_IOC_ATTACH_DMABUF, &wanted);
        if (went_through(imported, {EACCES, EPERM, EBUSY})) {
            gpubuf_ioc_sync first{GPUBUF_SYNC_FOR_CPU, 0, 0, 1};
            went_through(ioctl(Fd{imported}, GPUBUF_IOC_SYNC, &first), {ENODEV});
        }
    }
    Hold hold = all_of(facts_of(file), Kind::attachment);
    hold.fd = ioctl(file, GPUBUF_IOC_ATTACH, &to_wide_card);
    if (geteuid() != 0) {
        assert_int_equal(hold.fd, -1);
        return went_through(hold.fd, {ENXIO, EPERM});
    }
    if (hold.fd >= 0 && hold.buffer.id == 0) {
        release(hold);
        return false;
    }
    return went_through(hold.fd, {ENXIO, EBUSY}) && keep(hold, file);
}

bool Worker::close_an_fd() {
    Hold *hold = any_hold(random_.one_of({Kind::pin, Kind::dmabuf, Kind::attachment}));
    if (hold != nullptr) {
        verify(*hold);
        release(*hold);
    }
    return hold != nullptr;
}

bool Worker::verify_one() {
    Hold &hold = desk_.holds[random_.below(desk_.holds.size())];
    verify(hold);
    return hold.kind != Kind::none;
}

bool Worker::list() {
    const uid_t user = geteuid();
    gpubuf_ioc_list entry{};
    for (uint64_t previous = 0;
         went_through(ioctl(any_file(), GPUBUF_IOC_LIST, &entry), {ENOENT});) {
        assert_true(entry.id > std::exchange(previous, entry.id));
        assert_true(user == 0 || entry.owner_uid == user);
    }
    assert_contains(read_file("/proc/self/fdinfo/" + std::to_string(any_file())), "pos:");
    return entry.id != 0;
}

// The child checks what it has inherited. Half are killed, on the way or in an allocation.
bool Worker::fork_a_child() {
    const bool is_doomed = random_.one_in(2);
    auto inherited = desk_.holds; // the desk is shared, and passes on if this process is killed
    const pid_t child = fork();
    assert_return_code(child, errno);
    if (child == 0) {
        for (Hold &hold : inherited) {
            verify(hold);
        }
        if (is_doomed) {
            auto wanted = request(huge_size);
            went_through(ioctl(open_device(), GPUBUF_IOC_ALLOC, &wanted), {EDQUOT});
        }
        _exit(0);
    }
    if (is_doomed) {
        usleep(random_.below(100'000));
        assert_return_code(kill(child, SIGKILL), errno);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || (is_doomed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    return true;
}

} // namespace test
