// SPDX-License-Identifier: MIT
#include "report.hpp"

#include "common/system.hpp"
#include "text.hpp"

#include <nlohmann/json.hpp>

namespace grab {
namespace {

double rate(uint64_t frames, double seconds) {
    return seconds > 0 ? static_cast<double>(frames) / seconds : 0;
}

template <class T> nlohmann::ordered_json null_unless(bool present, const T &value) {
    return present ? nlohmann::ordered_json(value) : nlohmann::ordered_json(nullptr);
}

} // namespace

void say(std::string_view message) {
    static_cast<void>(std::fprintf(stderr, "gpubuf-grab: %s\n", text::printable(message).c_str()));
}

std::string progress_line(uint64_t frames, double seconds) {
    return text::format("frame {}, {:.0f} a second", frames, rate(frames, seconds));
}

void print_text(const Options &options, const Summary &summary) {
    std::string work = "no filter";
    if (options.edges) {
        work = summary.gpu == gpubuf::no_gpu ? "edges on the CPU"
                                             : text::format("edges on GPU {}", summary.gpu);
    }
    say(text::format("{} frame{} of {}x{} in {:.2f} s ({:.0f} a second), {}, {} memory ({})",
                     summary.frames, summary.frames == 1 ? "" : "s", summary.luma.width,
                     summary.luma.height, summary.seconds, rate(summary.frames, summary.seconds),
                     work, gpubuf::backend_name(summary.memory.backend),
                     summary.memory.contiguous ? "contiguous" : "not contiguous"));
    if (summary.lost_at_source + summary.lost_to_stall + summary.skipped + summary.damaged != 0) {
        say(text::format("{} lost by the source, {} dropped because a reader was slow, {} damaged",
                         summary.lost_at_source, summary.lost_to_stall + summary.skipped,
                         summary.damaged));
    }
}

void print_json(const Options &options, const Summary &summary, std::FILE *stream) {
    const bool on_gpu = summary.gpu != gpubuf::no_gpu;
    const auto &backend_reason = summary.memory.fallback_reason;
    nlohmann::ordered_json json;
    json["source"] = options.source;
    json["width"] = summary.luma.width;
    json["height"] = summary.luma.height;
    json["filter"] = options.edges ? "edges" : "none";
    json["frames"] = summary.frames;
    json["dropped"] = summary.lost_at_source + summary.lost_to_stall + summary.skipped;
    json["lost_at_source"] = summary.lost_at_source;
    json["lost_to_stall"] = summary.lost_to_stall;
    json["skipped"] = summary.skipped;
    json["damaged"] = summary.damaged;
    json["seconds"] = summary.seconds;
    json["frames_per_second"] = rate(summary.frames, summary.seconds);
    json["backend"] = gpubuf::backend_name(summary.memory.backend);
    json["backend_reason"] = null_unless(!backend_reason.empty(), backend_reason);
    json["contiguous"] = summary.memory.contiguous;
    json["pixel_format"] = text::format("{:<4}", fourcc_name(summary.fourcc));
    constexpr std::array transport_names{"", "dmabuf", "userptr", "mmap"};
    json["transport"] = null_unless(summary.transport != gpubuf::Transport::automatic,
                                    transport_names.at(static_cast<size_t>(summary.transport)));
    json["transport_reason"] =
        null_unless(!summary.transport_reason.empty(), summary.transport_reason);
    json["processor"] = on_gpu ? "gpu" : "cpu";
    json["processor_reason"] =
        null_unless(!summary.processor_reason.empty(), summary.processor_reason);
    json["gpu"] = null_unless(on_gpu, summary.gpu);
    json["end"] = summary.end;
    json["error"] = null_unless(!summary.error.empty(), summary.error);

    // A path is any bytes, and JSON is UTF-8. Pure ASCII also keeps C1 controls off a terminal.
    const auto text = json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + '\n';
    if ((std::fputs(text.c_str(), stream) < 0 || std::fflush(stream) != 0) && errno != EPIPE) {
        posix::fail_errno("write", "the summary");
    }
}

} // namespace grab
