// SPDX-License-Identifier: MIT
// The CPU gives each of the frame's rows its colours, filters those down, and then filters across.
// In that order, most of the work is on whole rows.
#include "convert/cpu_bytes.hpp"
#include "convert/run.hpp"

#include <optional>
#include <utility>
#include <vector>

namespace gpubuf::impl::convert {
namespace cpu {
namespace {

// A thread keeps these, so that it allocates nothing for each frame.
struct Workspace {
    std::vector<float> rows;
    std::vector<int16_t> fixed_rows;
    std::vector<int> cached; // which of the frame's rows each row of the cache has
    std::vector<int> starts;
    std::vector<float> weights;
    std::vector<float> outside; // see Taps
};

Axes axes_for(const Job &job, int box) {
    Axes axes = job.axes;
    if (job.boxes.data != nullptr) {
        fit(axes, box_at(job.boxes, box), job.letterbox);
    }
    return axes;
}

// One output, from the crop or a box.
class Picture {
public:
    GPUBUF_ANYWHERE Picture(const Job &job, int box, Workspace &memory)
        : job_{job}, source_{job.source}, axes_{axes_for(job, box)}, memory_{memory},
          channels_{source_.kind == Kind::grey ? 1 : 3}, out_{job.out.data +
                                                              box * job.out.box_stride},
          columns_{span_of(job.filter, axes_.x, axes_.x.picture)} {
        if (columns_.size() > 0) {
            used_ = columns_;
            columns_ = samples_for(source_, axes_.x, columns_);
            columns_ = {std::min(columns_.first, used_.first) & -spare,
                        std::max(columns_.last, used_.last)};
            plan_across();
        }
        lay_out_rows();
    }

    GPUBUF_ANYWHERE void convert(const WaitForBytes &wait) {
        std::optional<ByteRows> bytes;
        if (is_one_to_one_ && ByteRows::suits(job_)) {
            bytes.emplace(job_, columns_, used_, memory_.fixed_rows);
        }
        for (int y = 0; y < axes_.y.size; ++y) {
            const Taps down{job_.filter, axes_.y, used_.size() > 0 ? y : -1};
            uint8_t *line = out_ + y * job_.out.y_stride;
            const bool is_made = down.span.size() > 0 && wait(bytes_for(job_, down.span.last));
            if (is_made && bytes && down.span.size() == 1 && down.outside == 0) {
                bytes->convert(line, down.span.first);
                continue;
            }
            store(line, !is_made ? filled()
                                 : with_fill(filters_bytes_ ? filter_bytes(down)
                                                            : filter_across(filter_down(down)),
                                             down));
            if (down.span.size() > 0 && !is_made) {
                store_missing(line);
            }
        }
    }

private:
    GPUBUF_ANYWHERE void plan_across() {
        const Axis &axis = axes_.x;
        is_one_to_one_ = axis.step == one_pixel && axis.start == used_.first * one_pixel &&
                         used_.size() == axis.size;
        if (is_one_to_one_) {
            return;
        }
        const Colour(&colours)[3] = job_.colours;
        const float gain = colours[0].weights[0];
        filters_bytes_ = source_.kind != Kind::bayer && source_.samples.packing == Packing::byte &&
                         job_.curve.exponent == 1 && gain <= 1.0F / 255 && colours[0].offset == 0 &&
                         colours[1].weights[1] == gain && colours[2].weights[2] == gain;
        const int64_t width = filter_unit(job_.filter, axis) * (job_.filter.cubic ? 4 : 2);
        const int multiple = channels_ == 1 ? 4 : 2;
        taps_ = static_cast<int>(std::min<int64_t>((width + one_pixel - 1) >> 32, used_.size()));
        taps_ = (taps_ + multiple - 1) & -multiple;
        memory_.starts.assign(axis.size, 0);
        memory_.outside.resize(axis.size);
        memory_.weights.assign(static_cast<size_t>(axis.size) * taps_, 0);
        for (int x = 0; x < axis.size; ++x) {
            const Taps taps{job_.filter, axis, x};
            has_fill_ |= (memory_.outside[x] = taps.outside) != 0;
            // Where the weights are 0, the pixels must still be numbers.
            const int start = std::clamp(taps.span.first, used_.first,
                                         std::max(used_.last + 1 - taps_, used_.first));
            memory_.starts[x] = start - columns_.first;
            for (int i = taps.span.first; i <= taps.span.last; ++i) {
                memory_.weights[static_cast<size_t>(x) * taps_ + (i - start)] =
                    taps.weight(job_.filter, i) * taps.scale;
            }
        }
    }

