// SPDX-License-Identifier: MIT
#include "context.hpp"
#include "view.hpp"

namespace gpubuf::python {
namespace {

class BufferLease final : public GpuLease {
public:
    BufferLease(size_t size, const MemoryOptions &options)
        : GpuLease{options.gpu}, buffer_{make_blocking([size, options] {
              return Buffer{size, options};
          })} {}

    [[nodiscard]] const Buffer &buffer() const noexcept { return *buffer_; }

    [[nodiscard]] Region region() const override {
        return {gpubuf_buffer_host(buffer_->handle()), buffer_->size()};
    }

    [[nodiscard]] bool is_slot() const noexcept override { return false; }

    // Destroying the buffer waits for each context that device() is called in, so it needs no
    // fence.
    const void *tie(const ForeignStream &stream, int gpu) override {
        return on_stream(stream.handle, gpu,
                         [&](const cuda::Context & /*context*/) { return buffer_->device(gpu); });
    }

private:
    std::shared_ptr<Buffer> buffer_;
};

struct BufferObject : Closable<BufferLease> {
    BufferObject(int64_t nbytes, const MemoryOptions &options)
        : Closable{"buffer",
                   std::make_shared<BufferLease>(natural<size_t>(nbytes, "nbytes"), options)} {}
};

void bind_buffer_info(nb::module_ &module) {
    const auto unless = [](int BufferInfo::*field, int absent) {
        return [=](const BufferInfo &self) {
            return self.*field != absent ? std::optional{self.*field} : std::nullopt;
        };
    };
    nb::class_<BufferInfo> type{module, "BufferInfo", "What kind of memory was given."};
    type.def_prop_ro(
            "backend", [](const BufferInfo &self) { return backend_name(self.backend); },
            "'module', 'hugetlb', 'thp', 'pages' or 'device'.")
        .def_ro("contiguous", &BufferInfo::contiguous, "Whether each segment is one physical run.")
        .def_prop_ro("node", unless(&BufferInfo::node, any_node),
                     "The NUMA node; None if unknown, or more than one.")
        .def_prop_ro("gpu", unless(&BufferInfo::gpu, no_gpu),
                     "The GPU that device memory is on; None for host memory.")
        .def_ro("id", &BufferInfo::id, "As in `gpubuf list`; 0 without the module.")
        .def_ro("segment_size", &BufferInfo::segment_size)
        .def_ro("segment_count", &BufferInfo::segment_count)
        .def_prop_ro(
            "fallback_reason", [](const BufferInfo &self) { return decode(self.fallback_reason); },
            "Why not a better backend, or ''.");
    def_repr(type, {"backend", "contiguous", "node", "id", "segment_size", "segment_count"});
}

} // namespace

void bind_buffer(nb::module_ &module) {
    bind_buffer_info(module);

    nb::class_<BufferObject> type{module, "Buffer", "Memory that kernels use in place."};
    def_allocating_init<int64_t>(
        type,
        "Allocates zeroed bytes. Whatever is asked for is given exactly, or this raises.\n\n"
        "gpu: register with this GPU now, rather than on first use.\n"
        "node: a NUMA node. The default prefers the one nearest the GPU.\n"
        "backend: 'auto' takes the first kind of host memory that can serve. 'device' is the\n"
        "    memory of `gpu` itself, which has no `host`.\n"
        "contiguous: each segment must be one physical run, which needs the module.\n"
        "segment_size: whole pages. 0 is one segment a buffer, or one a slot.\n"
        "alignment, max_phys_addr: for each segment's physical address; 0 is any.\n"
        "    A large alignment, or a limit other than 0xffffffff, needs CAP_SYS_RAWIO.\n"
        "label: up to 63 bytes, for listings.",
        "nbytes"_a, nb::kw_only());
    def_host(type, "A writable view for the CPU.");
    def_on(type, "A writable view for kernels on `stream`. The first one registers the buffer.");
    type.def_prop_ro("nbytes", [](const BufferObject &self) { return self.get()->buffer().size(); })
        .def(
            "info", [](const BufferObject &self) { return self.get()->buffer().info(); },
            "What kind of memory was given.");
    def_closing(type, "Frees the memory once no view is left. That waits for the GPU's kernels.");
}

} // namespace gpubuf::python
