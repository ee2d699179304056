// SPDX-License-Identifier: MIT
#include "frame_buffer.hpp"

#include <widen.hpp>

namespace gst {
namespace {

struct HeldFrame {
    std::shared_ptr<gpubuf::Reader> reader; // first, so that it outlives the frame
    gpubuf::Frame frame;
};

// A driver may move a plane from frame to frame.
gpubuf::Format placed_layout(const gpubuf::Frame &frame) {
    gpubuf::Format layout = frame.format();
    const gpubuf::Image image = frame.host();
    for (size_t i = 0; i < layout.plane_count; ++i) {
        layout.planes[i].offset = image.plane(i).data - image.data();
    }
    return layout;
}

// At an odd size GStreamer rounds the chroma up, and some drivers round it down.
bool holds_every_sample(const gpubuf::Format &layout, const gpubuf::Format &wanted) {
    for (size_t i = 0; i < wanted.plane_count; ++i) {
        const gpubuf_plane &plane = wanted.planes[i];
        const bool pixel_pairs = i == 0 && plane.channels == 2;
        const uint64_t width = pixel_pairs ? GST_ROUND_UP_2(plane.width) : plane.width;
        const uint64_t row = width * plane.channels * plane.channel_size;
        const uint64_t pitch = layout.planes[i].pitch;
        if (pitch < row ||
            layout.planes[i].offset + pitch * (plane.height - 1) + row > layout.frame_size) {
            return false;
        }
    }
    return true;
}

// A queue or an encoder can hold dozens of buffers, and the ring's other readers need slots too.
bool has_its_share(const gpubuf::Reader &reader, bool is_viewer) {
    const gpubuf::ReaderStats stats = reader.stats();
    return stats.held >
           (is_viewer || stats.slot_count < 4 ? 1 : std::max<uint64_t>(stats.slot_count / 4, 2));
}

// GStreamer's deep grey has 16 bits.
int bits_to_widen(const gpubuf::Format &format) {
    const gpubuf::PixelFormat &pixels = pixels_of(format);
    return pixels.packing == GPUBUF_PACKING_WORD && pixels.bits < 16 ? pixels.bits : 0;
}

Owned<GstBuffer> wrapped(HeldFrame held, uint64_t size) {
    void *data = const_cast<std::byte *>(held.frame.bytes().data());
    return Owned<GstBuffer>{gst_buffer_new_wrapped_full(
        GST_MEMORY_FLAG_READONLY, data, static_cast<gsize>(size), 0, static_cast<gsize>(size),
        new HeldFrame{std::move(held)},
        [](gpointer frame) { delete static_cast<HeldFrame *>(frame); })};
}

} // namespace

Owned<GstBuffer> buffer_of(gpubuf::Frame frame, const std::shared_ptr<gpubuf::Reader> &reader,
                           const Downstream &downstream) {
    const gpubuf::Format &usual = downstream.layout;
    const bool on_device = reader->buffer().info().backend == gpubuf::Backend::device;
    const gpubuf::Format layout = on_device ? frame.format() : placed_layout(frame);
    const int narrow_bits = bits_to_widen(layout);
    const bool as_stored = narrow_bits == 0 && !has_sequential_fields(layout);
    const bool is_usual =
        as_stored && have_same_layout(layout, usual) && layout.frame_size >= usual.frame_size;
    if (!on_device && as_stored && !has_its_share(*reader, downstream.is_viewer) &&
        (is_usual || (downstream.takes_video_meta && video_format_of(layout) &&
                      holds_every_sample(layout, usual)))) {
        auto buffer = wrapped({reader, std::move(frame)}, (is_usual ? usual : layout).frame_size);
        add_video_meta(buffer.get(), layout);
        return buffer;
    }

    GST_CAT_LOG(debug_category, "copied a frame");
    Owned<GstBuffer> buffer{
        gst_buffer_new_allocate(nullptr, static_cast<gsize>(usual.frame_size), nullptr)};
    const Mapping target{buffer.get(), GST_MAP_WRITE};
    if (is_usual) {
        frame.download(target.bytes());
        return buffer;
    }
    std::vector<std::byte> downloaded(on_device ? static_cast<size_t>(layout.frame_size) : 0);
    if (on_device) {
        frame.download(downloaded);
    }
    std::ranges::fill(target.bytes(), std::byte{});
    copy_picture({on_device ? downloaded.data() : frame.bytes().data(),
                  static_cast<size_t>(layout.frame_size)},
                 layout, target.bytes(), usual);
    if (narrow_bits != 0) {
        gpubuf::impl::widen_to_16_bits(target.bytes(), narrow_bits);
    }
    return buffer;
}

} // namespace gst
