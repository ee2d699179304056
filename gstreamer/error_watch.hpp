// SPDX-License-Identifier: MIT
// Whether a pipeline has failed. A source that fails posts its error and then sends an ordinary
// end of stream, so a sink can tell the two apart only by that message.
#pragma once

#include "element.hpp"

namespace gst {

class ErrorWatch {
public:
    /// Watches the outermost bin around `element`. The application still gets every message.
    explicit ErrorWatch(gpointer element);
    ErrorWatch(const ErrorWatch &) = delete;
    ErrorWatch &operator=(const ErrorWatch &) = delete;
    ~ErrorWatch();

    /// The first error, or nothing.
    [[nodiscard]] std::optional<std::string> failure() const;

private:
    static void hook_messages();
    static void note(gconstpointer poster, GstMessage *message);

    gpointer top_; // only compared, since a reference to the bin would be a cycle
    Owned<GstBus> bus_;
    gulong handler_ = 0;
    std::optional<std::string> failure_;
};

} // namespace gst
