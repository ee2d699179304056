// SPDX-License-Identifier: MIT
// Readers, for the types that make them.
#pragma once

#include "gil.hpp"
#include "os/socket.hpp"

namespace gpubuf::python {

struct ReaderState;

class ReaderObject : public Closable<ReaderState> {
public:
    /// `gpu` is the one that a stream is taken to be on, unless it says.
    ReaderObject(const std::shared_ptr<Reader> &reader, int gpu);
    ReaderObject(ReaderObject &&) noexcept = default;
    ~ReaderObject() { close(); }

    /// Frames that outlive this must not leave an every-frame reader that stalls the writer.
    void close() noexcept;

    int fileno();

    std::string path; // if it was joined by one

private:
    // The library's fd is closed with its reader, and an event loop is not told of a closed fd. So
    // Python gets one that lasts as long as this object.
    std::unique_ptr<impl::Readiness> readiness_;
};

/// Makes a class an iterator over next(self, timeout), which gives nothing at the end.
template <class T, class Next, class... Extra>
void def_iteration(nb::class_<T> &type, Next next, const Extra &...extra) {
    type.def("__iter__", [](nb::handle_t<T> self) { return self; });
    type.def(
        "__next__",
        [next](const T &self) {
            auto item = std::invoke(next, self, std::nullopt);
            if (!item) {
                throw nb::stop_iteration();
            }
            return std::move(*item);
        },
        extra...);
}

/// Options that own their name, for a thread that may outlive the call.
struct ReaderRequest : ReaderOptions {
    [[nodiscard]] ReaderOptions named() const noexcept {
        ReaderOptions options = *this;
        options.name = own_name;
        options.group = own_group;
        return options;
    }

    std::string own_name;
    std::string own_group;
};

ReaderRequest reader_request(const Choice<ReadMode> &mode, std::optional<int64_t> gpu, double spin,
                             bool early, const std::optional<std::string> &name, bool keep_damaged,
                             const std::optional<std::string> &group);

} // namespace gpubuf::python