    // The cache has the rows that one output row shares with the next, unless they are too many.
    GPUBUF_ANYWHERE void lay_out_rows() {
        constexpr size_t cache_budget = 1 << 20; // floats
        constexpr size_t line = 16;
        pitch_ = (std::max(columns_.size(), 0) + 2 * spare + line - 1) / line * line;
        const size_t out_pitch = (axes_.x.size + line - 1) / line * line;
        const int64_t reach = filter_unit(job_.filter, axes_.y) * (job_.filter.cubic ? 4 : 2);
        const bool shares_rows = used_.size() > 0 && reach > axes_.y.step;
        const size_t cached = std::clamp<size_t>(shares_rows ? (reach >> 32) + 1 : 0, 2,
                                                 std::max<size_t>(cache_budget / pitch_ / 3, 2));
        memory_.cached.assign(cached, -1);

        const size_t size = (3 + 3 + 4 + 3 * cached) * pitch_ + 3 * out_pitch + 2 * line;
        memory_.rows.resize(std::max(memory_.rows.size(), size));
        float *next = memory_.rows.data() + 2 * line -
                      reinterpret_cast<uintptr_t>(memory_.rows.data()) / sizeof(float) % line;
        const auto take = [&](size_t pitch) {
            next += 3 * pitch;
            return Row{next - 3 * pitch, next - 2 * pitch, next - pitch};
        };
        samples_ = take(pitch_);
        sum_ = take(pitch_);
        result_ = take(out_pitch);
        interleaved_ = next;
        cache_ = next + 4 * pitch_;
    }

    GPUBUF_ANYWHERE void colour(Row to, int y) {
        const int count = columns_.size();
        if (source_.kind == Kind::bayer) {
            y = inner(axes_.y, y);
            const int own = (y & 1) == source_.red_y ? 0 : 2;
            demosaic(to, bayer_rows(samples_, unpacked_, source_, columns_, y), job_.colours, own,
                     source_.red_x ^ own / 2, count);
            repeat_inner_pixels(to, count);
        } else if (source_.kind == Kind::grey || job_.colours[2].weights[0] == 0) { // or RGB
            for (int i = 0; i < channels_; ++i) {
                unpack_channel(to[i], source_, columns_, i, y);
                scale_samples(to[i], job_.colours[i], i, count);
            }
        } else {
            const int shift = source_.chroma_shift;
            for (int i = 0; i < 3; ++i) {
                unpack_channel(samples_[i], source_, columns_, i, y);
            }
            shift == 0   ? mix_channels<0>(to, samples_, job_.colours, count)
            : shift == 1 ? mix_channels<1>(to, samples_, job_.colours, count)
                         : mix_channels<2>(to, samples_, job_.colours, count);
        }
        for (int i = 0; i < channels_ && job_.curve.exponent != 1; ++i) {
            apply_curve(to[i], job_.curve, count);
        }
    }

    GPUBUF_ANYWHERE Row coloured(int y, bool is_reused) {
        const size_t place = is_reused ? y % memory_.cached.size() : 0;
        float *first = cache_ + 3 * place * pitch_;
        const Row row{first, first + pitch_, first + 2 * pitch_};
        if (std::exchange(memory_.cached[place], y) != y) {
            colour(row, y);
        }
        return row;
    }

    GPUBUF_ANYWHERE Row filter_down(const Taps &down) {
        const auto weight = [&](int y) { return down.weight(job_.filter, y) * down.scale; };
        const bool is_one_row = down.span.size() == 1 && down.outside == 0;
        for (int y = down.span.first; y <= down.span.last; y += 2) {
            const int next = std::min(y + 1, down.span.last);
            const float next_weight = next != y ? weight(next) : 0;
            Row pair[2];
#pragma GCC unroll 1
            for (int i = 0; i < 2; ++i) {
                pair[i] = coloured(i == 0 ? y : next, !is_one_row);
            }
            if (is_one_row) {
                return pair[0];
            }
            for (int i = 0; i < channels_; ++i) {
                y == down.span.first ? blend<false>(sum_[i], pair[0][i], weight(y), pair[1][i],
                                                    next_weight, columns_.size())
                                     : blend<true>(sum_[i], pair[0][i], weight(y), pair[1][i],
                                                   next_weight, columns_.size());
            }
        }
        return sum_;
    }

    GPUBUF_ANYWHERE Row filter_across(Row row) {
        const Weights weights{memory_.starts.data(), memory_.weights.data(), taps_};
        const int count = columns_.size();
        if (is_one_to_one_) {
            const int skipped = used_.first - columns_.first;
            row = {row[0] + skipped, row[1] + skipped, row[2] + skipped};
        } else if (channels_ == 1) {
            std::fill_n(row[0] + count, spare, 0);
            filter_grey(result_[0], row[0], weights, axes_.x.size);
            row = result_;
        } else {
            interleave(interleaved_, row, count);
            std::fill_n(interleaved_ + ptrdiff_t{4} * count, spare, 0);
            filter_colours(result_, interleaved_, 4, weights, axes_.x.size);
            row = result_;
        }
        return channels_ == 1 ? Row{row[0], row[0], row[0]} : row;
    }

