// SPDX-License-Identifier: MIT
// The module: whether it is loaded, whether this user may open it, its caps and its reserve.
#include "doctor.hpp"
#include "machine.hpp"
#include "text.hpp"

#include <gpubuf/uapi.h>

#include <sys/stat.h>
#include <unistd.h>

namespace tool {
namespace {

constexpr const char *device = GPUBUF_DEVICE_PATH;
constexpr const char *reload = "sudo rmmod gpubuf && sudo modprobe gpubuf";

std::string container_fix() {
    return text::format("docker run --device {0} --group-add \"$(stat -c %g {0})\" ...", device);
}

Finding not_loaded() {
    Finding finding{"module", "not loaded, so buffers are not physically contiguous",
                    "sudo modprobe gpubuf", Outcome::missing};
    if (in_container()) {
        finding.detail += "; load it on this container's host";
    } else if (!file_mentions("/lib/modules/" + kernel_release() + "/modules.dep", "/gpubuf.ko")) {
        finding.detail += "; it is not installed for Linux " + kernel_release();
        finding.fix = "make kmod && sudo insmod build/kmod/gpubuf.ko  # in gpubuf's sources; or "
                      "install gpubuf-dkms";
        if (exists("/var/lib/dkms/gpubuf")) {
            finding.fix = "sudo apt install \"linux-headers-$(uname -r)\" && sudo dkms autoinstall "
                          "&& sudo modprobe gpubuf";
        }
    } else if (first_line("/sys/module/module/parameters/sig_enforce") == "Y") {
        finding.detail += "; this kernel takes only modules that an enrolled key has signed";
        finding.fix += " || sudo mokutil --import /var/lib/dkms/mok.pub  # then reboot";
    }
    return finding;
}

Finding unreachable() {
    return {"module", text::format("loaded, but {} is absent or is not its node", device),
            in_container() ? container_fix() : reload, Outcome::missing};
}

Finding version() {
    const std::string loaded = first_line("/sys/module/gpubuf/version");
    Finding finding{"module", text::format("version {}, with library {}",
                                           loaded.empty() ? "unknown" : loaded, gpubuf_version())};
    if (!loaded.empty() && loaded != gpubuf_version()) {
        finding.detail += "; an upgrade takes effect when the module is loaded again";
        finding.fix = reload;
    }
    return finding;
}

Finding no_permission() {
    struct stat node {};
    stat(device, &node);
    const std::string group = group_name(node.st_gid);
    Finding finding{"access",
                    text::format("{} may not open {}, which is {:04o} {}:{}", user_name(geteuid()),
                                 device, node.st_mode & ACCESSPERMS, user_name(node.st_uid), group),
                    "", Outcome::permission};
    const auto join = [](const std::string &name) {
        return text::format("sudo usermod -aG {} \"$USER\"  # then log in again", name);
    };
    constexpr mode_t group_access = S_IRGRP | S_IWGRP;
    if (in_container()) {
        finding.fix = container_fix();
    } else if (access(device, R_OK | W_OK) == 0) {
        finding.detail += "; its mode allows it, so a device cgroup or a security module refuses";
        finding.fix =
            text::format("sudo systemctl set-property SERVICE DeviceAllow='{} rw'", device);
    } else if (node.st_gid == 0 || (node.st_mode & group_access) != group_access) {
        finding.detail +=
            "; the udev rule 60-gpubuf.rules, which gives it to video, is not in effect";
        finding.fix = text::format("sudo chgrp video {0} && sudo chmod 660 {0} && {1}", device,
                                   join("video"));
    } else if (is_listed_in(geteuid(), node.st_gid)) {
        finding.detail += "; the user is in that group, but this login is not";
        finding.fix = text::format("newgrp {}  # or log in again", group);
    } else {
        finding.fix = join(group);
    }
    return finding;
}

Finding caps(const gpubuf::ModuleInfo &info, size_t size) {
    Finding finding{"caps", text::format("all users hold {} of {}, and this user {} of {}",
                                         size_text(info.total_used), size_text(info.total_limit),
                                         size_text(info.user_used), size_text(info.user_limit))};
    const auto full = [size](uint64_t used, uint64_t limit) {
        return used > limit || size > limit - used;
    };
    const bool total = full(info.total_used, info.total_limit);
    if ((total || full(info.user_used, info.user_limit)) && size > info.reserve_free) {
        const uint64_t needed = (total ? info.total_used : info.user_used) / 2 + size / 2;
        const uint64_t percent = needed / (ram_size() / 200) + 1;
        finding.detail += text::format(", which leaves no room for {}", size_text(size));
        finding.outcome = Outcome::limit;
        finding.fix = percent >= 100
                          ? "sudo gpubuf list  # RAM cannot hold that much more"
                          : text::format("echo {} | sudo tee /sys/module/gpubuf/parameters/{}",
                                         std::max<uint64_t>(percent, total ? 50 : 25),
                                         total ? "max_percent" : "user_max_percent");
    } else if (info.lingering != 0) {
        finding.detail += text::format("; {} lingers, still pinned", size_text(info.lingering));
        finding.fix = "sudo gpubuf list";
    }
    return finding;
}

// The library reads these itself. If they are wrong, the proof says so.
Finding process_cap() {
    std::string settings;
    for (const char *name : {"GPUBUF_PROCESS_MAX_SIZE", "GPUBUF_PROCESS_MAX_PERCENT"}) {
        if (const char *value = std::getenv(name); value != nullptr && *value != '\0') {
            settings +=
                text::format("{}{}={}", settings.empty() ? "" : " and ", name, quote(value));
        }
    }
    return {"caps", "without the module, each process is held to " +
                        (settings.empty() ? "25% of RAM, or 50% for root" : settings)};
}

Finding reserve(const gpubuf::ModuleInfo &info) {
    if (info.reserve_size != 0) {
        return {"reserve", text::format("{} of {} is free", size_text(info.reserve_free),
                                        size_text(info.reserve_size))};
    }
    return {"reserve", "none, so runs over 256 MiB may be refused after a long uptime",
            "echo 'options gpubuf reserve=1G' | sudo tee -a /etc/modprobe.d/gpubuf.conf  # then "
            "reboot"};
}

} // namespace

void check_module(Diagnosis &diagnosis, size_t size) {
    try {
        const gpubuf::ModuleInfo &info = diagnosis.module.emplace(gpubuf::module_info());
        diagnosis.add(version());
        diagnosis.add({"access", text::format("{} can open {}", user_name(geteuid()), device)});
        diagnosis.add(caps(info, size));
        diagnosis.add(reserve(info));
        return;
    } catch (const gpubuf::Error &error) {
        if (error.code() == GPUBUF_ERROR_UNSUPPORTED) {
            diagnosis.add(exists("/sys/module/gpubuf") ? unreachable() : not_loaded());
        } else if (error.code() == GPUBUF_ERROR_PERMISSION) {
            diagnosis.add(version());
            diagnosis.add(no_permission());
        } else {
            diagnosis.add({"module", error.what(), reload, Outcome::failed});
        }
    }
    diagnosis.add(process_cap());
}

} // namespace tool
