// SPDX-License-Identifier: MIT
// gpubuf record: one thread takes frames from every ring, and starts their writes.
#include "common/progress.hpp"
#include "common/stop.hpp"
#include "recording/commands.hpp"
#include "recording/recorded_ring.hpp"

#include <poll.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

namespace recording {
namespace {

constexpr int longest_sleep_ms = 50;

// A ROS name has ASCII letters, digits and single underscores, and does not start with a digit.
std::string unique_name(const std::string &socket, std::set<std::string> &taken) {
    std::string stem;
    for (const char letter : std::filesystem::path{socket}.stem().string()) {
        if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
            stem += letter;
        } else if (!stem.empty() && stem.back() != '_') {
            stem += '_';
        }
    }
    if (stem.empty() || std::isdigit(stem.front()) != 0) {
        stem.insert(0, "ring_");
    }
    stem.erase(stem.find_last_not_of('_') + 1);
    std::string name = stem;
    for (int number = 2; !taken.insert(name).second; ++number) {
        name = text::format("{}_{}", stem, number);
    }
    return name;
}

class Recorder {
public:
    explicit Recorder(const RecordOptions &options) : summary_{options.file} {
        std::set<std::string> names;
        for (const std::string &socket : options.sockets) {
            gpubuf::Reader reader{
                socket,
                {.name = "gpubuf record", .wait = options.wait_for_writer, .keep_damaged = true}};
            channels_.push_back(
                rings_.emplace_back(std::move(reader), unique_name(socket, names)).channel());
            summary_.rings.push_back({socket, channels_.back().topic});
        }
        wanted_.assign(rings_.size(), options.frames);
    }

    Summary run(OutputFile &file) {
        McapWriter writer{file, channels_};
        terminal::Progress progress{progress_interval};
        noting_failure([&] {
            while (std::ranges::any_of(wanted_, std::identity{})) {
                step(writer, file);
                summary_.bytes = file.size();
                progress.show([this](double time) { return summary_.progress_line(time); });
            }
        });
        for (RecordedRing &ring : rings_) {
            ring.reader().stop();
        }
        noting_failure([&] { writer.finish(); });

        for (size_t i = 0; i < rings_.size(); ++i) {
            summary_.rings[i].frames = writer.frame_counts()[i];
        }
        summary_.bytes = file.size();
        summary_.seconds = progress.seconds();
        if (!file.is_direct()) {
            summary_.notes.emplace_back(
                "O_DIRECT was refused, so the page cache copied each frame");
        }
        if (!file.has_uring()) {
            summary_.notes.emplace_back(
                "io_uring was refused, so frames were written one at a time");
        }
        return summary_;
    }

private:
    template <class Work> void noting_failure(Work work) {
        try {
            work();
        } catch (const std::exception &error) {
            add_error(error.what());
        }
    }

    void add_error(const std::string &message) {
        if (summary_.error.find(message) == std::string::npos) {
            summary_.error += (summary_.error.empty() ? "" : "; ") + message;
        }
    }

    void step(McapWriter &writer, const OutputFile &file) {
        // The frames that were published before a signal are still recorded.
        if (stop::requested() && !std::exchange(summary_.interrupted, true)) {
            for (size_t i = 0; i < rings_.size(); ++i) {
                wanted_[i] = std::min(wanted_[i], rings_[i].reader().stats().pending);
            }
        }
        bool busy = summary_.interrupted;
        fds_.assign({{stop::fd(), POLLIN, 0}, {file.fd(), POLLIN, 0}});
        for (size_t i = 0; i < rings_.size(); ++i) {
            if (auto frame = next_frame(i)) {
                summary_.rings[i].count(rings_[i].write(std::move(*frame), writer, i));
                busy = true;
            } else if (wanted_[i] != 0) {
                fds_.push_back({rings_[i].reader().fd(), POLLIN, 0});
            }
        }
        if (!busy && fds_.size() > 2) {
            poll(fds_.data(), fds_.size(), longest_sleep_ms);
        }
        writer.service();
    }

    // One ring's end or failure does not stop the others.
    std::optional<gpubuf::Frame> next_frame(size_t index) {
        gpubuf::Reader &reader = rings_[index].reader();
        uint64_t &wanted = wanted_[index];
        if (wanted == 0) {
            return std::nullopt;
        }
        std::optional<gpubuf::Frame> frame;
        try {
            frame = reader.try_next();
            wanted = frame ? wanted - 1 : reader.ended() || summary_.interrupted ? 0 : wanted;
        } catch (const gpubuf::Error &error) {
            wanted = 0;
            add_error(text::quote(summary_.rings[index].path) + ": " + error.what());
        }
        if (wanted == 0) {
            reader.stop();
        }
        return frame;
    }

    Summary summary_;
    std::deque<RecordedRing> rings_;
    std::vector<Channel> channels_;
    std::vector<uint64_t> wanted_; // frames still to take from each ring
    std::vector<pollfd> fds_;
};

} // namespace

// The file is not touched until every ring has been joined.
Summary record(const RecordOptions &options) {
    std::error_code ignored;
    if (const auto file = std::filesystem::status(options.file, ignored);
        options.file == "-" || (exists(file) && !is_regular_file(file))) {
        throw std::runtime_error{text::quote(options.file) +
                                 " is not a regular file, which a recording needs"};
    }
    if (!options.overwrite && exists(std::filesystem::symlink_status(options.file, ignored))) {
        throw std::runtime_error{text::quote(options.file) +
                                 " exists; give --force to overwrite it"};
    }
    Recorder recorder{options};
    stop::catch_signals();
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN)); // the write fails instead
    OutputFile file{options.file, options.overwrite};
    return recorder.run(file);
}

} // namespace recording
