// SPDX-License-Identifier: MIT
// The CUDA driver, and each GPU's limits.
#include "doctor.hpp"
#include "machine.hpp"
#include "text.hpp"

namespace tool {
namespace {

Finding no_gpu(const std::string &reason) {
    Finding finding{"cuda", reason, "nvidia-smi", Outcome::missing};
    if (!reason.starts_with("cannot start CUDA")) { // no libcuda, or one that is too old
        const bool ubuntu = file_mentions("/etc/os-release", "ID=ubuntu");
        finding.fix = ubuntu ? "sudo ubuntu-drivers install" : "sudo apt install nvidia-driver";
        if (in_container()) {
            finding.fix = "docker run --gpus all ...";
        }
    } else if (const char *visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
        finding.detail += ", which is " + quote(visible);
        finding.fix = "unset CUDA_VISIBLE_DEVICES";
    } else if (!exists("/proc/driver/nvidia")) {
        finding.fix = "sudo modprobe nvidia";
    }
    return finding;
}

Finding limits(int gpu, const gpubuf::GpuInfo &info) {
    const auto yes = [](int32_t flag) { return flag != 0 ? "yes" : "no"; };
    Finding finding{
        text::format("gpu {}", gpu),
        text::format("{} at {}{}: {}; host mapping {}, read-only {}; dma-buf export {}; shared "
                     "memory {} a block, "
                     "{} on request",
                     info.name, info.pci_address,
                     info.node != gpubuf::any_node ? text::format(" on node {}", info.node) : "",
                     size_text(info.memory), yes(info.host_mapping),
                     yes(info.read_only_registration), yes(info.dmabuf_export),
                     size_text(info.shared_memory_per_block),
                     size_text(info.shared_memory_opt_in))};
    if (info.read_only_registration == 0) {
        finding.detail += "; it cannot use read-only memory, so it cannot read a ring that another "
                          "process shares";
    }
    if (info.host_mapping == 0) {
        finding.fix = "export CUDA_VISIBLE_DEVICES=N  # another GPU, from nvidia-smi -L";
        finding.outcome = Outcome::missing;
    }
    return finding;
}

} // namespace

void check_gpus(Diagnosis &diagnosis) {
    int count = 0;
    if (gpubuf_gpu_count(&count) != GPUBUF_OK) {
        diagnosis.add(no_gpu(gpubuf_last_error()));
    } else if (count == 0) {
        diagnosis.add({"cuda", "the driver sees no GPU", "nvidia-smi", Outcome::missing});
    }
    for (int gpu = 0; gpu < count; ++gpu) {
        try {
            const gpubuf::GpuInfo info = gpubuf::gpu_info(gpu);
            if (diagnosis.gpus.empty()) {
                diagnosis.add({"cuda", text::format("a driver for CUDA {}.{}, with {} GPU{}",
                                                    info.driver_version / 1000,
                                                    info.driver_version % 1000 / 10, count,
                                                    count == 1 ? "" : "s")});
            }
            diagnosis.gpus.emplace_back(gpu, info);
            diagnosis.add(limits(gpu, info));
        } catch (const gpubuf::Error &error) {
            diagnosis.add(
                {text::format("gpu {}", gpu), error.what(), "nvidia-smi -q", Outcome::failed});
        }
    }
}

} // namespace tool
