// SPDX-License-Identifier: MIT
// Recording, for those who read frames one at a time.
#include "recording/archive.hpp"

#include <gpubuf/recording.hpp>

#include <pixel_formats.hpp>

namespace gpubuf {

using namespace recording;

namespace {

// In two dimensions where that is possible, so that the converter can check the picture's shape.
Array array_of(const Format &format, std::byte *pixels) {
    const gpubuf_plane &plane = format.planes[0];
    const bool is_rows = format.plane_count == 1 && plane.offset == 0 && plane.height > 1;
    return is_rows ? Array{{GPUBUF_DTYPE_UINT8, 2, {plane.height, row_size_of(plane)}},
                           {plane.pitch, 1},
                           pixels}
                   : Array{{GPUBUF_DTYPE_UINT8, 1, {format.frame_size}}, {}, pixels};
}

// Bisects, unless the frames that it meets show that their timestamps do not keep step with the log
// times, as after a clock's jump. Then it looks at every frame.
size_t nearest(Archive &archive, Topic &topic, int64_t wanted) {
    size_t best = 0;
    std::optional<uint64_t> least;
    std::optional<uint64_t> offset; // from a timestamp to its log time
    bool keeps_step = true;
    const auto is_before = [&](size_t index) {
        const StoredFrame frame = archive.read(topic, index);
        const int64_t stamp = frame.info.timestamp_ns;
        const uint64_t distance = static_cast<uint64_t>(std::max(stamp, wanted)) -
                                  static_cast<uint64_t>(std::min(stamp, wanted));
        if (frame.has_timestamp && (!least || distance < least)) {
            best = index;
            least = distance;
        }
        const uint64_t its_offset = frame.place.log_time - stamp;
        const Time drift = wrapping_difference(its_offset, offset.value_or(its_offset));
        offset = offset.value_or(its_offset);
        keeps_step &= frame.has_timestamp && drift > -1s && drift < 1s;
        return stamp < wanted;
    };
    is_before(0);
    is_before(topic.places.size() - 1);
    for (size_t low = 0, high = topic.places.size(); low < high;) {
        const size_t middle = low + (high - low) / 2;
        is_before(middle) ? low = middle + 1 : high = middle;
    }
    for (size_t i = 0; !keeps_step && least != uint64_t{0} && i < topic.places.size(); ++i) {
        is_before(i);
    }
    return best;
}

} // namespace

size_t RecordedFrames::size() const noexcept {
    return archive_->topics[topic_].places.size();
}

Format RecordedFrames::format() const {
    const std::lock_guard lock{archive_->mutex};
    return archive_->format_of(archive_->topics[topic_]);
}

RecordedFrame RecordedFrames::operator[](size_t index) const {
    const std::lock_guard lock{archive_->mutex};
    Topic &topic = archive_->topics[topic_];
    if (index >= size()) {
        fail(GPUBUF_ERROR_INVALID, "there is no frame ", index, ": ", quote(topic.name), " has ",
             size());
    }
    StoredFrame stored = archive_->read(topic, index);
    const auto made = std::make_shared<RecordedFrame::Contents>();
    const Format &format = made->format =
        stored.format ? *stored.format : archive_->format_of(topic);
    made->pixels =
        std::make_unique_for_overwrite<std::byte[]>(static_cast<size_t>(format.frame_size));
    stored.copy_to({made->pixels.get(), static_cast<size_t>(format.frame_size)});

    const FrameInfo &info = stored.info;
    gpubuf_frame &frame = made->frame;
    frame.format = &format;
    std::ranges::copy(format.planes, frame.planes);
    frame.flags = (info.damaged ? GPUBUF_FRAME_DAMAGED : 0) |
                  (info.bottom_field ? GPUBUF_FRAME_BOTTOM_FIELD : 0);
    frame.sequence = stored.message().info ? info.sequence : index;
    frame.timestamp_ns = info.timestamp_ns;
    frame.bytes_used = info.bytes_used;
    frame.dropped = info.dropped;
    frame.lost_at_source = info.lost_at_source;
    frame.lost_to_stall = info.lost_to_stall;
    made->array = array_of(format, made->pixels.get());
    made->meta = info.meta;
    made->problem = stored.problem;
    made->log_time_ns = CaptureTimes{}.of(stored);
    RecordedFrame result;
    result.contents_ = made;
    return result;
}

RecordedFrame RecordedFrames::at(int64_t timestamp_ns) const {
    std::unique_lock lock{archive_->mutex};
    const size_t index =
        size() != 0 ? nearest(*archive_, archive_->topics[topic_], timestamp_ns) : 0;
    lock.unlock();
    return (*this)[index];
}

Recording::Recording(const std::string &path) : archive_{std::make_shared<Archive>(path)} {
    if (archive_->topics.empty() && !archive_->problem.empty()) {
        fail(GPUBUF_ERROR_SYSTEM, archive_->problem);
    }
}

std::vector<std::string> Recording::topics() const {
    std::vector<std::string> names;
    std::ranges::transform(archive_->topics, std::back_inserter(names), &Topic::name);
    return names;
}

RecordedFrames Recording::operator[](const std::string &topic) const {
    RecordedFrames frames;
    frames.archive_ = archive_;
    frames.topic_ = std::ranges::find(archive_->topics, archive_->topic(topic).name, &Topic::name) -
                    archive_->topics.begin();
    return frames;
}

const std::string &Recording::problem() const noexcept {
    return archive_->problem;
}

} // namespace gpubuf
