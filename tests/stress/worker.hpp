// SPDX-License-Identifier: MIT
// One thread of the stress run, and the memory that it shares with the others and their supervisor.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "model.hpp"

namespace test {

enum class Kind { none, mapping, pin, dmabuf, attachment };

/// One way in which a worker holds some pages of a buffer.
struct Hold {
    Kind kind = Kind::none;
    Facts buffer;
    size_t first_page = 0;
    size_t page_count = 0;
    std::byte *address = nullptr; ///< of a mapping
    int fd = -1;                  ///< of the other kinds
    bool is_stamped = false;
};

/// The supervisor reads a worker's holds only while it rests.
struct Desk {
    std::array<Hold, 6> holds;
    std::atomic<bool> is_resting{false};
};

inline constexpr std::array operation_names{"allocate", "FREE",   "map",    "map anew", "unmap",
                                            "reshape",  "pin",    "export", "import",   "attach",
                                            "close",    "verify", "list",   "fork"};

struct Progress {
    std::atomic<uint64_t> operations{0};
    std::array<std::atomic<uint64_t>, operation_names.size()> succeeded{};
    /// By id: a buffer that someone has stamped whole, so that every holder must see the stamps.
    std::array<std::atomic<uint64_t>, 1024> stamped{};
};

class Worker {
public:
    Worker(const std::vector<Fd> &files, Desk &desk, Progress &progress, uint64_t seed)
        : files_{files}, desk_{desk}, progress_{progress}, random_{seed} {}

    void do_one_operation();

    /// Checks every hold, and forgets the attachments that an unbinding has ended.
    void take_stock();

private:
    // Each returns whether it got its way: any of them can lose a race, or find nothing to work on.
    bool allocate_in_a_file();
    bool free_in_a_file();
    bool map();
    bool map_anew();
    bool unmap();
    bool reshape();
    bool pin_a_mapping();
    bool export_a_range();
    bool import();
    bool attach();
    bool close_an_fd();
    bool verify_one();
    bool list();
    bool fork_a_child();

    int any_file() { return files_[random_.below(files_.size())]; }
    Hold *any_hold(Kind kind);
    Hold part_of(const Hold &whole, Kind kind);
    gpubuf_ioc_alloc any_request();
    bool keep(Hold hold, int file = -1);
    void verify(Hold &hold);
    void release(Hold &hold);

    const std::vector<Fd> &files_;
    Desk &desk_;
    Progress &progress_;
    Random random_;
};

} // namespace test
