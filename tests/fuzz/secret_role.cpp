// The secret role prints just the part that it is asked for, since whatever it prints is sent to a server.
#include <fmt/core.h>
#include <sodium.h>
#include <sys/prctl.h>

#include <cctype>
#include <cstdlib>

#include "bridge/workspace/files.hpp"
#include "bridge/workspace/git.hpp"
#include "common/text/failure.hpp"
#include "inspector/tools/start/registries.hpp"
#include "inspector/tools/start/secret.hpp"
#include "tests/fuzz/scratch.hpp"

namespace cordon::fuzz {
namespace {

// Nothing if the role refuses, and then it must not have printed anything.
std::optional<std::string> printed_secret(const std::vector<std::string>& arguments) {
    const Fd output = workspace::memory_file(), real(::dup(STDOUT_FILENO));
    HOLDS(real.get() >= 0 && output.get() >= 0);
    HOLDS(::dup2(output.get(), STDOUT_FILENO) == STDOUT_FILENO);
    bool refused = false;
    try {
        HOLDS(inspector::secret_main(arguments) == 0);
    } catch (const Failure& failure) {
        refused = failure.ending == Ending::bad_configuration;
    }
    // LeakSanitizer cannot look into a process that is not dumpable.
    HOLDS(::prctl(PR_SET_DUMPABLE, 1) == 0 && ::dup2(real.get(), STDOUT_FILENO) == STDOUT_FILENO);
    HOLDS(::lseek(output.get(), 0, SEEK_SET) == 0);
    std::string printed = read_all(output.get(), 1 << 20).value();
    HOLDS(printed.empty() == refused);
    return refused ? std::nullopt : std::optional(std::move(printed));
}

std::optional<std::string> part_of_variable(const std::string& part, const std::string& value,
                                            const char* name = "CORDON_FUZZ_SECRET") {
    HOLDS(::setenv(name, value.c_str(), 1) == 0);
    return printed_secret({part, name});
}

// As a person writes a password into a URL, who escapes only what would be misread.
std::string barely_escaped(std::string_view text, char separator) {
    const auto is_hex = [text](std::size_t at) {
        return at < text.size() && std::isxdigit(static_cast<unsigned char>(text[at])) != 0;
    };
    std::string escaped;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char c = text[at];
        const bool misread = c == '/' || (separator != '/' && (c == ',' || c == '|')) ||
                             (c == '%' && is_hex(at + 1) && is_hex(at + 2));
        escaped += misread ? fmt::format("%{:02x}", static_cast<int>(c)) : std::string(1, c);
    }
    return escaped;
}

// Nothing after the host is a part of the login: neither a path nor GOPROXY's next URL.
void check_basic(std::string_view password, std::string_view after) {
    const std::string login = "me:" + std::string(password);
    std::string expected(sodium_base64_encoded_len(login.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
    sodium_bin2base64(expected.data(), expected.size(), reinterpret_cast<const unsigned char*>(login.data()),
                      login.size(), sodium_base64_VARIANT_ORIGINAL);
    expected.pop_back();
    for (const char separator : {'/', ',', '|'}) {
        const std::string url =
            fmt::format("https://{}@a.invalid{}{}", barely_escaped(login, separator), separator, after);
        HOLDS(part_of_variable("basic", url, separator == '/' ? "CORDON_FUZZ_URL" : "GOPROXY") == expected);
    }
}

// Of two lines with one name the last counts, as it does for the headers that are no secret.
void check_header_lines(std::string_view before) {
    HOLDS(part_of_variable("header:X-Key", fmt::format("{}\nX-Key:k\r\nX-Keys:l", before)) == "k");
    const auto any = part_of_variable("header:X-Key", std::string(before));
    HOLDS(!any || (before.contains("X-Key:" + *any) && any->find_first_of("\r\n") == std::string::npos));
}

void check_secret_file(std::uint8_t kind, std::string_view text) {
    static const Scratch scratch;
    const std::string name = std::array{"a.json", "a.toml", "npmrc"}.at(kind % 3);
    workspace::write_file(scratch.folder(".").get(), name, text);
    const bool flat = name == "npmrc";
    const auto value =
        printed_secret({"whole", scratch.path() / name, flat ? inspector::start::flat_source : "a", "key"});
    if (flat && value) HOLDS(text.contains("key") && (text.contains(*value) || text.contains("${")));
}

void check_secret_role(std::string_view input) {
    Choices choices{input};
    const std::uint8_t kind = choices.byte();
    const std::string_view password = choices.part();
    check_basic(password, choices.part());
    std::ignore = part_of_variable("basic", std::string(password));
    check_header_lines(choices.part());
    check_secret_file(kind, choices.rest);
}

Seeds secret_role_seeds() {
    const std::string parts = as_part("a@b/%41:c%") + as_part("simple/") + as_part("X-A: b\r\nX-Ke: c");
    return {'\0' + parts + R"({"a":{"key":"b"}})", '\1' + parts + "[a]\nkey = 7\n",
            '\2' + parts + "; a\nkey = \"b\"\r\nc: ${D:-e}\n"};
}

const Target secret_role_target("secret_role", check_secret_role, secret_role_seeds);

}  // namespace
}  // namespace cordon::fuzz
