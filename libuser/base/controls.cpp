// SPDX-License-Identifier: MIT
#include "controls.hpp"

#include "error.hpp"

#include <charconv>
#include <cmath>
#include <cstring>

namespace gpubuf::impl {
namespace {

std::string real_text(double number) {
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

std::string value_text(const gpubuf_value &value) {
    return value.type == GPUBUF_VALUE_STRING  ? quote(value.text)
           : value.type == GPUBUF_VALUE_FLOAT ? real_text(value.real)
                                              : concat(value.integer);
}

// Or the text itself, which a control of numbers then refuses.
ControlValue number_in(const std::string &text) {
    const auto reads = [&](auto &number) {
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        return error == std::errc{} && end == text.data() + text.size();
    };
    int64_t whole = 0;
    double real = 0;
    const bool is_true = strcasecmp(text.c_str(), "true") == 0;
    return is_true || strcasecmp(text.c_str(), "false") == 0 ? ControlValue{is_true}
           : reads(whole)                                    ? ControlValue{whole}
           : reads(real)                                     ? ControlValue{real}
                                                             : ControlValue{text};
}

gpubuf_value in_type(gpubuf_value value, int type, std::string_view name) {
    const bool was_real = value.type == GPUBUF_VALUE_FLOAT;
    const bool is_whole =
        !was_real || (std::trunc(value.real) == value.real && std::abs(value.real) < 0x1p63);
    if ((value.type == GPUBUF_VALUE_STRING) != (type == GPUBUF_VALUE_STRING) ||
        (!is_whole && type != GPUBUF_VALUE_FLOAT)) {
        constexpr std::array names{"an integer", "a float", "a boolean", "a string"};
        fail(GPUBUF_ERROR_INVALID, "the value of ", printable(name), " must be ", names.at(type),
             ", and ", value_text(value), " is not");
    }
    if (!was_real) {
        value.real = static_cast<double>(value.integer);
    } else if (is_whole) {
        value.integer = static_cast<int64_t>(value.real);
    }
    value.type = type;
    return value;
}

} // namespace

gpubuf_control Controls::after(uint32_t id) const {
    gpubuf_control control{};
    if (source_.next_control != nullptr) {
        control.struct_size = sizeof control;
        control.id = id;
        detail::check(source_.next_control(source_.context, &control));
    }
    return control;
}

gpubuf_control Controls::find(std::string_view name) const {
    gpubuf_control control{};
    if (source_.find_control != nullptr) {
        control.struct_size = sizeof control;
        detail::check(source_.find_control(source_.context, std::string{name}.c_str(), &control));
    } else {
        for (control = after(0); control.id != 0 && control.name != name;) {
            control = after(control.id);
        }
    }
    if (control.id != 0) {
        return control;
    }
    fail(GPUBUF_ERROR_UNSUPPORTED, "the camera has no control named ", quote(name),
         "; see its controls()");
}

gpubuf_value Controls::get(std::string_view name, std::optional<int> type) const {
    const gpubuf_control control = find(name);
    gpubuf_value value{};
    detail::check(source_.get_control(source_.context, &control, &value));
    return in_type(value, type.value_or(control.type), name);
}

void Controls::set(std::string_view name, const gpubuf_value &given) const {
    if (uint32_t(given.type) > GPUBUF_VALUE_STRING ||
        (given.type == GPUBUF_VALUE_STRING &&
         std::memchr(given.text, 0, sizeof given.text) == nullptr)) {
        fail(GPUBUF_ERROR_INVALID, "the value has an unknown type, or text with no NUL");
    }
    set(find(name), given);
}

void Controls::apply(std::string_view setting) const {
    const size_t equals = setting.find('=');
    if (equals == setting.npos) {
        fail(GPUBUF_ERROR_INVALID, "the setting ", quote(setting), " is not NAME=VALUE");
    }
    const gpubuf_control control = find(setting.substr(0, equals));
    const std::string text{setting.substr(equals + 1)};
    set(control, detail::to_c(control.type == GPUBUF_VALUE_STRING ? text : number_in(text)));
}

// A driver would quietly clamp a value that is out of range.
void Controls::set(const gpubuf_control &control, const gpubuf_value &given) const {
    const std::string_view name = control.name;
    const gpubuf_value value = in_type(given, control.type, name);
    const auto refuse = [&](gpubuf_status code, const auto &...cause) {
        fail(code, "cannot set ", printable(name), " to ", value_text(value), ": ", cause...);
    };
    const bool is_text = value.type == GPUBUF_VALUE_STRING;
    const int64_t size = is_text ? std::ssize(std::string_view{value.text}) : value.integer;
    if ((control.flags & GPUBUF_CONTROL_READ_ONLY) != 0) {
        refuse(GPUBUF_ERROR_PERMISSION, "it is read-only");
    } else if (value.type == GPUBUF_VALUE_FLOAT) {
        if (!(value.real >= control.real_minimum && value.real <= control.real_maximum)) {
            refuse(GPUBUF_ERROR_INVALID, "its range is ", real_text(control.real_minimum), " to ",
                   real_text(control.real_maximum));
        }
    } else if ((control.flags & GPUBUF_CONTROL_BUTTON) == 0 &&
               (size < control.minimum || size > control.maximum)) {
        refuse(GPUBUF_ERROR_INVALID, is_text ? "its length is " : "its range is ", control.minimum,
               " to ", control.maximum);
    }
    detail::check(source_.set_control(source_.context, &control, &value));
}

} // namespace gpubuf::impl
