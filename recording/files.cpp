// SPDX-License-Identifier: MIT
#include "recording/files.hpp"

#include <climits>

namespace gpubuf::recording {

Files::Files(const std::string &path, const std::vector<std::string> &topics,
             const RecorderOptions &options, Report &report)
    : options_{options}, report_{report}, path_{path}, channels_(topics.size()) {
    namespace fs = std::filesystem;
    if (options.split_size != 0 ||
        (options.split_time + options.before + options.after).count() != 0) {
        std::string stem = topics[0].substr(1, 100);
        std::ranges::replace(stem, '/', '_');
        folder_.emplace(path, stem);
        return;
    }
    std::error_code ignored;
    if (const auto file = fs::status(path, ignored);
        path == "-" || (exists(file) && !is_regular_file(file))) {
        fail(GPUBUF_ERROR_SYSTEM, quote(path, PATH_MAX),
             " is not a regular file, which a recording needs unless it is split");
    }
    // A recorder that reconnects is a service, which is started again with the same path.
    for (int number = 2; !options.overwrite && exists(fs::symlink_status(path_, ignored));
         ++number) {
        if (!options.reconnect && !options.reconnect_after_end) {
            fail(GPUBUF_ERROR_BUSY, quote(path, PATH_MAX),
                 " exists; give --force to overwrite it, or in a program, set `overwrite`");
        }
        path_ = concat(fs::path{path}.replace_extension().string(), "_", number,
                       fs::path{path}.extension().string());
    }
}

void Files::open(const std::string &path) {
    if (abs(wall_offset() - wall_offset_) > 1s) { // the wall clock has been set
        wall_offset_ = wall_offset();
    }
    auto next = std::make_unique<McapWriter>(path, options_.overwrite && !folder_);
    close();
    writer_ = std::move(next);
    counted_bytes_ = 0;
    ids_.clear();
    for (const auto &channel : channels_) {
        ids_.push_back(channel ? writer_->declare(*channel) : 0);
    }
    report_.change([&](RecorderStats &stats) { stats.file = path; });
}

bool Files::is_full_before(const Entry &entry) const {
    const uint64_t size = entry.head.size() + entry.data.bytes.size() + entry.info.meta.size() +
                          entry.info.trailer.size();
    return writer_->frame_count() != 0 &&
           ((options_.split_size != 0 && writer_->size_with(size) > options_.split_size) ||
            (options_.split_time.count() != 0 && entry.time - first_time_ >= options_.split_time));
}

void Files::add(Entry entry) {
    if (std::exchange(channels_[entry.ring], entry.channel) != entry.channel && writer_) {
        ids_[entry.ring] = writer_->declare(*entry.channel);
    }
    if (!writer_ && !folder_) {
        open(path_);
    }
    if (entry.head.empty()) {
        return;
    }
    if (!writer_ || is_full_before(entry)) {
        open(next_name());
    }
    first_time_ = writer_->frame_count() == 0 ? entry.time : first_time_;
    writer_->add(ids_[entry.ring], (entry.time + wall_offset_).count(), entry.info, entry.head,
                 std::move(entry.data));
    report_.count(entry.ring, entry.info);
}

void Files::service() {
    if (closing_.valid() && closing_.wait_for(0s) == std::future_status::ready) {
        closing_.get();
    }
    if (writer_) {
        writer_->service();
        const uint64_t size = writer_->file().size();
        report_.change([&](RecorderStats &stats) {
            stats.bytes += size - std::exchange(counted_bytes_, size);
        });
    }
}

void Files::close() {
    if (!writer_) {
        return;
    }
    if (!writer_->file().is_direct() && !std::exchange(has_noted_copies_, true)) {
        report_.note("O_DIRECT was refused, so the page cache copied each frame");
    }
    if (closing_.valid()) {
        closing_.wait();
    }
    report_.change([&](RecorderStats &stats) { stats.bytes -= counted_bytes_; });
    closing_ = std::async(std::launch::async, [this, writer = std::move(writer_),
                                               earlier = std::move(closing_)]() mutable {
        finish_file(*std::exchange(writer, nullptr));
        if (earlier.valid()) {
            earlier.get();
        }
        if (options_.keep != 0) {
            folder_.value().keep_newest(options_.keep);
        }
    });
}

void Files::finish_file(McapWriter &writer) {
    const auto count_bytes = [&] {
        report_.change([&](RecorderStats &stats) { stats.bytes += writer.file().size(); });
    };
    try {
        writer.finish([&](const std::string &topic) {
            report_.change([&](RecorderStats &stats) {
                --std::ranges::find(stats.rings, topic, &RecordedRingStats::topic)->frames;
            });
        });
    } catch (const std::exception &) {
        count_bytes();
        throw;
    }
    count_bytes();
}

void Files::finish() try {
    close();
    if (closing_.valid()) {
        closing_.get();
    }
} catch (const std::exception &error) {
    report_.add_error(error.what());
}

} // namespace gpubuf::recording
