// SPDX-License-Identifier: MIT
#include "frame.hpp"
#include "reader.hpp"

#include <nanobind/stl/vector.h>

namespace gpubuf::python {
namespace {

struct AlignerState {
    std::vector<std::shared_ptr<ReaderState>> readers;
    Aligner aligner;
};

class AlignerObject : public Closable<AlignerState> {
public:
    AlignerObject(const std::vector<ReaderObject *> &readers, int64_t tolerance_ns)
        : Closable{"aligner", open(readers, tolerance_ns)} {
        for (const ReaderObject *reader : readers) {
            readers_.append(nb::find(reader));
        }
    }

    [[nodiscard]] std::optional<nb::tuple> next(std::optional<double> timeout) const {
        if (closed()) {
            return std::nullopt;
        }
        const auto state = get();
        std::vector<gpubuf_frame> frames(state->readers.size());
        std::vector<gpubuf_frame *> targets;
        for (gpubuf_frame &frame : frames) {
            frame.struct_size = sizeof frame;
            targets.push_back(&frame);
        }
        const auto attempt = [&](std::chrono::nanoseconds time) {
            return gpubuf_aligner_next(state->aligner.handle(), detail::timeout_ns(time),
                                       targets.data());
        };
        const int status = wait_for(timeout, attempt, [&](int result) {
            if (result == GPUBUF_ERROR_TIMEOUT) {
                for (const auto &reader : state->readers) {
                    reader->overdue.retry();
                }
            }
            return result != GPUBUF_ERROR_TIMEOUT || closed();
        });
        if (status == GPUBUF_END || status == GPUBUF_ERROR_TIMEOUT) {
            return std::nullopt;
        }
        detail::check(status);

        nb::list taken;
        for (size_t i = 0; i < frames.size(); ++i) {
            taken.append(FrameObject{state->readers[i], frames[i]});
        }
        return nb::tuple{taken};
    }

    [[nodiscard]] std::vector<uint64_t> unmatched() const {
        const auto state = get();
        std::vector<uint64_t> counts;
        while (counts.size() < state->readers.size()) {
            counts.push_back(state->aligner.unmatched(counts.size()));
        }
        return counts;
    }

    void close() noexcept {
        Closable::close();
        readers_.clear();
    }

private:
    static std::shared_ptr<AlignerState> open(const std::vector<ReaderObject *> &readers,
                                              int64_t tolerance_ns) {
        std::vector<std::shared_ptr<ReaderState>> states;
        std::vector<std::reference_wrapper<Reader>> references;
        for (const ReaderObject *reader : readers) {
            if (reader == nullptr) {
                throw nb::type_error("readers must be Readers, and not None");
            }
            references.emplace_back(*states.emplace_back(reader->get())->reader);
        }
        Aligner aligner{references, std::chrono::nanoseconds{tolerance_ns}};
        return std::make_shared<AlignerState>(AlignerState{std::move(states), std::move(aligner)});
    }

    nb::list readers_; // a Reader that nothing refers to would close
};

} // namespace

void bind_align(nb::module_ &module) {
    nb::class_<AlignerObject> type{module, "Aligner", "What align() returns."};
    type.def("next", &AlignerObject::next, "timeout"_a = nb::none(),
             nb::sig("def next(self, timeout: float | None = None) -> tuple[Frame, ...] | None"),
             "Waits for a frame from each reader. None at the end; raises Timeout after `timeout` "
             "seconds.")
        .def_prop_ro("unmatched", &AlignerObject::unmatched,
                     "For each reader, the frames that were released with no match.");
    def_iteration(type, &AlignerObject::next, nb::sig("def __next__(self) -> tuple[Frame, ...]"));
    def_closing(type, "Releases the frames that wait for a match. The readers stay open.");

    module.def(
        "align",
        [](const std::vector<ReaderObject *> &readers, int64_t tolerance_ns) {
            return AlignerObject{readers, tolerance_ns};
        },
        "readers"_a, "tolerance_ns"_a,
        "Yields a tuple with a frame from each reader, whose timestamps are within the "
        "tolerance.\n\n"
        "It ends when a reader does. While one reader has no frames, the others' oldest frames "
        "are\n"
        "released, so their writers never wait. Keep the tolerance below half a frame's period.");
}

} // namespace gpubuf::python
