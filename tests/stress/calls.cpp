// SPDX-License-Identifier: MIT
#include <algorithm>

#include "calls.hpp"

#define FIELD(ioctl, name)                                                                         \
    (Field{offsetof(gpubuf_ioc_##ioctl, name), sizeof(gpubuf_ioc_##ioctl::name)})

namespace test {
namespace {

const Ioctl &any_ioctl(Random &random) {
    auto ioctl = all_ioctls().begin();
    for (uint32_t draw = random.below(100); draw >= ioctl->per_hundred; ++ioctl) {
        draw -= ioctl->per_hundred;
    }
    return *ioctl;
}

gpubuf_ioc_alloc sound_alloc(Random &random) {
    auto wanted = request(1 + random.below(4 * page), 1 + random.below(3));
    wanted.flags = random.one_of({0, 0, GPUBUF_ALLOC_ON_NODE, GPUBUF_ALLOC_NEAR_NODE});
    wanted.alignment = random.one_in(4) ? uint64_t{1} << random.below(16) : 0;
    wanted.max_phys_addr = random.one_of<uint64_t>({0, 0, UINT32_MAX, UINT64_MAX});
    std::generate_n(wanted.label, random.below(sizeof wanted.label),
                    [&random] { return static_cast<char>(random.any()); });
    return wanted;
}

gpubuf_ioc_attach any_card(Random &random) {
    const auto card = random.one_of<uint8_t>({0x10, 0x11});
    return {0, random.one_of({64U, 64U, 64U, 40U, 32U, 24U}), 0, 0, card, 0, 0};
}

void fill_in_soundly(Call &call, Random &random, uint64_t list, int dmabuf) {
    const uint32_t flag = random.below(2), capacity = random.below(5);
    const uint64_t offset = random.below(3) * page, size = (1 + random.below(3)) * page;
    if (call.is(GPUBUF_IOC_ALLOC)) {
        call.set(sound_alloc(random));
    } else if (call.is(GPUBUF_IOC_INFO)) {
        call.set(gpubuf_ioc_info{flag, capacity, list, 0, 0, 0, 0, {}});
    } else if (call.is(GPUBUF_IOC_EXPORT)) {
        call.set(gpubuf_ioc_export{flag, 0, offset, size});
    } else if (call.is(GPUBUF_IOC_ATTACH)) {
        call.set(any_card(random));
    } else if (call.is(GPUBUF_IOC_ATTACH_DMABUF)) {
        call.set(gpubuf_ioc_attach_dmabuf{dmabuf, 0, any_card(random)});
    } else if (call.is(GPUBUF_IOC_BUS_RANGES)) {
        call.set(gpubuf_ioc_bus_ranges{0, capacity, list, 0, 0, 0});
    } else if (call.is(GPUBUF_IOC_BUS_ADDRS)) {
        call.set(gpubuf_ioc_bus_addrs{0, capacity, list, 0, 0, 0});
    } else if (call.is(GPUBUF_IOC_SYNC)) {
        call.set(gpubuf_ioc_sync{1U << flag, 0, random.below(offset + 1), 1 + random.below(size)});
    }
}

uint64_t awkward_value(Random &random, uint64_t old, size_t bits) {
    const uint64_t bit = uint64_t{1} << random.below(bits), small = random.below(70);
    return random.one_of<uint64_t>({0, small, 0 - small, bit, bit - 1, bit + 1, 0 - bit, old ^ bit,
                                    old + 1, old - 1, small * page, 0 - small * page,
                                    random.any()});
}

void damage_a_field(Call &call, Random &random) {
    const Field field = call.ioctl->inputs[random.below(call.ioctl->inputs.size())];
    std::byte *place = call.bytes.data() + field.offset;
    uint64_t value = 0;
    if (field.size > sizeof value) {
        std::memset(place, 1 + int(random.below(255)), field.size - random.below(2));
        return;
    }
    std::memcpy(&value, place, field.size);
    value = awkward_value(random, value, 8 * field.size);
    std::memcpy(place, &value, field.size);
}

// The magic byte stays, so that no call reaches the ioctls that every file has.
void damage_the_command(Call &call, Random &random) {
    uint32_t direction = _IOC_DIR(call.command), number = _IOC_NR(call.command);
    const uint32_t size = _IOC_SIZE(call.command);
    uint32_t new_size = size;
    if (random.one_in(6)) {
        direction = random.below(4);
    } else if (random.one_in(6)) {
        number = random.one_of({8U, 0x1FU, 0x24U, 0x80 + random.below(0x80)});
    } else {
        new_size = random.one_of({0U, size - 1, size + 1, size + 8, random.below(call.bytes.size()),
                                  random.below(_IOC_SIZEMASK + 1)}) &
                   _IOC_SIZEMASK;
        call.bytes[size + random.below(8)] = std::byte{random.one_in(2)};
    }
    call.command = _IOC(direction, GPUBUF_IOC_MAGIC, number, new_size);
}

// Such an ALLOC may succeed, and then takes as long as thousands of other calls.
bool is_slow(const Call &call) {
    const auto wanted = call.as<gpubuf_ioc_alloc>();
    const auto is_between = [](uint64_t value, uint64_t low, uint64_t high) {
        return low < value && value <= high;
    };
    return call.is(GPUBUF_IOC_ALLOC) &&
           (is_between(wanted.segment_size, MiB, 128 * MiB) ||
            is_between(wanted.segment_count, 70, 4096) || is_between(wanted.alignment, MiB, GiB) ||
            (is_between(wanted.max_phys_addr, MiB, 16 * GiB) &&
             wanted.max_phys_addr != UINT32_MAX));
}

} // namespace

const std::vector<Ioctl> &all_ioctls() {
    static const std::vector<Ioctl> all{
        {"QUERY", GPUBUF_IOC_QUERY, false, 5, {FIELD(query, flags), FIELD(query, features)}, {}},
        {"ALLOC",
         GPUBUF_IOC_ALLOC,
         false,
         20,
         {FIELD(alloc, flags), FIELD(alloc, segment_count), FIELD(alloc, segment_size),
          FIELD(alloc, alignment), FIELD(alloc, max_phys_addr), FIELD(alloc, node),
          FIELD(alloc, reserved), FIELD(alloc, label)},
         {EOVERFLOW, ENODEV, EBADF, EPERM, EBUSY, EDQUOT, ENOMEM}},
        {"FREE", GPUBUF_IOC_FREE, false, 7, {}, {EBADF, ENXIO}},
        {"INFO",
         GPUBUF_IOC_INFO,
         false,
         10,
         {FIELD(info, flags), FIELD(info, capacity), FIELD(info, segment_count),
          FIELD(info, label)},
         {ENXIO, EPERM}},
        {"LIST",
         GPUBUF_IOC_LIST,
         false,
         7,
         {FIELD(list, flags), FIELD(list, id), FIELD(list, label)},
         {ENOENT}},
        {"EXPORT",
         GPUBUF_IOC_EXPORT,
         false,
         10,
         {FIELD(export, flags), FIELD(export, reserved), FIELD(export, offset),
          FIELD(export, size)},
         {ENXIO}},
        {"ATTACH",
         GPUBUF_IOC_ATTACH,
         false,
         10,
         {FIELD(attach, flags), FIELD(attach, address_bits), FIELD(attach, pci_domain),
          FIELD(attach, pci_bus), FIELD(attach, pci_device), FIELD(attach, pci_function),
          FIELD(attach, reserved)},
         {ENXIO, EPERM, ENODEV, EBUSY, ERANGE, ENOSPC}},
        {"ATTACH_DMABUF",
         GPUBUF_IOC_ATTACH_DMABUF,
         false,
         6,
         {FIELD(attach_dmabuf, fd), FIELD(attach_dmabuf, reserved),
          FIELD(attach_dmabuf, card.flags), FIELD(attach_dmabuf, card.address_bits),
          FIELD(attach_dmabuf, card.pci_device)},
         {EBADF, EACCES, EPERM, ENODEV, EBUSY, ERANGE, EXDEV}},
        {"BUS_RANGES",
         GPUBUF_IOC_BUS_RANGES,
         true,
         6,
         {FIELD(bus_ranges, flags), FIELD(bus_ranges, capacity), FIELD(bus_ranges, range_count),
          FIELD(bus_ranges, reserved)},
         {ENODEV}},
        {"BUS_ADDRS",
         GPUBUF_IOC_BUS_ADDRS,
         true,
         6,
         {FIELD(bus_addrs, flags), FIELD(bus_addrs, capacity), FIELD(bus_addrs, segment_count),
          FIELD(bus_addrs, reserved)},
         {ENODEV, EOPNOTSUPP}},
        {"SYNC",
         GPUBUF_IOC_SYNC,
         true,
         12,
         {FIELD(sync, flags), FIELD(sync, reserved), FIELD(sync, offset), FIELD(sync, size)},
         {ENODEV}},
        {"DETACH", GPUBUF_IOC_DETACH, true, 1, {}, {ENODEV}},
    };
    return all;
}

Call make_call(Random &random, uint64_t list, int dmabuf) {
    for (;;) {
        Call call{&any_ioctl(random)};
        call.command = call.ioctl->command;
        fill_in_soundly(call, random, list, dmabuf);
        while (!call.ioctl->inputs.empty() && random.one_in(2)) {
            damage_a_field(call, random);
        }
        if (random.one_in(8)) {
            damage_the_command(call, random);
        }
        if (!is_slow(call) || random.one_in(8)) {
            return call;
        }
    }
}

} // namespace test
