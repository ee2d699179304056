// SPDX-License-Identifier: MIT
#include "luma.hpp"

#include <algorithm>
#include <span>

namespace grab {
namespace {

using gpubuf::fourcc;

constexpr uint32_t planar[] = {
    fourcc("GREY"), fourcc("NV12"), fourcc("NV21"), fourcc("YU12"), fourcc("YV12"),
    fourcc("NM12"), fourcc("NM21"), fourcc("YM12"), fourcc("YM21"), fourcc("NV16"),
    fourcc("NV61"), fourcc("422P"), fourcc("NM16"), fourcc("NM61"), fourcc("YM16"),
    fourcc("YM61"), fourcc("NV24"), fourcc("NV42"), fourcc("YM24"), fourcc("YM42"),
};
constexpr uint32_t luma_first[] = {fourcc("YUYV"), fourcc("YVYU")};
constexpr uint32_t chroma_first[] = {fourcc("UYVY"), fourcc("VYUY")};

constexpr struct {
    std::span<const uint32_t> fourccs;
    Packing packing;
} families[] = {{planar, {1, 0}}, {luma_first, {2, 0}}, {chroma_first, {2, 1}}};

} // namespace

std::optional<Packing> luma_packing(uint32_t code) {
    for (const auto &family : families) {
        if (std::ranges::count(family.fourccs, code) != 0) {
            return family.packing;
        }
    }
    return std::nullopt;
}

std::vector<uint32_t> luma_fourccs() {
    std::vector<uint32_t> all;
    for (const auto &family : families) {
        all.insert(all.end(), family.fourccs.begin(), family.fourccs.end());
    }
    return all;
}

std::string fourcc_name(uint32_t code) {
    return {char(code), char(code >> 8), char(code >> 16), char(code >> 24)};
}

} // namespace grab
