#include "gatewayd/courier/redactor.hpp"

#include <doctest/doctest.h>

#include <random>

#include "common/text/keys.hpp"
#include "common/text/printable.hpp"
#include "gatewayd/courier/packed.hpp"

using cordon::courier::Redactor;

namespace {

const std::string key = "sk-ant-api03-Zq8/xK2mP9vLw4Rt7YbN1cD5fG0hJ3aS6uE+oI";

std::string redacted(std::string_view text, std::size_t step = 1 << 20,
                     std::size_t piece = Redactor::piece_in_errors, const std::string& secret = key) {
    Redactor redactor({secret}, piece);
    cordon::Buffer out;
    for (std::size_t at = 0; at < text.size(); at += step) redactor.filter(text.substr(at, step), false, out);
    redactor.filter({}, true, out);
    CHECK(redactor.removed() == (out.view() != text));
    return std::string(out.view());
}

// Each character in one of the spellings of JSON, of JSON in a JSON string, or of a URL.
std::string respelled(std::string_view text, std::mt19937& random) {
    const std::array<std::string, 3> leads{"\\u00", "\\\\u00", "%"};
    std::string out;
    for (const char c : text) {
        const char* hex = random() % 2 == 0 ? "0123456789abcdef" : "0123456789ABCDEF";
        if (random() % 2 == 0) {
            out += leads.at(random() % leads.size()) + hex[c >> 4] + hex[c & 15];
        } else {
            out += c == '/' ? "\\/" : std::string(1, c);
        }
    }
    return out;
}

}  // namespace

TEST_CASE("a key goes in every spelling, wherever the stream is cut") {
    std::mt19937 random(1);
    for (std::size_t step = 1; step < 80; ++step) {
        for (const std::size_t piece : {Redactor::piece_in_errors, Redactor::piece_in_content}) {
            const std::string text = R"({"a":"bad \")" + respelled(key, random) + R"(\" here"})";
            CHECK(redacted(text, step, piece) == R"({"a":"bad \"[removed]\" here"})");
        }
    }
}

TEST_CASE("a key goes in base64 and hex, whatever stands around it") {
    std::mt19937 random(4);
    for (const std::string& secret : {key, std::string("a?b>c~d?"), std::string("~~~>>>???0123456789")}) {
        for (std::size_t before = 0; before < 12; ++before) {
            const std::string whole =
                std::string(before, static_cast<char>(random())) + secret + std::string(before / 3, '~');
            std::string standard = cordon::to_base64(whole);
            std::erase(standard, '=');
            std::string for_urls = standard, upper = cordon::to_hex(whole);
            std::ranges::replace(for_urls, '+', '-');
            std::ranges::replace(for_urls, '/', '_');
            for (char& digit : upper) digit = static_cast<char>(std::toupper(digit));
            for (const std::string& text :
                 {standard, for_urls, cordon::to_hex(whole), upper, respelled(standard, random)}) {
                for (const std::size_t piece : {Redactor::piece_in_errors, Redactor::piece_in_content})
                    CHECK(redacted("a " + text + " b", before + 1, piece, secret) == "a [removed] b");
            }
        }
    }
    CHECK(redacted("a%253Fb%253Ec%257Ed%253F", 3, 16, "a?b>c~d?") == "[removed]");
    const std::string other = cordon::to_base64(key.substr(0, 15) + " is how they start");
    CHECK(redacted(other, 3, Redactor::piece_in_content) == other);
}

TEST_CASE("a word no longer than a piece goes, wherever it lies") {
    for (const std::size_t piece : {Redactor::piece_in_errors, Redactor::piece_in_content}) {
        const std::string word = key.substr(piece, piece);
        for (std::size_t offset = 0; offset < 40; ++offset) {
            const std::string gap(offset, ' ');
            for (const std::string& before : {gap, "word " + gap, "a-longer-word-than-any-piece " + gap}) {
                CHECK(redacted(before + word, 1 << 20, piece) == before + "[removed]");
                CHECK(redacted(before + word + " ", 1 << 20, piece) == before + "[removed] ");
            }
        }
    }
}

TEST_CASE("a key goes from among bytes that are not ASCII, and a key that has some goes too") {
    for (const std::string& secret : {key, std::string("gr\303\274\303\237e-aus-k\303\266ln-1234")}) {
        for (std::size_t offset = 0; offset < 40; ++offset) {
            const auto among = [offset](const std::string& word) {
                return std::string(2 * offset, '\xff').insert(offset, word);
            };
            const std::string text = among(secret.substr(0, Redactor::piece_in_content));
            CHECK(redacted(text, 1 << 20, Redactor::piece_in_content, secret) == among("[removed]"));
        }
    }
}

