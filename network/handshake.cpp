// SPDX-License-Identifier: MIT
#include "network/handshake.hpp"

#include <library.hpp>

#include <cstdio>

#include <unistd.h>

namespace gpubuf::network {
namespace {

constexpr size_t min_key_size = 16;
constexpr size_t max_key_size = 1 << 20;

struct Crypto {
    Crypto() {
        const Library library{"libcrypto.so.3", "send and receive need the package libssl3"};
        library.find(sha256, "EVP_sha256");
        library.find(hmac, "HMAC");
        library.find(compare, "CRYPTO_memcmp");
    }

    const void *(*sha256)() = nullptr;
    void *(*hmac)(const void *digest, const void *key, int key_size, const void *data, size_t size,
                  void *result, unsigned *result_size) = nullptr;
    int (*compare)(const void *, const void *, size_t) = nullptr; // in constant time
};

const Crypto &crypto() {
    static const Crypto loaded;
    return loaded;
}

bool is_same_proof(const Proof &a, const Proof &b) {
    return crypto().compare(a.data(), b.data(), a.size()) == 0;
}

} // namespace

void fill_randomly(std::span<std::byte> bytes) {
    checked(getentropy(bytes.data(), bytes.size()), "cannot get random bytes");
}

Key::Key(std::string secret) : secret_{std::move(secret)} {
    crypto();
}

Key Key::read(const std::string &path) {
    const auto close = [](std::FILE *file) { static_cast<void>(std::fclose(file)); };
    const std::unique_ptr<std::FILE, decltype(close)> file{std::fopen(path.c_str(), "rbe")};
    std::string secret(max_key_size + 1, '\0');
    secret.resize(file ? std::fread(secret.data(), 1, secret.size(), file.get()) : 0);
    if (!file || std::ferror(file.get()) != 0) {
        const int error = errno;
        fail_system(error, "cannot read the key " + quote(path));
    }
    if (secret.size() < min_key_size || secret.size() > max_key_size) {
        fail(GPUBUF_ERROR_INVALID, "the key ", quote(path), " must have from ", min_key_size,
             " bytes to 1 MiB; make one with: head -c 32 /dev/urandom");
    }
    return Key{std::move(secret)};
}

Proof Key::prove(std::string_view side, const Nonce &challenge, const Nonce &nonce) const {
    std::string text = concat("gpubuf link ", link_version, " ", side);
    for (const Nonce &part : {challenge, nonce}) {
        text.append(reinterpret_cast<const char *>(part.data()), part.size());
    }
    std::array<std::byte, 32> digest{};
    if (crypto().hmac(crypto().sha256(), secret_.data(), static_cast<int>(secret_.size()),
                      text.data(), text.size(), digest.data(), nullptr) == nullptr) {
        fail(GPUBUF_ERROR_SYSTEM, "libcrypto cannot compute HMAC-SHA-256");
    }
    return start_of<Proof>(digest).value();
}

Challenger::Challenger(Key key) : key_{std::move(key)} {
    fill_randomly(challenge_);
}

Answer Challenger::answer(Bytes bytes, bool is_busy) {
    const auto request = start_of<Request>(bytes);
    if (!request || !std::ranges::equal(bytes_of(request->preamble), bytes_of(Preamble{}))) {
        return {};
    }
    if (!std::equal(request->challenge_start.begin(), request->challenge_start.end(),
                    challenge_.begin())) {
        return {.verdict = Answer::challenged, .challenge = challenge_};
    }
    if (!is_same_proof(request->proof, key_.prove("sender", challenge_, request->nonce))) {
        return {.verdict = Answer::wrong_key};
    }
    const Proof proof = key_.prove("receiver", challenge_, request->nonce);
    fill_randomly(challenge_);
    return is_busy ? Answer{.verdict = Answer::busy}
                   : Answer{.verdict = Answer::admitted, .proof = proof};
}

Request Prover::request() {
    if (!challenge_) {
        return {};
    }
    fill_randomly(nonce_);
    return {.challenge_start = start_of<decltype(Request::challenge_start)>(*challenge_).value(),
            .nonce = nonce_,
            .proof = key_.prove("sender", *challenge_, nonce_)};
}

bool Prover::is_admitted(Bytes bytes, bool was_accepted) {
    const auto challenge = std::exchange(challenge_, std::nullopt);
    const auto preamble = start_of<Preamble>(bytes);
    const auto answer = start_of<Answer>(bytes);
    if (preamble && preamble->magic == Preamble{}.magic && preamble->version != link_version) {
        fail(GPUBUF_ERROR_PROTOCOL, "the receiver has version ", preamble->version,
             " of the link's protocol, and this gpubuf has ", link_version, "; upgrade ",
             preamble->version < link_version ? "the receiver" : "this one");
    }
    if (!answer || answer->preamble.magic != Preamble{}.magic) {
        throw LinkLost{"what listens there is not gpubuf receive"};
    }
    if (was_accepted) {
        if (!challenge ||
            !is_same_proof(answer->proof, key_.prove("receiver", *challenge, nonce_))) {
            fail(GPUBUF_ERROR_PERMISSION, "the receiver did not prove that it has the key");
        }
        return true;
    }
    if (answer->verdict == Answer::wrong_key) {
        fail(GPUBUF_ERROR_PERMISSION,
             "wrong key: the receiver has another; copy the same file to both machines");
    }
    if (answer->verdict != Answer::challenged) {
        throw LinkLost{"the receiver has another sender"};
    }
    challenge_ = answer->challenge;
    return false;
}

} // namespace gpubuf::network
