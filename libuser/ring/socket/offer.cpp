// SPDX-License-Identifier: MIT
#include "ring/socket/offer.hpp"

#include "base/error.hpp"
#include "format/format.hpp"
#include "memory/room.hpp"

#include <map>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

namespace gpubuf::impl {
namespace {

// Whether `size` bytes can be mapped, and are there to stay: a mapping past the end would raise
// SIGBUS. Of the files that cannot be sealed only a dma-buf will do, and only for the frames.
bool can_map(const Fd &fd, uint64_t size, bool to_write) {
    struct stat file {};
    const int access = fcntl(fd.get(), F_GETFL) & (O_ACCMODE | O_PATH);
    if (fstat(fd.get(), &file) != 0 || std::cmp_less(file.st_size, size) ||
        (access != O_RDWR && (to_write || access != O_RDONLY))) {
        return false;
    }
    if (const int seals = fcntl(fd.get(), F_GET_SEALS); seals >= 0) {
        return (seals & F_SEAL_SHRINK) != 0 &&
               !(to_write && (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) != 0);
    }
    struct statfs system {};
    return !to_write && fstatfs(fd.get(), &system) == 0 && system.f_type == DMA_BUF_MAGIC;
}

// A sound writer has filled its frames. Faulting in holes would allocate them, at this process's
// cost, and a writer can offer terabytes of those.
bool has_holes(const Fd &fd) {
    constexpr int block_size = 512;
    struct stat file {};
    return fstat(fd.get(), &file) != 0 || file.st_blocks < file.st_size / block_size;
}

bool has_sound_progress_words(const Offer &offer) {
    const auto [first, step] = offer.progress;
    return first == 0 || (first % cache_line == 0 && step % cache_line == 0 &&
                          first < offer.mapped_size && offer.mapped_size - first >= cache_line &&
                          step <= (offer.mapped_size - first - cache_line) /
                                      std::max<uint64_t>(offer.slot_count - 1, 1) &&
                          offer.backend != GPUBUF_BACKEND_DEVICE &&
                          offer.format.frame_size <= ProgressWord::max_frame_size);
}

void check_offer(const Offer &offer, const OfferedFds &fds) {
    const auto &[frames, control, metadata] = fds;
    const auto slot_count = static_cast<size_t>(offer.slot_count);
    const bool has_frames = offer.backend == GPUBUF_BACKEND_DEVICE
                                ? bool{frames}
                                : offer.backend >= GPUBUF_BACKEND_MODULE &&
                                      offer.backend <= GPUBUF_BACKEND_PAGES &&
                                      can_map(frames, offer.mapped_size, false);
    const bool sound =
        offer.slot_count != 0 && offer.slot_count <= GPUBUF_MAX_SLOTS &&
        offer.mapped_size <= SIZE_MAX && offer.stride <= offer.mapped_size / offer.slot_count &&
        offer.stride % page_size() == 0 && offer.format.frame_size <= offer.stride &&
        offer.segment_size != 0 && offer.segment_size <= offer.mapped_size && has_frames &&
        can_map(control, Control::size_for(slot_count), true) && has_sound_progress_words(offer) &&
        offer.pace <= Pace::live &&
        (offer.meta_size == 0 ||
         (offer.meta_size <= GPUBUF_MAX_META_SIZE &&
          can_map(metadata, Metadata::size_for(slot_count, static_cast<size_t>(offer.meta_size)),
                  false)));
    if (!sound) {
        fail_garbled();
    }
    try {
        check_format(offer.format);
    } catch (const Error &) {
        fail_garbled();
    }
}

Mapping map_to_read(const Fd &fd, size_t size) {
    Mapping mapping{fd, size, PROT_READ};
    if (!has_holes(fd)) {
        const Claim page_tables{0, mapping.size()};
        mapping.prefault();
    }
    return mapping;
}

std::shared_ptr<const Buffer> map_frames(const Offer &offer, Fd fd) {
    const auto size = static_cast<size_t>(offer.slot_count * offer.stride);
    const auto segment_size = static_cast<size_t>(offer.segment_size);
    const auto mapped_size = static_cast<size_t>(offer.mapped_size);
    Memory memory{.backend = static_cast<gpubuf_backend>(offer.backend),
                  .segment_size = segment_size,
                  .segment_count = round_up(size, segment_size) / segment_size,
                  .node = offer.node,
                  .id = offer.id,
                  .borrowed = true};
    if (offer.backend == GPUBUF_BACKEND_DEVICE) {
        memory.on_device = std::make_unique<cuda::DeviceMemory>(fd, mapped_size, offer.gpu);
    } else {
        memory.mapping = map_to_read(fd, mapped_size);
        memory.fd = std::move(fd);
    }
    const size_t with_words =
        std::min(mapped_size, offer.progress.offset(static_cast<size_t>(offer.slot_count) - 1) +
                                  ProgressWord::room);
    return std::make_shared<const Buffer>(std::move(memory),
                                          offer.progress ? std::max(size, with_words) : size);
}

Metadata map_metadata(const Offer &offer, const Fd &fd) {
    if (offer.meta_size == 0) {
        return {};
    }
    const auto capacity = static_cast<size_t>(offer.meta_size);
    const size_t size = Metadata::size_for(static_cast<size_t>(offer.slot_count), capacity);
    return {std::make_unique<const Buffer>(Memory{.mapping = map_to_read(fd, size)}, size),
            capacity};
}

struct MappedRings {
    std::mutex mutex;
    std::map<FileId, std::weak_ptr<const RingMemory>> by_control_file;
};

} // namespace

void fail_garbled() {
    fail(GPUBUF_ERROR_PROTOCOL, "what answers there is no gpubuf ring, or a broken one");
}

std::shared_ptr<const RingMemory> map_offer(const Offer &offer, OfferedFds fds) {
    check_offer(offer, fds);
    auto &[frames, control, metadata] = fds;
    auto &rings = of_this_process<MappedRings>();
    const std::lock_guard lock{rings.mutex};
    std::erase_if(rings.by_control_file, [](const auto &ring) { return ring.second.expired(); });

    auto &known = rings.by_control_file[file_id(control)];
    auto memory = known.lock();
    if (!memory || memory->buffer->was_reset()) {
        known = memory = std::make_shared<const RingMemory>(
            RingMemory{.format = offer.format,
                       .stride = static_cast<size_t>(offer.stride),
                       .buffer = map_frames(offer, std::move(frames)),
                       .control = {control, static_cast<size_t>(offer.slot_count)},
                       .metadata = map_metadata(offer, metadata),
                       .progress = offer.progress,
                       .pace = offer.pace});
    }
    return memory;
}

} // namespace gpubuf::impl
