// SPDX-License-Identifier: MIT
#include "memory/memory.hpp"

#include "base/error.hpp"
#include "memory/memfd.hpp"
#include "memory/module.hpp"
#include "memory/numa.hpp"
#include "os/trace.hpp"

#include <gpubuf/uapi.h>

#include <array>
#include <bit>

namespace gpubuf::impl {
namespace {

constexpr uint64_t max_alignment = uint64_t{1} << 30;

// What in the request only the module can give, or null.
const char *needs_module(const Request &request) {
    if (request.contiguous) {
        return "contiguity";
    }
    if (request.max_phys_addr != 0) {
        return "an address limit";
    }
    return request.alignment > page_size() ? "physical alignment" : nullptr;
}

void check_options(const gpubuf_memory_options &options) {
    if ((options.flags & ~uint64_t{GPUBUF_MEMORY_CONTIGUOUS}) != 0) {
        fail(GPUBUF_ERROR_INVALID, "unknown memory flags in ", hex_text(options.flags));
    }
    if (options.backend < GPUBUF_BACKEND_AUTO || options.backend > GPUBUF_BACKEND_DEVICE ||
        options.backend == GPUBUF_BACKEND_FOREIGN) {
        fail(GPUBUF_ERROR_INVALID, "backend ", options.backend, " cannot be asked for");
    }
    if (options.segment_size % page_size() != 0 || options.segment_size > SIZE_MAX) {
        fail(GPUBUF_ERROR_INVALID, "a segment size of ", options.segment_size,
             " is not a whole number of ", page_size(), "-byte pages");
    }
    if (options.alignment > max_alignment || std::popcount(options.alignment) > 1) {
        fail(GPUBUF_ERROR_INVALID, "an alignment of ", options.alignment,
             " is not a power of two up to ", size_text(max_alignment));
    }
    if (options.label != nullptr && std::string_view{options.label}.size() >= GPUBUF_LABEL_SIZE) {
        fail(GPUBUF_ERROR_INVALID, "the label is longer than ", GPUBUF_LABEL_SIZE - 1, " bytes");
    }
    if (options.node != GPUBUF_ANY_NODE && !node_exists(options.node)) {
        fail(GPUBUF_ERROR_INVALID, "there is no NUMA node ", options.node);
    }
}

Memory allocate_device(const Request &request) {
    if (request.strict_node) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "device memory is on no NUMA node");
    }
    return {.backend = GPUBUF_BACKEND_DEVICE,
            .on_device = std::make_unique<cuda::DeviceMemory>(request.size(), request.gpu)};
}

Memory allocate_from(gpubuf_backend backend, const Request &request) {
    if (backend == GPUBUF_BACKEND_MODULE) {
        return allocate_module(request);
    }
    if (const char *need = needs_module(request)) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "only the module backend gives ", need);
    }
    return backend == GPUBUF_BACKEND_DEVICE ? allocate_device(request)
                                            : allocate_memfd(backend, request);
}

// The module's segments are all of one size, so there even a short tail takes a whole one.
Memory allocate_from(gpubuf_backend backend, const Request &request, size_t tail) {
    constexpr size_t largest_extra_segment = size_t{64} << 20;
    const bool by_segments = backend == GPUBUF_BACKEND_MODULE;
    if (tail != 0 && (!by_segments || request.segment_size <= largest_extra_segment)) {
        try {
            Request longer = request;
            longer.segment_size = by_segments ? request.segment_size : page_size();
            longer.segment_count = request.size() / longer.segment_size +
                                   round_up(tail, longer.segment_size) / longer.segment_size;
            return allocate_from(backend, longer);
        } catch (const Error &) {
            // The request alone may fit a cap or a reserve. If not, its own error is the one to
            // give.
        }
    }
    return allocate_from(backend, request);
}

Memory allocate_best(const Request &request, size_t tail) {
    std::string reasons;
    for (const auto backend : {GPUBUF_BACKEND_MODULE, GPUBUF_BACKEND_HUGETLB, GPUBUF_BACKEND_THP,
                               GPUBUF_BACKEND_PAGES}) {
        try {
            Memory memory = allocate_from(backend, request, tail);
            memory.fallback_reason = reasons;
            return memory;
        } catch (const Error &failure) {
            // Falling back is never a way round a cap.
            if (backend == GPUBUF_BACKEND_PAGES || failure.code() == GPUBUF_ERROR_LIMIT ||
                failure.code() == GPUBUF_ERROR_INVALID || needs_module(request) != nullptr) {
                throw;
            }
            reasons +=
                concat(reasons.empty() ? "" : ". ", backend_name(backend), ": ", failure.what());
        }
    }
    __builtin_unreachable();
}

std::string describe(const Request &request) {
    const bool runs = needs_module(request) != nullptr || request.backend == GPUBUF_BACKEND_MODULE;
    std::string text = size_text(request.size());
    if (runs && request.segment_count == 1) {
        text += " in one run";
    } else if (runs) {
        text = concat(request.segment_count, " runs of ", size_text(request.segment_size));
    }
    if (request.alignment > page_size()) {
        text += " aligned to " + size_text(request.alignment);
    }
    if (request.max_phys_addr != 0) {
        text += " at or below " + hex_text(request.max_phys_addr);
    }
    if (request.strict_node) {
        text += concat(" on node ", request.node);
    }
    if (request.backend != GPUBUF_BACKEND_AUTO) {
        text += concat(" from the ", backend_name(request.backend), " backend");
    }
    return text;
}

} // namespace

Request make_request(size_t size, const gpubuf_memory_options &options) {
    if (size == 0) {
        fail(GPUBUF_ERROR_INVALID, "cannot allocate 0 bytes");
    }
    check_options(options);
    const size_t segment_size = options.segment_size != 0
                                    ? static_cast<size_t>(options.segment_size)
                                    : round_up(size, page_size());
    return {.segment_size = segment_size,
            .segment_count = round_up(size, segment_size) / segment_size,
            .backend = static_cast<gpubuf_backend>(options.backend),
            .contiguous = (options.flags & GPUBUF_MEMORY_CONTIGUOUS) != 0,
            .gpu = options.gpu != GPUBUF_NO_GPU ? options.gpu : 0,
            .node = options.node,
            .strict_node = options.node != GPUBUF_ANY_NODE,
            .alignment = options.alignment,
            .max_phys_addr = options.max_phys_addr,
            .label = options.label != nullptr ? options.label : ""};
}

Memory allocate(const Request &request, size_t tail) {
    const TraceRange range{"allocate"};
    try {
        Memory memory = request.backend == GPUBUF_BACKEND_AUTO
                            ? allocate_best(request, tail)
                            : allocate_from(request.backend, request, tail);
        memory.segment_size = request.segment_size;
        memory.segment_count = memory.backend == GPUBUF_BACKEND_MODULE
                                   ? memory.mapping.size() / request.segment_size
                                   : request.segment_count;
        return memory;
    } catch (const Error &failure) {
        fail(failure.code(), "cannot allocate ", describe(request), ": ", failure.what());
    }
}

const char *backend_name(int backend) noexcept {
    constexpr std::array names{"auto", "module", "hugetlb", "thp", "pages", "foreign", "device"};
    return static_cast<size_t>(backend) < names.size() ? names[backend] : nullptr;
}

} // namespace gpubuf::impl
