// What is asked of an authorization server's token and revocation endpoints.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "inspector/oauth/fetch.hpp"
#include "inspector/oauth/store.hpp"

namespace cordon::inspector::oauth {

using Form = std::vector<std::pair<std::string_view, std::string>>;

// As a query or a form's body. A field without a value is left out.
[[nodiscard]] std::string encode(const Form& form);
// `variant` is one of libsodium's.
[[nodiscard]] std::string base64(std::string_view bytes, int variant);

// Posts the form with the client's credentials.
[[nodiscard]] Reply post_as_client(const Web& web, const Login& login, const std::string& url, Form form);

// Asks for tokens, and puts them in `login` if the reply is a success.
[[nodiscard]] Reply ask_for_tokens(const Web& web, Login& login, Form grant);

// Replaces the tokens, or drops a refresh token that the server will never take again. Otherwise it throws a
// Failure, whose text has none of the server's words: they could be made of a run's payload.
void refresh(const Endpoint& endpoint, Login& login);

}  // namespace cordon::inspector::oauth
