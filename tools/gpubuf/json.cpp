// SPDX-License-Identifier: MIT
#include "json.hpp"

#include "machine.hpp"

#include <nlohmann/json.hpp>

#include <cstdio>

namespace tool {
namespace {

using Json = nlohmann::ordered_json;

// A label is any bytes, and JSON is Unicode: what is not UTF-8 becomes U+FFFD.
void print(const Json &json) {
    std::puts(json.dump(-1, ' ', true, Json::error_handler_t::replace).c_str());
}

Json text_or_null(const std::string &text) {
    return text.empty() ? Json{} : Json(text);
}

Json index_or_null(int index) {
    return index < 0 ? Json{} : Json(index);
}

template <class Items, class Describe> Json array_of(const Items &items, Describe describe) {
    Json array = Json::array();
    for (const auto &item : items) {
        array.push_back(describe(item));
    }
    return array;
}

Json describe_module(const gpubuf::ModuleInfo &info) {
    return {{"abi_version", info.abi_version},   {"total_limit", info.total_limit},
            {"total_used", info.total_used},     {"user_limit", info.user_limit},
            {"user_used", info.user_used},       {"lingering", info.lingering},
            {"reserve_size", info.reserve_size}, {"reserve_free", info.reserve_free}};
}

Json describe_gpu(const std::pair<int, gpubuf::GpuInfo> &numbered) {
    const auto &[gpu, info] = numbered;
    return {{"gpu", gpu},
            {"name", std::string{info.name}},
            {"pci_address", std::string{info.pci_address}},
            {"node", index_or_null(info.node)},
            {"driver_version", info.driver_version},
            {"memory", info.memory},
            {"host_mapping", info.host_mapping != 0},
            {"read_only_registration", info.read_only_registration != 0},
            {"dmabuf_export", info.dmabuf_export != 0},
            {"shared_memory_per_block", info.shared_memory_per_block},
            {"shared_memory_opt_in", info.shared_memory_opt_in}};
}

Json describe_rate(gpubuf::Fraction rate) {
    return Json::array({rate.numerator, rate.denominator});
}

Json describe_size(const SizeOffer &offer) {
    const auto pair = [](const std::optional<FrameSize> &size) {
        return size ? Json::array({size->width, size->height}) : Json{};
    };
    return {{"width", offer.size.width},
            {"height", offer.size.height},
            {"largest", pair(offer.largest)},
            {"step", pair(offer.step)},
            {"frame_rates", array_of(offer.rates, describe_rate)},
            {"frame_rates_are_range", offer.rates_are_range}};
}

Json describe_format(const FormatOffer &format) {
    return {{"fourcc", format.fourcc},
            {"description", format.description},
            {"compressed", format.compressed},
            {"convertible", format.convertible},
            {"sizes", array_of(format.sizes, describe_size)}};
}

Json describe_camera(const CameraInfo &camera) {
    const Json current{{"fourcc", camera.fourcc},
                       {"width", camera.size.width},
                       {"height", camera.size.height},
                       {"frame_rate", camera.rate ? describe_rate(*camera.rate) : Json{}}};
    return {{"path", camera.path},
            {"name", text_or_null(camera.name)},
            {"driver", text_or_null(camera.driver)},
            {"bus", text_or_null(camera.bus)},
            {"current", camera.fourcc.empty() ? Json{} : current},
            {"formats", array_of(camera.formats, describe_format)},
            {"error", text_or_null(camera.error)}};
}

Json describe_reader(const gpubuf::ReaderInfo &reader) {
    return {{"pid", reader.pid},
            {"name", std::string{reader.name}},
            {"process", text_or_null(process_name(reader.pid))},
            {"mode", reader.mode == GPUBUF_READ_LATEST ? "latest" : "every"},
            {"group", text_or_null(reader.group)},
            {"delivered", reader.delivered},
            {"dropped", reader.dropped},
            {"held", reader.held},
            {"pending", reader.pending},
            {"skipped", reader.skipped},
            {"stalling", (reader.flags & GPUBUF_READER_INFO_STALLING) != 0}};
}

Json describe_ring(const WatchedRing &ring) {
    const gpubuf::RingReport &report = ring.report;
    const auto count = [&ring](auto value) { return ring.has_counts() ? Json(value) : Json{}; };
    const auto seconds = [&count](int64_t ns) { return count(static_cast<double>(ns) / 1e9); };
    return {
        {"path", ring.path},
        {"pid", ring.error ? Json{} : Json(report.pid)},
        {"process", text_or_null(process_name(report.pid))},
        {"frames_per_second", ring.frames_per_second ? Json(*ring.frames_per_second) : Json{}},
        {"published", count(report.published)},
        {"damaged", count(report.damaged)},
        {"lost_at_source", count(report.lost_at_source)},
        {"lost_to_stall", count(report.lost_to_stall)},
        {"slot_count", count(report.slot_count)},
        {"slots_in_use", count(report.slots_in_use)},
        {"slots_acquired", count(report.slots_acquired)},
        {"stall_timeout", report.stall_timeout_ns != 0 ? seconds(report.stall_timeout_ns) : Json{}},
        {"stalled_seconds", seconds(report.stalled_ns)},
        {"readers", array_of(ring.readers(), describe_reader)},
        {"notes", notes_on(ring)}};
}

Json describe_finding(const Finding &finding) {
    return {{"check", finding.check},
            {"status", finding.status()},
            {"detail", finding.detail},
            {"fix", text_or_null(finding.fix)}};
}

Json describe_proof(const Proof &proof) {
    return {{"gpu", index_or_null(proof.gpu)},
            {"backend", proof.backend ? Json(backend_name(*proof.backend)) : Json{}},
            {"verified", proof.verified}};
}

} // namespace

void print_json(const Diagnosis &diagnosis) {
    print({{"result", name(diagnosis.outcome())},
           {"version", gpubuf_version()},
           {"findings", array_of(diagnosis.findings, describe_finding)},
           {"module", diagnosis.module ? describe_module(*diagnosis.module) : Json{}},
           {"gpus", array_of(diagnosis.gpus, describe_gpu)},
           {"proofs", array_of(diagnosis.proofs, describe_proof)}});
}

void print_json(const Listing &listing) {
    Json buffers = Json::array();
    for (const gpubuf::ModuleEntry &entry : listing.entries) {
        buffers.push_back({{"id", entry.id},
                           {"size", size_of(entry)},
                           {"percent_of_ram", listing.percent(size_of(entry))},
                           {"segment_size", entry.segment_size},
                           {"segment_count", entry.segment_count},
                           {"source", entry.source},
                           {"state", state_of(entry)},
                           {"uid", entry.owner_uid},
                           {"user", user_name(entry.owner_uid)},
                           {"pid", entry.owner_pid},
                           {"process", std::string{entry.owner_name}},
                           {"label", std::string{entry.label}}});
    }
    print({{"result", name(Outcome::ok)},
           {"buffers", buffers},
           {"held", listing.held()},
           {"ram", listing.ram},
           {"percent_of_ram", listing.percent(listing.held())},
           {"module", describe_module(listing.module)}});
}

void print_json(const Allocation &allocation) {
    const gpubuf::BufferInfo &info = allocation.info;
    print({{"result", name(Outcome::ok)},
           {"size", allocation.size},
           {"backend", backend_name(info.backend)},
           {"fallback_reason", text_or_null(info.fallback_reason)},
           {"contiguous", info.contiguous},
           {"segment_size", info.segment_size},
           {"segment_count", info.segment_count},
           {"phys_addr", allocation.phys_addr ? Json(*allocation.phys_addr) : Json{}},
           {"node", index_or_null(info.node)},
           {"gpu", index_or_null(allocation.options.gpu)},
           {"label", allocation.options.label},
           {"seconds", allocation.seconds}});
}

void print_json(const Survey &survey) {
    print({{"result", name(survey.outcome())}, {"rings", array_of(survey.rings, describe_ring)}});
}

void print_json(const Cameras &cameras) {
    print({{"result", "ok"}, {"cameras", array_of(cameras, describe_camera)}});
}

void print_json(const Summary &summary) {
    Json rings = Json::array();
    for (const gpubuf::RecordedRingStats &ring : summary.rings) {
        rings.push_back({{"path", ring.path},
                         {"topic", ring.topic},
                         {"frames", ring.frames},
                         {"damaged", ring.damaged},
                         {"dropped", ring.dropped},
                         {"lost_at_source", ring.lost_at_source},
                         {"lost_to_stall", ring.lost_to_stall}});
    }
    print({{"result", name(outcome_of(summary))},
           {"file", summary.file},
           {"frames", summary.total(&gpubuf::RecordedRingStats::frames)},
           {"bytes", summary.bytes},
           {"seconds", summary.seconds},
           {"rings", rings},
           {"interrupted", summary.interrupted},
           {"notes", summary.notes},
           {"error", text_or_null(summary.error)}});
}

void print_json(const Carried &carried) {
    print({{"result", name(Outcome::ok)},
           {"frames", carried.frames},
           {"damaged", carried.damaged},
           {"lost", carried.lost},
           {"bytes", carried.bytes},
           {"connections", carried.connections},
           {"seconds", carried.seconds},
           {"interrupted", carried.interrupted}});
}

void print_json(const Snapshot &snapshot) {
    print({{"result", name(Outcome::ok)},
           {"file", snapshot.path},
           {"width", snapshot.format.width},
           {"height", snapshot.format.height},
           {"sequence", snapshot.sequence},
           {"timestamp_ns", snapshot.timestamp_ns}});
}

void print_json_error(Outcome outcome, const std::string &message) {
    print({{"result", name(outcome)}, {"error", message}});
}

} // namespace tool