TEST_CASE("parts of a key go") {
    for (std::size_t at = 0; at + 15 <= key.size(); ++at) CHECK(redacted(key.substr(at, 15)) == "[removed]");
    for (std::size_t at = 0; at + 31 <= key.size(); ++at)
        CHECK(redacted(key.substr(at, 31), 5, Redactor::piece_in_content) == "[removed]");
    CHECK(redacted("key " + key.substr(0, 8) + "****" + key.substr(key.size() - 4) + ",") ==
          "key [removed],");
    CHECK(redacted("ends in " + key.substr(key.size() - 8)) == "ends in [removed]");
    CHECK(redacted("abcdefgh12", 1, 16, "Token abcdefgh12") == "[removed]");
}

TEST_CASE("a local server's placeholder is no secret, and any other word is") {
    for (const std::string word : {"lm-studio", "not-needed", "sk-no-key-required", "token-abc123",
                                   "NOT_USED", "placeholder", "sk-111111111111111111111111", "your-api-key"})
        CHECK(redacted("use " + word + " here", 3, 8, word) == "use " + word + " here");
    for (const std::string word :
         {"development", "correct-horse-battery", "token-0123456789", "sk-local-Zq8xK2mP"})
        CHECK(redacted("use " + word + " here", 3, 8, word) == "use [removed] here");
}

TEST_CASE("compressed content passes as it is, and none that holds a part of the key") {
    std::mt19937 random(3);
    std::string text;
    while (text.size() < 50'000) text += std::to_string(random()) + (random() % 400 == 0 ? " " : "");
    const auto search = [](const std::string& plain, int level, std::size_t step, std::size_t missing = 0) {
        std::string packed(compressBound(plain.size()), '\0');
        uLongf size = packed.size();
        compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                  reinterpret_cast<const Bytef*>(plain.data()), plain.size(), level);
        packed.resize(size - missing);
        cordon::courier::PackedSearch searcher(Redactor({key}, Redactor::piece_in_content));
        cordon::Buffer out;
        bool good = true;
        for (std::size_t at = 0; good && at < packed.size(); at += step)
            good = searcher.filter(std::string_view(packed).substr(at, step), false, out);
        good = good && searcher.filter({}, true, out);
        CHECK(good == (out.view() == packed));

        std::string seen(plain.size(), '\0');
        uLongf seen_size = seen.size();
        uncompress(reinterpret_cast<Bytef*>(seen.data()), &seen_size,
                   reinterpret_cast<const Bytef*>(out.view().data()), out.size());
        CHECK(!seen.contains(key[0]));
        return good;
    };
    for (const std::size_t step : {1, 700, 1 << 20}) {
        for (const int level : {0, 9}) {
            CHECK(search(text, level, step));
            CHECK(!search(text, level, step, 1));
            CHECK(!search(std::string(text).insert(random() % text.size(), key), level, step));
            CHECK(!search(text + key, level, step));
        }
    }
}

TEST_CASE("other text stays") {
    const std::string advice = "Keys look like sk-ant-api03-... and are long.";
    CHECK(redacted(advice, 3, Redactor::piece_in_content) == advice);
    CHECK(redacted("an ollama server", 3, 8, "ollama") == "an ollama server");
    const std::string header = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.";
    CHECK(redacted(header + "e30.other", 9, 16, header + "e30.signature-of-ours") == header + "e30.other");

    std::mt19937 random(2);
    std::string noise(100'000, '\0');
    for (char& c : noise) c = static_cast<char>(random());
    noise += std::string(10'000, 'a');
    CHECK(redacted(noise, 777) == noise);
}

TEST_CASE("what is removed does not confirm a guess at the next character") {
    for (std::size_t known = 16; known < 23; ++known) {
        const std::string right = key.substr(known - 7, 8);
        const std::string wrong = key.substr(known - 7, 7) + '0';
        CHECK((redacted(right) == right) == (redacted(wrong) == wrong));
        CHECK(redacted(key.substr(0, known + 1)) == redacted(key.substr(0, known) + '0'));
    }
}

TEST_CASE("a line's end is never kept back, and a word without end is not kept whole") {
    Redactor redactor({key}, Redactor::piece_in_content);
    cordon::Buffer out;
    redactor.filter(": keep-alive\n\n", false, out);
    CHECK(out.view() == ": keep-alive\n\n");
    redactor.filter(std::string(100'000, 'a'), false, out);
    CHECK(out.size() > 98'000);

    for (const std::size_t step : {1, 100, 1000, 5000}) {
        const std::string text =
            redacted(std::string(3000, '0') + key + std::string(3000, '0') + " end", step);
        CHECK(text.substr(text.find_first_not_of('0')) == "[removed] end");
    }
}

TEST_CASE("a provider's public prefix is no part of the secret") {
    const std::string own = "Zq8xK2mP9vLw4Rt7YbN1cD5f";
    const auto in_content = [&](std::string_view text) {
        return redacted(text, 1 << 20, Redactor::piece_in_content, "bedrock-api-key-" + own);
    };
    CHECK(in_content("name it bedrock-api-key-prod") == "name it bedrock-api-key-prod");
    CHECK(in_content("it is bedrock-api-key-" + own) == "it is [removed]");
}
