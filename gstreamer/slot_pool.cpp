// SPDX-License-Identifier: MIT
#include "slot_pool.hpp"

#include "caps.hpp"

namespace gst {
namespace {

// It keeps no buffers: only the ring knows when its readers have finished with a slot.
struct SlotPool {
    using Object = Instance<GstBufferPool, SlotPool>;

    GstBufferPool *pool;
    std::shared_ptr<SharedRing> ring{};
    std::shared_ptr<const std::atomic<bool>> flushing{};

    [[nodiscard]] bool suits(GstStructure *config) const try {
        GstCaps *caps = nullptr;
        guint size = 0;
        guint least = 0;
        GstAllocationParams padding{};
        return gst_buffer_pool_config_get_params(config, &caps, &size, &least, nullptr) &&
               gst_buffer_pool_config_get_allocator(config, nullptr, &padding) && caps != nullptr &&
               size <= ring->format().frame_size && least <= ring->most_lent() &&
               padding.prefix == 0 && padding.padding == 0 &&
               have_same_layout(format_for(caps), ring->format());
    } catch (const gpubuf::Error &) {
        return false;
    }

    GstFlowReturn acquire(GstBuffer *&buffer, const GstBufferPoolAcquireParams *wishes) const {
        const auto size = static_cast<gsize>(ring->format().frame_size);
        GstMemory *memory = nullptr;
        while (!GST_BUFFER_POOL_IS_FLUSHING(pool)) {
            memory = !ring->lends_to_upstream() || *flushing
                         ? gst_allocator_alloc(nullptr, size, nullptr)
                         : ring->lend(true);
            if (memory != nullptr) {
                buffer = gst_buffer_new();
                gst_buffer_append_memory(buffer, memory);
                add_video_meta(buffer, ring->format());
                return GST_FLOW_OK;
            }
            if (wishes != nullptr && (wishes->flags & GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT) != 0) {
                return GST_FLOW_EOS;
            }
        }
        return GST_FLOW_FLUSHING;
    }

    static void describe(GstBufferPoolClass &methods) {
        methods.get_options = [](GstBufferPool *) {
            static const char *options[] = {GST_BUFFER_POOL_OPTION_VIDEO_META, nullptr};
            return &options[0];
        };
        methods.set_config = [](GstBufferPool *self, GstStructure *config) -> gboolean {
            return Object::of(self).suits(config) &&
                   GST_BUFFER_POOL_CLASS(Object::parent_class)->set_config(self, config);
        };
        methods.start = methods.stop = [](GstBufferPool *) -> gboolean { return true; };
        methods.acquire_buffer = [](GstBufferPool *self, GstBuffer **buffer,
                                    GstBufferPoolAcquireParams *wishes) {
            return Object::of(self).acquire(*buffer, wishes);
        };
        methods.reset_buffer = nullptr;
        methods.release_buffer = [](GstBufferPool *, GstBuffer *buffer) {
            gst_buffer_unref(buffer);
        };
    }
};

} // namespace

Owned<GstBufferPool> make_slot_pool(std::shared_ptr<SharedRing> ring,
                                    std::shared_ptr<const std::atomic<bool>> flushing) {
    const GType type =
        SlotPool::Object::type<GstBufferPoolClass>(GST_TYPE_BUFFER_POOL, "GstGpubufPool");
    Owned<GstBufferPool> pool{GST_BUFFER_POOL(gst_object_ref_sink(g_object_new(type, nullptr)))};
    SlotPool::Object::of(pool.get()).ring = std::move(ring);
    SlotPool::Object::of(pool.get()).flushing = std::move(flushing);
    return pool;
}

} // namespace gst
