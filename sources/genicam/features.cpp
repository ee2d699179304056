// SPDX-License-Identifier: MIT
#include "genicam/features.hpp"

#include <cmath>

namespace gpubuf::sources::genicam {

std::string joined(const std::vector<std::string> &words) {
    std::string text;
    for (const std::string &word : words) {
        text += concat(text.empty() ? "" : ", ", printable(word));
    }
    return text;
}

Object *Features::node(const std::string &name) const {
    return aravis().arv_device_get_feature(device_, name.c_str());
}

// In this order, because an enumeration is an integer and a string too.
Features::Kind Features::kind_of(const std::string &name) const {
    constexpr std::array types{"ArvGcCommand", "ArvGcEnumeration", "ArvGcBoolean",
                               "ArvGcFloat",   "ArvGcInteger",     "ArvGcString"};
    Object *feature = node(name);
    const auto *type =
        std::ranges::find_if(types, [&](const char *one) { return is_a(feature, one); });
    return type != types.end() && is_a(feature, "ArvGcFeatureNode") &&
                   name.size() < sizeof CameraControl::name
               ? static_cast<Kind>(type - types.begin() + 1)
               : Kind::none;
}

uint32_t Features::id_of(const std::string &name) {
    const auto place = static_cast<size_t>(std::ranges::find(names_, name) - names_.begin());
    if (place == names_.size()) {
        names_.push_back(name);
    }
    return static_cast<uint32_t>(place + 1);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
void Features::list(const std::string &name, int depth) {
    constexpr int deepest = 8;
    if (Object *category = node(name); !is_a(category, "ArvGcCategory")) {
        id_of(name);
    } else if (depth < deepest) {
        for (const GlibList *item = aravis().arv_gc_category_get_features(category);
             item != nullptr; item = item->next) {
            list(text_or_empty(static_cast<const char *>(item->data)), depth + 1);
        }
    }
}

std::optional<CameraControl> Features::after(uint32_t id) {
    if (!std::exchange(is_listed_, true)) {
        list("Root", 0);
    }
    for (; id < names_.size(); ++id) {
        try {
            if (auto control = named(std::string{names_[id]})) {
                return control;
            }
        } catch (const Error &error) { // one that cannot be described must not hide the others
            if (error.code() == GPUBUF_ERROR_NO_DEVICE) {
                throw;
            }
        }
    }
    return std::nullopt;
}

std::optional<CameraControl> Features::named(const std::string &name) {
    const Kind kind = kind_of(name);
    const std::string what = "cannot read " + printable(name);
    if (kind == Kind::none ||
        call(what, &Aravis::arv_gc_feature_node_is_implemented, node(name)) == 0) {
        return std::nullopt;
    }
    CameraControl control{};
    control.struct_size = sizeof control;
    control.id = id_of(name);
    name.copy(control.name, name.size());
    control.step = 1;

    constexpr int read_only = 0;
    const bool is_available =
        call(what, &Aravis::arv_gc_feature_node_is_available, node(name)) != 0;
    const bool is_locked = call(what, &Aravis::arv_gc_feature_node_is_locked, node(name)) != 0;
    const bool is_read_only =
        kind != Kind::command &&
        aravis().arv_gc_feature_node_get_actual_access_mode(node(name)) == read_only;
    control.flags = (is_read_only ? GPUBUF_CONTROL_READ_ONLY : 0) |
                    (!is_available || is_locked ? GPUBUF_CONTROL_INACTIVE : 0) |
                    (kind == Kind::command ? GPUBUF_CONTROL_BUTTON : 0);
    if (kind == Kind::enumeration || kind == Kind::text) {
        control.type = GPUBUF_VALUE_STRING;
        control.maximum = sizeof gpubuf_value::text - 1;
    } else if (kind == Kind::boolean) {
        control.type = GPUBUF_VALUE_BOOLEAN;
        control.maximum = 1;
    } else if (kind == Kind::real) {
        control.type = GPUBUF_VALUE_FLOAT;
        control.real_minimum = -(control.real_maximum = std::numeric_limits<double>::max());
        if (is_available) {
            call(what, &Aravis::arv_device_get_float_feature_bounds, device_, name.c_str(),
                 &control.real_minimum, &control.real_maximum);
        }
    } else if (kind == Kind::integer) {
        control.minimum = INT64_MIN;
        control.maximum = INT64_MAX;
        if (is_available) {
            call(what, &Aravis::arv_device_get_integer_feature_bounds, device_, name.c_str(),
                 &control.minimum, &control.maximum);
            control.step =
                std::max<int64_t>(call(what, &Aravis::arv_device_get_integer_feature_increment,
                                       device_, name.c_str()),
                                  1);
        }
    }
    return control;
}

bool Features::can_set(const std::string &name) {
    const auto control = named(name);
    return control && (control->flags & (GPUBUF_CONTROL_READ_ONLY | GPUBUF_CONTROL_INACTIVE)) == 0;
}

int64_t Features::integer(const std::string &name) const {
    return call("cannot read " + printable(name), &Aravis::arv_device_get_integer_feature_value,
                device_, name.c_str());
}

ControlValue Features::get(const std::string &name) const {
    const std::string what = "cannot read " + printable(name);
    switch (kind_of(name)) {
    case Kind::command:
        fail(GPUBUF_ERROR_PERMISSION, what, ": it is a command");
    case Kind::boolean:
        return call(what, &Aravis::arv_device_get_boolean_feature_value, device_, name.c_str()) !=
               0;
    case Kind::real:
        return call(what, &Aravis::arv_device_get_float_feature_value, device_, name.c_str());
    case Kind::integer:
        return integer(name);
    default:
        return std::string{
            clip(text_or_empty(call(what, &Aravis::arv_device_get_string_feature_value, device_,
                                    name.c_str())),
                 sizeof gpubuf_value::text - 1)};
    }
}

std::vector<std::string> Features::choices(const std::string &name) const {
    unsigned count = 0;
    const std::unique_ptr<const char *, void (*)(void *)> words{
        call("cannot read " + printable(name),
             &Aravis::arv_device_dup_available_enumeration_feature_values_as_strings, device_,
             name.c_str(), &count),
        aravis().g_free};
    return {words.get(), words.get() + (words ? count : 0)};
}

void Features::set(const std::string &name, const ControlValue &value) const {
    const std::string what = "cannot set " + printable(name);
    const Kind kind = kind_of(name);
    const gpubuf_value given = detail::to_c(value);
    if (kind == Kind::enumeration) {
        if (const auto all = choices(name);
            std::ranges::count(all, std::string_view{given.text}) == 0) {
            fail(GPUBUF_ERROR_INVALID, what, " to ", quote(given.text), ": its values are ",
                 joined(all));
        }
    }
    switch (kind) {
    case Kind::command:
        return call("cannot run " + printable(name), &Aravis::arv_device_execute_command, device_,
                    name.c_str());
    case Kind::boolean:
        return call(what, &Aravis::arv_device_set_boolean_feature_value, device_, name.c_str(),
                    static_cast<int>(given.integer));
    case Kind::real:
        return call(what, &Aravis::arv_device_set_float_feature_value, device_, name.c_str(),
                    given.type == GPUBUF_VALUE_FLOAT ? given.real
                                                     : static_cast<double>(given.integer));
    case Kind::integer:
        return call(what, &Aravis::arv_device_set_integer_feature_value, device_, name.c_str(),
                    given.type == GPUBUF_VALUE_FLOAT ? std::llround(given.real) : given.integer);
    default:
        return call(what, &Aravis::arv_device_set_string_feature_value, device_, name.c_str(),
                    static_cast<const char *>(given.text));
    }
}

} // namespace gpubuf::sources::genicam
