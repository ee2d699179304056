// SPDX-License-Identifier: MIT
// How both sides prove that they have the key. It travels in the private data of the connection
// request and its answer, so a peer with no key never gets an endpoint:
//
//   sender: Request, with no proof            receiver: refuses, with the current challenge
//   sender: Request, with a nonce and proof   receiver: accepts, with its own proof
//
// A proof is HMAC-SHA-256 of a side's name, the challenge and the nonce. Each good proof replaces
// the challenge, so none can be used twice. Nothing else does, so a stranger cannot outdate it.
#pragma once

#include "network/messages.hpp"

namespace gpubuf::network {

using Nonce = std::array<std::byte, 16>;
using Proof = std::array<std::byte, 24>; // cut short, to fit in a request

struct Preamble {
    uint32_t magic = 0x6675'6267; // "gbuf"
    uint32_t version = link_version;
};

struct Request {
    Preamble preamble{};
    std::array<std::byte, 4> challenge_start{}; // tells an old challenge from a wrong key
    Nonce nonce{};
    Proof proof{};
};

struct Answer {
    enum Verdict : uint32_t { wrong_version, challenged, wrong_key, busy, admitted };

    Preamble preamble{};
    Verdict verdict = wrong_version;
    Nonce challenge{};
    Proof proof{};
};

// libfabric's verbs provider carries 55 bytes.
static_assert(sizeof(Request) == 52 && sizeof(Answer) == 52);

void fill_randomly(std::span<std::byte> bytes);

class Key {
public:
    explicit Key(std::string secret);
    static Key read(const std::string &path);

    [[nodiscard]] Proof prove(std::string_view side, const Nonce &challenge,
                              const Nonce &nonce) const;

private:
    std::string secret_;
};

/// The receiver's side.
class Challenger {
public:
    explicit Challenger(Key key);

    Answer answer(Bytes request, bool is_busy);

private:
    Key key_;
    Nonce challenge_{};
};

/// The sender's side.
class Prover {
public:
    explicit Prover(Key key) : key_{std::move(key)} {}

    Request request();

    /// For the answer to the last request. Returns false if it must ask again. Throws LinkLost if
    /// that is of use only later, and an Error if it is of none.
    bool is_admitted(Bytes answer, bool was_accepted);

private:
    Key key_;
    std::optional<Nonce> challenge_;
    Nonce nonce_{};
};

} // namespace gpubuf::network
