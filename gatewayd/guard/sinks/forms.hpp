// The questions that servers have put to the agent, until it answers. The guard keeps them, so that an answer
// goes only to a question that was asked, once, with the arguments that were judged when it was.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "common/json/json.hpp"
#include "gatewayd/mcp/client.hpp"

namespace cordon::gatewayd {

struct Form {
    std::size_t sink = 0;
    std::string arguments;                                // Their digest.
    std::map<std::string, std::set<std::string>> fields;  // Of each question, by its key.
    // A stateless server gets its state back. An older one keeps the call open meanwhile.
    json::Value state;
    mcp::Client* client = nullptr;
    std::int64_t waiting_call = 0;
};

// The member of the judged arguments that holds the answers as they are sent.
inline constexpr std::string_view answers_key = "_answers";

// What the agent may be shown of a server's `inputRequests`. Nothing unless each is a form.
[[nodiscard]] std::optional<json::Value> read_questions(const json::Value& requests, Form& form);

// The arguments that an answer is judged by. Each filled field stands in them under its own name, so that a
// rule about an argument also holds when the server asks for that argument later. Nothing if the answers do
// not fit the form.
[[nodiscard]] std::optional<std::string> with_answers(const Form& form, std::string_view arguments,
                                                      const json::Value& answers);

class Forms {
public:
    // Gives the word under which the agent answers. Beyond 32 open forms, the oldest is given up.
    [[nodiscard]] std::string keep(Form form);
    [[nodiscard]] const Form* find(std::string_view word) const;
    [[nodiscard]] std::optional<Form> take(std::string_view word);

private:
    std::vector<std::pair<std::string, Form>> open_;
    std::uint64_t last_ = 0;
};

}  // namespace cordon::gatewayd
