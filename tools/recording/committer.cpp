// SPDX-License-Identifier: MIT
#include "recording/committer.hpp"

#include "recording/mcap.hpp"

#include <gpubuf/gpubuf.h>

namespace recording {
namespace {

void commit_until(const std::future<void> &stop, const OutputFile &file) {
    uint64_t committed = 0;
    auto next = std::chrono::steady_clock::now();
    for (bool last = false; !last;) {
        last = stop.wait_until(next + commit_interval) == std::future_status::ready;
        next = std::chrono::steady_clock::now();
        if (const uint64_t size = file.whole_size(); size != committed) {
            file.sync();
            file.replace_first_block(first_block(committed = size));
            file.sync();
        }
    }
}

} // namespace

std::string padding_record(uint64_t offset, uint64_t after) {
    // Some releases of PyPI's mcap misread an unknown record whose content is shorter than this.
    constexpr size_t least = record_header_size;
    const size_t size = least + (0 - (offset + record_header_size + least + after)) % block_size;
    return record(Opcode::padding, Fields{}.raw(std::string(size, '\0')));
}

// Only the first sector ever changes, and a disk writes a sector whole or not at all.
std::string first_block(uint64_t committed_size) {
    std::string block{mcap_magic};
    block += record(Opcode::header, Fields{}.sized("ros2").sized("gpubuf " GPUBUF_VERSION));
    block += commit_record(committed_size);
    return block + padding_record(block.size());
}

Committer::Committer(const OutputFile &file) {
    ended_ = std::async(std::launch::async, commit_until, stop_.get_future(), std::cref(file));
}

void Committer::check() {
    if (ended_.wait_for(std::chrono::seconds{0}) == std::future_status::ready) {
        ended_.get();
    }
}

void Committer::finish() {
    stop_.set_value();
    ended_.get();
}

} // namespace recording
