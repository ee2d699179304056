// SPDX-License-Identifier: MIT
// Keeps the commit record, in the file's first block, close behind the writes.
#pragma once

#include "recording/output_file.hpp"

#include <future>

namespace recording {

/// A frame waits this long at most to be written, and as long again to be committed.
inline constexpr std::chrono::milliseconds commit_interval{250};

/// A padding record that ends on a block boundary if `after` bytes follow it.
std::string padding_record(uint64_t offset, uint64_t after = 0);

std::string first_block(uint64_t committed_size);

class Committer {
public:
    explicit Committer(const OutputFile &file);
    Committer(const Committer &) = delete;
    Committer &operator=(const Committer &) = delete;
    ~Committer() = default;

    /// Throws if a commit has failed. None is tried after that, since a second fdatasync() can
    /// succeed although the data is lost.
    void check();

    /// Ends the thread after a last commit, and then does as check().
    void finish();

private:
    std::shared_future<void> ended_;
    std::promise<void> stop_; // destroyed first, which also ends the thread
};

} // namespace recording
