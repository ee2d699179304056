// SPDX-License-Identifier: MIT
#include "bytecode.hpp"

#include <array>

namespace gpubuf::python {
namespace {

enum class Kind : uint8_t { other, end_of_except, deletion, reraise, raise, nested_block };

std::array<Kind, 256> kinds;

// A frame's instructions, counted from the one that is running. Each is an opcode and an argument.
class Instructions {
public:
    explicit Instructions(nb::handle frame)
        : code_{frame.attr("f_code").attr("co_code")}, now_{nb::cast<int64_t>(
                                                           frame.attr("f_lasti"))} {}

    [[nodiscard]] bool has(int distance) const { return offset(distance) < code_.size(); }

    [[nodiscard]] Kind kind(int distance) const {
        return has(distance) ? kinds[byte(offset(distance))] : Kind::other;
    }

    [[nodiscard]] uint8_t argument(int distance) const { return byte(offset(distance) + 1); }

private:
    [[nodiscard]] size_t offset(int distance) const {
        return static_cast<size_t>(now_ + int64_t{2} * distance);
    }

    [[nodiscard]] uint8_t byte(size_t at) const { return static_cast<uint8_t>(code_.c_str()[at]); }

    nb::bytes code_;
    int64_t now_;
};

} // namespace

void learn_opcodes() {
    const nb::dict numbers{nb::module_::import_("opcode").attr("opmap")};
    const auto learn = [&numbers](Kind kind, std::initializer_list<const char *> names) {
        for (const char *name : names) {
            if (numbers.contains(name) && nb::cast<size_t>(numbers[name]) < kinds.size()) {
                kinds[nb::cast<size_t>(numbers[name])] = kind;
            }
        }
    };
    learn(Kind::end_of_except, {"POP_EXCEPT"});
    learn(Kind::deletion, {"DELETE_FAST", "DELETE_NAME", "DELETE_GLOBAL", "DELETE_DEREF"});
    learn(Kind::reraise, {"RERAISE"});
    learn(Kind::raise, {"RAISE_VARARGS"});
    learn(Kind::nested_block, {"PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH", "SETUP_ASYNC_WITH"});
}

// `except ... as name` lets go two instructions later, by storing None before it deletes the name.
// multiprocessing catches sys.exit() in that way, and it may have been no failure.
bool is_dropping_a_traceback() {
    const nb::handle frame{reinterpret_cast<PyObject *>(PyEval_GetFrame())};
    if (!frame) {
        return false;
    }
    const Instructions code{frame};
    const nb::object names = frame.attr("f_code").attr("co_names");
    return code.kind(0) == Kind::end_of_except ||
           (code.kind(-2) == Kind::end_of_except && code.kind(1) == Kind::deletion &&
            PySequence_Contains(names.ptr(), nb::str("SystemExit").ptr()) == 0);
}

bool will_be_raised_again(nb::handle exception) {
    const nb::object traceback = exception.attr("__traceback__");
    if (traceback.is_none()) {
        return false;
    }
    const Instructions code{traceback.attr("tb_frame")}; // the one that is handling it
    for (int distance = 1; code.has(distance); ++distance) {
        switch (code.kind(distance)) {
        case Kind::reraise:
            return true;
        case Kind::raise:
            return code.argument(distance) == 0; // a bare `raise`
        case Kind::end_of_except:
        case Kind::nested_block:
            return false;
        default:
            break;
        }
    }
    return false;
}

} // namespace gpubuf::python
