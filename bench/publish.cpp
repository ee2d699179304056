// SPDX-License-Identifier: MIT
// The time from just before a publish until the last reader, each in a process of its own, has it.
#include "channel.hpp"
#include "parts.hpp"
#include "process.hpp"

#include <array>
#include <atomic>
#include <span>
#include <thread>

#include <sched.h>

namespace bench {
namespace {

constexpr size_t most_readers = 8;
constexpr size_t most_channels = 3;
constexpr size_t rounds = 200;
constexpr size_t publishes = 20;
constexpr unsigned limit_seconds = 120; // for a process whose partner has died

using Channels = std::vector<std::unique_ptr<Channel>>;

struct Board {
    struct alignas(128) Reader {
        std::atomic<size_t> waiting_for; // 1 + the number of the message
        int64_t latency_ns;              // of the one before
    };

    std::atomic<bool> sender_open;
    std::array<Reader, most_readers> readers;
    std::array<std::array<double, rounds * publishes>, most_channels> samples;
};

std::vector<int> usable_cpus() {
    cpu_set_t set{};
    sched_getaffinity(0, sizeof set, &set);
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &set)) {
            cpus.push_back(cpu);
        }
    }
    return cpus;
}

void pin_to(int cpu) {
    cpu_set_t set{};
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

void write_messages(const Channels &channels, Board &board, size_t readers, bool spin) {
    // Long enough for every reader to be spinning, or asleep.
    const int64_t settle_ns = spin ? 5'000 : 100'000;
    size_t sent = 0;
    const auto wait_for_readers = [&] {
        int64_t slowest = 0;
        for (const Board::Reader &reader : std::span{board.readers}.first(readers)) {
            while (reader.waiting_for != sent + 1) {
            }
            slowest = std::max(slowest, reader.latency_ns);
        }
        return static_cast<double>(slowest);
    };

    std::vector<Contender> contenders;
    for (const auto &channel : channels) {
        contenders.push_back({"", [&, sender = channel->open_sender()] {
                                  sender.prepare();
                                  for (const int64_t end = now_ns() + settle_ns; now_ns() < end;) {
                                  }
                                  sender.send(now_ns());
                                  ++sent;
                                  return wait_for_readers();
                              }});
    }
    board.sender_open = true;
    wait_for_readers();
    const std::vector<Series> results = interleave(contenders, rounds, publishes);
    for (size_t i = 0; i < results.size(); ++i) {
        std::ranges::copy(results[i].samples, board.samples[i].begin());
    }
}

// Goes through the channels in the writer's order, by running the same interleave().
void read_messages(const Channels &channels, Board &board, size_t reader) {
    while (!board.sender_open) {
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    Board::Reader &mine = board.readers[reader];
    std::vector<Contender> contenders;
    for (const auto &channel : channels) {
        contenders.push_back({"", [&mine, receive = channel->open_receiver(reader)] {
                                  ++mine.waiting_for;
                                  mine.latency_ns = receive();
                                  require(mine.latency_ns > 0, "a message from the future");
                                  return 0.0;
                              }});
    }
    interleave(contenders, rounds, publishes);
    ++mine.waiting_for;
}

std::vector<Series> run(const Channels &channels, size_t readers, bool spin) {
    const std::vector<int> cpus = usable_cpus();
    const auto board = share<Board>();
    std::vector<Process> processes;
    for (size_t i = 0; i <= readers; ++i) {
        processes.emplace_back([&] {
            alarm(limit_seconds);
            // Readers count from the far end: the writer's neighbour may be its own core's twin.
            pin_to(i == 0 ? cpus.front() : cpus[cpus.size() > 2 ? cpus.size() - 1 - i : 1]);
            i == 0 ? write_messages(channels, *board, readers, spin)
                   : read_messages(channels, *board, i - 1);
        });
    }
    for (Process &process : processes) {
        require(process.succeeded(), "a process of the publish benchmark failed");
    }

    std::vector<Series> results;
    for (size_t i = 0; i < channels.size(); ++i) {
        results.push_back(
            {channels[i]->name(), {board->samples[i].begin(), board->samples[i].end()}});
    }
    return results;
}

void compare(Report &report, size_t readers, bool spin) {
    const std::string mode = spin ? "spinning" : "blocking";
    const std::string work = "Publish to " + std::to_string(readers) + " " + mode +
                             (readers == 1 ? " reader" : " readers");
    const std::string key = "publish_" + mode + "_" + std::to_string(readers) + "_vs_";
    if (usable_cpus().size() < (readers == 1 ? 2 : readers + 2)) {
        report.skipped.push_back(work + ": too few CPUs to give each process its own");
        return;
    }

    Channels channels;
    channels.push_back(make_ring_channel(spin));
    channels.push_back(make_word_channel(spin));
    if (!spin) {
        channels.push_back(make_eventfd_channel(readers));
    }

    const Measurement result =
        report.add({work, "ns", Better::lower, run(channels, readers, spin), true});
    report.other_ratios.push_back(
        {key + "bare", std::min(result.advantage(1), result.advantage(channels.size() - 1)),
         1 / 1.2});
}

} // namespace

void measure_publish(Report &report) {
    for (const bool spin : {true, false}) {
        for (const size_t readers : {size_t{1}, most_readers}) {
            compare(report, readers, spin);
        }
    }
}

} // namespace bench
