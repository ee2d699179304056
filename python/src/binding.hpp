// SPDX-License-Identifier: MIT
// What every part of the binding shares. The GIL guards all of the binding's own state.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>

#include <gpubuf/gpubuf.hpp>

namespace gpubuf::impl::cuda {}

namespace gpubuf::python {

namespace cuda = impl::cuda;
namespace nb = nanobind;
using namespace nb::literals;

void bind_errors(nb::module_ &module);
void bind_views(nb::module_ &module);
void bind_format(nb::module_ &module);
void bind_buffer(nb::module_ &module);
void bind_pool(nb::module_ &module);
void bind_frame(nb::module_ &module);
void bind_reader(nb::module_ &module);
void bind_align(nb::module_ &module);
void bind_reports(nb::module_ &module);
void bind_ring(nb::module_ &module);
void bind_camera(nb::module_ &module);
void bind_recording(nb::module_ &module);
void bind_converter(nb::module_ &module);

[[noreturn]] inline void fail(const std::string &message) {
    throw Error{GPUBUF_ERROR_INVALID, message};
}

/// Other people's text need not be UTF-8.
nb::str decode(std::string_view text);

/// What a Python object shares with its views and its waiting threads, until close().
template <class T> class Closable {
public:
    Closable(const char *name, std::shared_ptr<T> shared) noexcept
        : name_{name}, shared_{std::move(shared)} {}

    /// A copy, so that it survives a close() by another thread.
    [[nodiscard]] std::shared_ptr<T> get() const {
        require_open();
        return shared_;
    }

    void require_open() const {
        if (closed()) {
            fail(std::string{"this "} + name_ + " is closed");
        }
    }

    [[nodiscard]] bool closed() const noexcept { return shared_ == nullptr; }
    void close() noexcept { shared_.reset(); }

    /// Closes, and never destroys what was shared.
    void leak() noexcept { (void)new (std::nothrow) std::shared_ptr<T>{std::move(shared_)}; }

private:
    const char *name_;
    std::shared_ptr<T> shared_;
};

/// Gives a class close(), `closed` and `with`. `leave` is called first. It gets the exception
/// that ends the block, or None; from close(), it gets no object.
template <class T, class Leave>
void def_closing(nb::class_<T> &type, const char *doc, Leave leave) {
    type.def(
        "close",
        [leave](T &self) {
            leave(self, nb::handle{});
            self.close();
        },
        doc);
    type.def_prop_ro("closed", [](const T &self) { return self.closed(); });
    type.def("__enter__", [](nb::handle_t<T> self) {
        nb::cast<const T &>(self).require_open();
        return self;
    });
    type.def(
        "__exit__",
        [leave](T &self, nb::handle /*kind*/, nb::handle exception, nb::handle /*traceback*/) {
            leave(self, exception);
            self.close();
        },
        nb::arg().none(), nb::arg().none(), nb::arg().none());
}

template <class T> void def_closing(nb::class_<T> &type, const char *doc) {
    def_closing(type, doc, [](T & /*self*/, nb::handle /*exception*/) {});
}

/// The getter for one of an object's `flags`.
template <class T> auto has_flag(uint32_t flag) {
    return [flag](const T &self) { return (self.flags & flag) != 0; };
}

/// Gives a class a repr() that shows these attributes.
template <class T> void def_repr(nb::class_<T> &type, std::vector<const char *> names) {
    type.def("__repr__", [names = std::move(names)](nb::handle_t<T> self) {
        nb::list fields;
        for (const char *name : names) {
            fields.append(nb::str("{}={!r}").format(name, self.attr(name)));
        }
        return nb::str("gpubuf.{}({})")
            .format(self.type().attr("__name__"), nb::str(", ").attr("join")(fields));
    });
}

} // namespace gpubuf::python
