// SPDX-License-Identifier: MIT
#include "network/messages.hpp"

namespace gpubuf::network {
namespace {

constexpr size_t max_text_size = 255; // as in gpubuf_ring_end()

template <class T> constexpr size_t max_tail_size = 0;
template <> constexpr size_t max_tail_size<Publish> = GPUBUF_MAX_META_SIZE;
template <> constexpr size_t max_tail_size<End> = max_text_size;

template <size_t Kind = 0> Message decode_kind(size_t kind, Bytes rest) {
    if constexpr (Kind == std::variant_size_v<Message::Head>) {
        throw LinkLost{"the other side sent a message of the unknown kind ", kind};
    } else {
        using T = std::variant_alternative_t<Kind, Message::Head>;
        static_assert(1 + sizeof(T) + max_tail_size<T> <= max_message_size);
        if (kind != Kind) {
            return decode_kind<Kind + 1>(kind, rest);
        }
        const auto head = start_of<T>(rest);
        if (!head || rest.size() - sizeof(T) > max_tail_size<T>) {
            throw LinkLost{"the other side sent a message of kind ", kind, " with ", rest.size(),
                           " bytes"};
        }
        return {*head, rest.subspan(sizeof(T))};
    }
}

} // namespace

size_t Message::encode(std::byte *room) const {
    const Bytes fields = std::visit([](const auto &one) { return bytes_of(one); }, head);
    *room = static_cast<std::byte>(head.index());
    std::ranges::copy(tail, std::ranges::copy(fields, room + 1).out);
    return 1 + fields.size() + tail.size();
}

Message Message::decode(Bytes bytes) {
    if (bytes.empty()) {
        throw LinkLost{"the other side sent an empty message"};
    }
    return decode_kind(static_cast<size_t>(bytes[0]), bytes.subspan(1));
}

Message ending(const Error &error) noexcept {
    const std::string_view text = clip(error.what(), max_text_size);
    return {End{error.code()}, std::as_bytes(std::span{text})};
}

Error error_in(const End &end, std::string_view text) {
    if (end.status >= GPUBUF_OK || end.status < GPUBUF_ERROR_INCOMPLETE ||
        end.status == GPUBUF_END || end.status == GPUBUF_ERROR_TIMEOUT) {
        throw LinkLost{"the other side ended with the unknown status ", end.status};
    }
    return {static_cast<gpubuf_status>(end.status), printable(text)};
}

} // namespace gpubuf::network