    // Grey and RGB bytes that nothing clips are filtered as they are stored.
    GPUBUF_ANYWHERE Row filter_bytes(const Taps &down) {
        const Channel(&channels)[3] = source_.channels;
        const int step = channels[0].step;
        const int count = columns_.size() * step;
        const float scale = down.scale * job_.colours[0].weights[0];
        const auto row = [&](int y) {
            return source_.bytes + offset_of(source_, source_.planes[0], y) +
                   ptrdiff_t{columns_.first} * step;
        };
        for (int y = down.span.first; y <= down.span.last; y += 2) {
            const int next = std::min(y + 1, down.span.last);
            const float weight = down.weight(job_.filter, y) * scale;
            const float next_weight = next != y ? down.weight(job_.filter, next) * scale : 0;
            y == down.span.first
                ? blend<false>(interleaved_, row(y), weight, row(next), next_weight, count)
                : blend<true>(interleaved_, row(y), weight, row(next), next_weight, count);
        }
        std::fill_n(interleaved_ + count, spare, 0);

        const Weights weights{memory_.starts.data(), memory_.weights.data(), taps_};
        if (channels_ == 1) {
            filter_grey(result_[0], interleaved_, weights, axes_.x.size);
            return {result_[0], result_[0], result_[0]};
        }
        const bool is_bgr = channels[2].first < channels[0].first;
        filter_colours(is_bgr ? Row{result_[2], result_[1], result_[0]} : result_,
                       interleaved_ + channels[1].first - 1, step, weights, axes_.x.size);
        return result_;
    }

    // Red is last, because a grey row may be in its place.
    GPUBUF_ANYWHERE Row with_fill(Row row, const Taps &down) {
        if (!has_fill_ && down.outside == 0) {
            return row;
        }
        for (int i = 2; i >= 0; --i) {
            for (int x = 0; x < axes_.x.size; ++x) {
                const float across = has_fill_ ? memory_.outside[x] : 0;
                result_[i][x] =
                    row[i][x] + (1 - (1 - across) * (1 - down.outside)) * job_.out.fill[i];
            }
        }
        return result_;
    }

    GPUBUF_ANYWHERE Row filled() {
        for (int i = 0; i < 3; ++i) {
            std::fill_n(result_[i], axes_.x.size, job_.out.fill[i]);
        }
        return result_;
    }

    GPUBUF_ANYWHERE void store(uint8_t *line, Row row) {
        const int count = axes_.x.size;
        const Output &out = job_.out;
        if (out.channels == 1 && row[0] != row[1]) {
            float *const luma = result_[0];
            const float *const r = row[0], *const g = row[1], *const b = row[2];
#pragma omp simd
            for (ptrdiff_t x = 0; x < count; ++x) {
                luma[x] = luma_of(r[x], g[x], b[x]);
            }
            row = result_;
        }
        out.element_size == 1   ? store_row<uint8_t>(out, line, row, count)
        : out.element_size == 2 ? store_row<uint16_t>(out, line, row, count)
                                : store_row<float>(out, line, row, count);
    }

    void store_missing(uint8_t *line) const {
        const Output &out = job_.out;
        for (int x = 0; x < axes_.x.size; ++x) {
            for (int i = 0; i < out.channels && span_of(job_.filter, axes_.x, {x, x}).size() > 0;
                 ++i) {
                store_element(out, line + x * out.x_stride + i * out.channel_stride, 0, true);
            }
        }
    }

    const Job &job_;
    const Source &source_;
    const Axes axes_;
    Workspace &memory_;
    const int channels_; // that differ
    uint8_t *const out_;

    Span columns_;     // of the frame, which each row below has
    Span used_{0, -1}; // those of them that are filtered
    bool is_one_to_one_ = false;
    bool filters_bytes_ = false;
    bool has_fill_ = false;
    int taps_ = 0;

    size_t pitch_ = 0;
    Row samples_{};
    std::array<int, 3> unpacked_{-1, -1, -1};
    float *cache_ = nullptr;
    Row sum_{};
    float *interleaved_ = nullptr;
    Row result_{};
};

GPUBUF_ANYWHERE void convert_all(const Job &job, const WaitForBytes &wait) {
    thread_local Workspace memory;
    for (int box = 0; box < job.boxes.count; ++box) {
        Picture{job, box, memory}.convert(wait);
    }
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void convert_all_with_avx2(const Job &job, const WaitForBytes &wait) {
    convert_all(job, wait);
}
#endif

} // namespace
} // namespace cpu

void run_on_cpu(const Job &job, const WaitForBytes &wait) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        cpu::convert_all_with_avx2(job, wait);
        return;
    }
#endif
    cpu::convert_all(job, wait);
}

} // namespace gpubuf::impl::convert
