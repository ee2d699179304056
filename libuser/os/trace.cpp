// SPDX-License-Identifier: MIT
#include "os/trace.hpp"

// NVTX 3 is only a header: a profiler injects the rest.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

namespace gpubuf::impl {
namespace {

nvtxDomainHandle_t domain() noexcept {
    static const nvtxDomainHandle_t handle = nvtxDomainCreateA("gpubuf");
    return handle;
}

} // namespace

TraceRange::TraceRange(const char *name) noexcept {
    nvtxEventAttributes_t range{};
    range.version = NVTX_VERSION;
    range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    range.messageType = NVTX_MESSAGE_TYPE_ASCII;
    range.message.ascii = name;
    nvtxDomainRangePushEx(domain(), &range);
}

TraceRange::~TraceRange() {
    nvtxDomainRangePop(domain());
}

} // namespace gpubuf::impl

#else

gpubuf::impl::TraceRange::TraceRange(const char * /*name*/) noexcept {}
gpubuf::impl::TraceRange::~TraceRange() = default;

#endif
