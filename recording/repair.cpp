// SPDX-License-Identifier: MIT
// Repair writes a new file, so that a failure loses nothing.
#include "recording/archive.hpp"
#include "recording/commands.hpp"
#include "recording/mcap_writer.hpp"
#include "recording/schedule.hpp"

#include <climits>
#include <filesystem>

namespace gpubuf::recording {
namespace {

// The frame as it is stored. It is left out if it cannot be read, or was torn by the crash.
bool copy_frame(StoredFrame &frame, uint64_t log_time, McapWriter &writer) {
    const size_t size = frame.format ? static_cast<size_t>(frame.format->frame_size) : 0;
    const auto pixels = new_blocks(size);
    frame.copy_to({pixels.get(), size});
    const Message &message = frame.message();
    if (!frame.format || (!frame.problem.empty() && message.crc && !message.is_committed)) {
        return false;
    }
    const auto data_size =
        static_cast<size_t>(ros::read_message(message.data, message.channel->is_image).data.left());
    const std::string head =
        Cursor{message.data}.text(message.data.left() - data_size, max_trailer_size);
    writer.add(writer.declare(*message.channel), log_time, frame.info, head,
               {{pixels.get(), data_size}, pixels});
    writer.service();
    return true;
}

void copy_frames(Archive &archive, McapWriter &writer, Report &report) {
    std::vector<Topic *> topics;
    std::vector<size_t> rings; // of each in the report, which may cover several files
    for (const auto &[id, channel] : archive.files[0].channels) {
        writer.declare(channel);
    }
    for (Topic &topic : archive.topics) {
        topics.push_back(&topic);
        report.change([&](RecorderStats &stats) {
            rings.push_back(std::ranges::find(stats.rings, topic.name, &RecordedRingStats::topic) -
                            stats.rings.begin());
            if (rings.back() == stats.rings.size()) {
                stats.rings.push_back({"", topic.name});
            }
        });
    }
    std::vector<CaptureTimes> times(topics.size());
    uint64_t left_out = 0;
    for (Schedule schedule{archive, topics, 0, UINT64_MAX}; auto due = schedule.next();) {
        copy_frame(due->frame, times[due->lane].of(due->frame), writer)
            ? report.count(rings[due->lane], due->frame.info)
            : void(++left_out);
    }
    if (left_out != 0) {
        report.note(concat(archive.name, ": ", left_out,
                           " frame(s) were torn or unreadable, and are left out"));
    }
}

void repair_file(const std::string &path, const std::string &output, Report &report) {
    const InputFile locked = InputFile::open(path);
    if (!lock_recording(locked.fd())) {
        fail(GPUBUF_ERROR_BUSY, "a recorder is still writing ", locked.name());
    }
    Archive archive{path};
    const McapFile &file = archive.files[0];
    if (file.was_closed && file.problem.empty() && output.empty()) {
        return report.note(file.name + " was closed, and needs no repair");
    }
    if (file.commit.version == 0) {
        fail(GPUBUF_ERROR_SYSTEM, file.name,
             " is another program's; MCAP's own `mcap recover` keeps all its topics");
    }
    if (!file.problem.empty() && output.empty()) {
        fail(GPUBUF_ERROR_SYSTEM, file.problem, "; give -o for a copy of the frames before it");
    }

    const std::string target =
        output.empty() ? std::filesystem::canonical(path).string() + ".repairing" : output;
    McapWriter writer{target, output.empty()};
    try {
        copy_frames(archive, writer, report);
        writer.finish();
        if (struct stat old{}; output.empty() && fstat(locked.fd().get(), &old) == 0) {
            std::ignore =
                chown(target.c_str(), old.st_uid, old.st_gid); // only root may give a file away
            chmod(target.c_str(), old.st_mode & ACCESSPERMS);
            std::filesystem::rename(target, std::filesystem::canonical(path));
            writer.file().sync_name();
        }
    } catch (const std::exception &) {
        unlink(target.c_str());
        throw;
    }
    report.change([&](RecorderStats &stats) { stats.bytes += writer.file().size(); });
    if (!file.problem.empty()) {
        report.note(file.problem + "; what follows it is left out");
    }
}

} // namespace

void repair(const std::string &path, const std::string &output, Report &report) {
    const std::vector<std::string> files = files_at(path);
    if (files.size() > 1 && !output.empty()) {
        fail(GPUBUF_ERROR_INVALID, "-o is for one file, and ", quote(path, PATH_MAX), " has ",
             files.size());
    }
    for (const std::string &file : files) {
        try {
            repair_file(file, output, report);
        } catch (const std::exception &error) {
            report.add_error(error.what());
        }
    }
}

} // namespace gpubuf::recording
