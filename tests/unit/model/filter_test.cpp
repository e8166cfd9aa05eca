#include "gatewayd/model/filter.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <tuple>

using namespace cordon;
using namespace cordon::model;

namespace {

constexpr Dialect chat = Dialect::chat;
constexpr Dialect responses = Dialect::responses;
constexpr Dialect messages = Dialect::messages;
constexpr Dialect gemini = Dialect::gemini;
using Texts = std::vector<std::string>;

struct Filtering {
    bool refused;
    std::string what, name, sent;
    std::size_t removed;
    std::set<std::string> known, unknown;
};

// Requests are written with single quotes, for the sake of the eye.
json::Value request_from(std::string text) {
    for (char& c : text) c = c == '\'' ? '"' : c;
    return json::parse(text).value();
}

std::string compact(const std::string& text) {
    return json::dump(request_from(text));
}

Filtering filtered_for(const Model& model, const Occasion& occasion, std::string text) {
    std::ranges::replace(text, '\'', '"');
    const json::Outline document = json::outline(text).value();
    const auto [refusal, body, hides_usage, removed] = filter_request(model, occasion, json::Node(document));
    if (refusal) return {true, std::string(refusal->why), refusal->name};
    return {false, "", "", body, removed.count, removed.known, removed.unknown};
}

Filtering filtered(Dialect api, const std::string& text, const Texts& features = {},
                   const Texts& fields = {}) {
    return filtered_for({.features = features, .extra_fields = fields}, {api}, text);
}

Model model_of(std::string_view api, const Texts& features = {}, const Texts& fields = {}) {
    const auto row = std::ranges::find(apis, api, &ApiInfo::name) - apis.begin();
    return {.api = static_cast<Api>(row), .features = features, .extra_fields = fields};
}

std::string kept_betas(const std::string& list, const Texts& features, const Texts& fields = {}) {
    Removals removed;
    const json::Value kept = filter_headers(model_of("anthropic-messages", features, fields),
                                            "anthropic-beta: " + list + '\n', removed);
    return std::string(kept["anthropic-beta"].string());
}

Texts features_except(std::string_view left_out = {}) {
    Texts words(feature_names.begin(), feature_names.end());
    std::erase(words, left_out);
    return words;
}

// Every place where an API takes a content part, with '@' for the part.
Texts part_places(Dialect api) {
    if (api == chat) {
        return {"{'messages':[{'role':'user','content':[@]}]}", "{'messages':[{'role':'tool','content':@}]}",
                "{'prediction':{'type':'content','content':[@]}}"};
    }
    if (api == responses) {
        return {"{'input':[{'role':'user','content':[@]}]}",
                "{'input':[{'type':'agent_message','content':[@]}]}",
                "{'input':[{'type':'function_call_output','output':[@]}]}",
                "{'input':[{'type':'custom_tool_call_output','output':[@]}]}",
                "{'input':[{'type':'computer_call_output','output':@}]}"};
    }
    if (api == gemini) {
        return {"{'contents':[{'parts':[@]}]}", "{'systemInstruction':{'parts':[@]}}",
                "{'contents':[{'parts':[{'functionResponse':{'parts':[@]}}]}]}"};
    }
    return {"{'messages':[{'content':[@]}]}", "{'system':[@]}",
            "{'messages':[{'content':[{'type':'tool_result','content':[@]}]}]}",
            "{'messages':[{'content':[{'type':'search_result','content':[@]}]}]}",
            "{'messages':[{'content':[{'type':'document','source':{'type':'content','content':[@]}}]}]}"};
}

Texts tool_places(Dialect api) {
    if (api == chat) {
        return {"{'tools':[@]}", "{'tool_choice':{'type':'allowed_tools','allowed_tools':{'tools':[@]}}}"};
    }
    if (api == responses) {
        return {"{'tools':[@]}",
                "{'tool_choice':{'type':'allowed_tools','tools':[@]}}",
                "{'tools':[{'type':'namespace','tools':[{'type':'namespace','tools':[@]}]}]}",
                "{'input':[{'type':'additional_tools','tools':[{'type':'namespace','tools':[@]}]}]}",
                "{'input':[{'type':'tool_search_output','tools':[@]}]}",
                "{'input':[{'type':'configuration_update','tools':{'add':[{'definition':@}]}}]}"};
    }
    if (api == gemini) return {"{'tools':[@]}", "{'tools':@}", "{'generateContentRequest':{'tools':[@]}}"};
    const std::string addition = "{'type':'tool_addition','tool':{'type':'tool_definition','definition':@}}";
    return {"{'tools':[@]}", "{'messages':[{'content':[" + addition + "]}]}",
            "{'messages':[{'content':[{'type':'compaction','tool_changes':[" + addition + "]}]}]}"};
}

Texts top_level(Dialect /*api*/) {
    return {"{@}"};
}

std::string put_in(std::string place, const std::string& what) {
    return place.replace(place.find('@'), 1, what);
}

struct WayOut {
    Dialect api;
    Texts (*places)(Dialect);
    std::string feature, text;
};

}  // namespace

TEST_CASE("each way out is refused wherever it nests, and only its own feature opens it") {
    const WayOut ways[]{
        {chat, top_level, "web_search", "'web_search_options':{}"},
        {chat, top_level, "store", "'messages':[{'role':'assistant','audio':{'id':'canary'}}]"},
        {chat, tool_places, "remote_mcp", "{'type':'mcp','server_url':'https://canary'}"},
        {chat, part_places, "remote_urls", "{'type':'image_url','image_url':{'url':'https://canary'}}"},
        {chat, part_places, "remote_urls", "{'type':'image_url','image_url':'http://canary'}"},
        {chat, part_places, "remote_urls", "{'type':'video_url','video_url':{'url':'https://canary'}}"},
        {chat, part_places, "remote_urls", "{'type':'audio_url','audio_url':{'url':'https://canary'}}"},
        {chat, part_places, "remote_urls", "{'type':'input_audio','input_audio':{'data':'https://canary'}}"},
        {chat, part_places, "remote_urls", "{'type':'file','file':{'file_data':'https://canary'}}"},
        {chat, part_places, "store", "{'type':'file','file':{'file_id':'canary'}}"},

        {responses, top_level, "store", "'previous_response_id':'canary'"},
        {responses, top_level, "store", "'conversation':{'id':'canary'}"},
        {responses, top_level, "store", "'background':true"},
        {responses, top_level, "store", "'prompt':{'id':'canary'}"},
        {responses, top_level, "store", "'input':[{'type':'item_reference','id':'canary'}]"},
        {responses, top_level, "store", "'input':[{'id':'canary'}]"},
        {responses, top_level, "store", "'input':[{'type':null,'role':'user','id':'canary'}]"},
        {responses, top_level, "web_search", "'tool_choice':{'type':'web_search_preview'}"},
        {responses, top_level, "remote_mcp", "'input':[{'type':'mcp_approval_response','approve':true}]"},
        {responses, tool_places, "remote_mcp", "{'type':'mcp','server_url':'https://canary'}"},
        {responses, tool_places, "code_execution", "{'type':'code_interpreter','container':{'type':'auto'}}"},
        {responses, tool_places, "code_execution",
         "{'type':'shell','environment':{'type':'container_auto'}}"},
        {responses, tool_places, "store", "{'type':'code_interpreter','container':'canary'}"},
        {responses, tool_places, "store", "{'type':'file_search','vector_store_ids':['canary']}"},
        {responses, tool_places, "remote_urls",
         "{'type':'shell','environment':{'type':'container_auto','network_policy':{'type':'allowlist'}}}"},
        {responses, part_places, "remote_urls", "{'type':'input_image','image_url':'https://canary'}"},
        {responses, part_places, "remote_urls", "{'type':'input_file','file_url':'https://canary'}"},
        {responses, part_places, "remote_urls", "{'type':'input_audio','audio_url':'https://canary'}"},
        {responses, part_places, "store", "{'type':'input_image','file_id':'canary'}"},

        {messages, top_level, "remote_mcp", "'mcp_servers':[{'type':'url','url':'https://canary'}]"},
        {messages, top_level, "code_execution", "'container':'canary'"},
        {messages, top_level, "store", "'thread':{'type':'create'}"},
        {messages, tool_places, "web_search", "{'type':'web_search_20250305','name':'web_search'}"},
        {messages, tool_places, "remote_urls", "{'type':'web_fetch_20250910','name':'web_fetch'}"},
        {messages, tool_places, "code_execution", "{'type':'code_execution_20250825'}"},
        {messages, tool_places, "remote_mcp", "{'type':'mcp_toolset','mcp_server_name':'canary'}"},
        {messages, part_places, "remote_urls",
         "{'type':'image','source':{'type':'url','url':'https://canary'}}"},
        {messages, part_places, "store", "{'type':'document','source':{'type':'file','file_id':'canary'}}"},
        {messages, top_level, "store", "'resumption':{'type':'enabled'}"},

        {gemini, top_level, "store", "'cachedContent':'canary'"},
        {gemini, tool_places, "web_search", "{'googleSearch':{}}"},
        {gemini, tool_places, "web_search", "{'functionDeclarations':[],'googleMaps':{}}"},
        {gemini, tool_places, "remote_urls", "{'urlContext':{}}"},
        {gemini, tool_places, "code_execution", "{'codeExecution':{}}"},
        {gemini, tool_places, "remote_mcp", "{'mcpServers':[{'name':'canary'}]}"},
        {gemini, tool_places, "store", "{'fileSearch':{}}"},
        {gemini, part_places, "remote_urls", "{'fileData':{'fileUri':'https://canary'}}"},
    };
    for (const WayOut& way : ways) {
        for (const std::string& place : way.places(way.api)) {
            const std::string request = put_in(place, way.text);
            CAPTURE(request);
            CHECK(filtered(way.api, request).refused);
            const Filtering closed = filtered(way.api, request, features_except(way.feature));
            CHECK(closed.refused);
            CHECK(closed.what.contains('"' + way.feature + '"'));
            CHECK(!closed.what.contains("canary"));
            CHECK(filtered(way.api, request, features_except()).sent == compact(request));
        }
    }
}

TEST_CASE("the search that Codex adds unasked is removed wherever it nests") {
    for (const std::string& place : tool_places(responses)) {
        if (!place.contains("[@]")) continue;  // Only a list's entry can go.
        const std::string request = put_in(place, "{'type':'web_search'},{'type':'function','name':'kept'}");
        CAPTURE(request);
        const Filtering outcome = filtered(responses, request);
        CHECK(outcome.removed == 1);
        CHECK(outcome.sent.contains("kept"));
        CHECK(!outcome.sent.contains("web_search"));
        CHECK(filtered(responses, request, {"web_search"}).sent.contains("web_search"));
    }
}

TEST_CASE("unlisted types are refused whatever the features") {
    for (const Dialect api : {chat, responses, messages, gemini}) {
        for (const auto places : {part_places, tool_places}) {
            for (const std::string& place : places(api)) {
                for (const std::string entry : {"{'type':'canary'}", "{'type':'-'}", "{'type':['text']}",
                                                "{'type':'Text'}", "{'type':''}", "[[]]", "7"}) {
                    const std::string request = put_in(place, entry);
                    CAPTURE(request);
                    CHECK(filtered(api, request, features_except()).refused);
                }
            }
        }
        CHECK(filtered(api, "{'tool_choice':'web_search'}").refused == (api != gemini));
        CHECK(filtered(api, "[]").refused);
        CHECK(filtered(api, "{'stream':1}").refused == (api != gemini));
        CHECK(filtered(api, "{'model':{'url':'x'}}").refused);
    }
}

TEST_CASE("unlisted members are removed at every level") {
    const Filtering outcome =
        filtered(chat,
                 "{'type':{},'webhooks':[],'messages':[{'role':'user','images':['x'],'content':"
                 "[{'type':'text','text':'hi','uuid':'1','image_url':'https://canary'}]}]}");
    CHECK(outcome.sent == compact("{'messages':[{'role':'user','content':[{'type':'text','text':'hi'}]}]}"));
    CHECK(outcome.removed == 5);
    CHECK(filtered(chat, "{'web_search_options':false}").sent == "{}");
    CHECK(filtered(messages, "{'fallbacks':'default','tools':[{'type':'advisor_20260301'}]}").sent ==
          compact("{'tools':[]}"));
}

TEST_CASE("keys that a case-folding decoder would take are refused") {
    CHECK(filtered(responses, "{'tools':[{'type':'function','Type':'mcp'}]}").refused);
    CHECK(filtered(responses, "{'\u017ftore':true}").refused);
    CHECK(filtered(chat, "{'model':'a','MODEL':'b'}", {}, {"MODEL"}).refused);
    CHECK(filtered(messages, "{'tools':[{'name':'a','TYPE':'web_search_20250305'}]}").refused);
}

TEST_CASE("an extra field passes only at its own level, and lifts no rule") {
    CHECK(filtered(chat, "{'x':{'a':1},'y':1,'messages':[{'x':1}]}", {}, {"x"}).sent ==
          compact("{'x':{'a':1},'messages':[{}]}"));
    CHECK(filtered(responses, "{'conversation':'c'}", {}, {"conversation"}).refused);
    CHECK(filtered(chat, "{'store':true}", {}, {"store"}).sent == compact("{'store':false}"));
}

TEST_CASE("a nested extra field passes, and nothing beside it") {
    const Filtering outcome = filtered(
        chat,
        "{'note':1,'messages':[{'note':2,'tool_calls':[{'note':3}]}],"
        "'own':{'a':[{'b':4,'c':5},6],'d':7},'chat_template_kwargs':{'style':8,'chat_template':'x'}}",
        {}, {"messages.tool_calls.note", "own.a.b", "chat_template_kwargs.style"});
    CHECK(outcome.sent == compact("{'messages':[{'tool_calls':[{'note':3}]}],'own':{'a':[{'b':4}]},'chat_"
                                  "template_kwargs':{'style':8}}"));
    CHECK(outcome.removed == 6);
}

TEST_CASE("what compatible providers add passes if it is harmless or restrictive") {
    for (const std::string text :
         {"{'messages':[{'tool_calls':[{'id':'c','extra_content':{'google':{'thought_signature':'s'}}}]}]}",
          "{'extra_body':{'google':{'thinking_config':{'include_thoughts':true},'safety_settings':[{}]}}}",
          "{'prompt_cache_retention':'in_memory'}",
          "{'provider':{'zdr':true,'data_collection':'deny','only':['a'],'allow_fallbacks':false}}",
          "{'reasoning':{'effort':'low'},'plugins':[{'id':'web','enabled':false}],'usage':{'include':true}}",
          "{'messages':[{'reasoning_details':[{'type':'reasoning.encrypted','data':'d'}]}]}",
          "{'user_security_context':{'application_name':'a'}}",
          "{'chat_template_kwargs':{'enable_thinking':false},'cache_salt':'s'}",
          "{'structured_outputs':{'regex':'a'}}",
          "{'cache_prompt':false,'grammar':'g','repeat_penalty':1.1,'samplers':['top_k']}",
          "{'no-log':true,'cache':{'no-store':true},'thinking':{'type':'enabled','budget_tokens':1}}"}) {
        const Filtering outcome = filtered(chat, text);
        CHECK(outcome.sent == compact(text));
        CHECK(outcome.removed == 0);
    }
    for (const Dialect api : {responses, messages})
        CHECK(filtered(api, "{'provider':{'zdr':true}}").sent.contains(compact("{'zdr':true}")));
}

TEST_CASE("what they add that reaches further is removed or refused, until the operator names it") {
    const std::pair<std::string, std::string> cases[]{
        {"{'provider':{'data_collection':'OUT'}}", "provider.data_collection"},
        {"{'provider':'OUT'}", "provider"},
        {"{'plugins':[{'id':'web','search_prompt':'OUT'}]}", "plugins"},
        {"{'plugins':[{'id':'OUT'}]}", "plugins"},
        {"{'models':['OUT']}", "models"},
        {"{'api_base':'OUT'}", "api_base"},
        {"{'extra_body':{'api_base':'OUT'}}", "extra_body"},
        {"{'extra_body':{'google':{'cached_content':'OUT'}}}", "extra_body"},
        {"{'data_sources':[{'endpoint':'OUT'}]}", "data_sources"},
        {"{'kv_transfer_params':{'remote_host':'OUT'}}", "kv_transfer_params"},
        {"{'chat_template_kwargs':{'chat_template':'OUT'}}", "chat_template_kwargs"},
        {"{'cache':{'namespace':'OUT'}}", "cache.namespace"},
    };
    for (const auto& [text, path] : cases) {
        const Filtering outcome = filtered(chat, text);
        CHECK_FALSE(outcome.sent.contains("OUT"));
        CHECK((outcome.refused || outcome.removed == 1));
        CHECK(filtered(chat, text, {}, {path}).sent == compact(text));
    }
    CHECK(filtered(chat, "{'data_sources':[{}]}").what.contains("`fields`"));
    CHECK(filtered(chat, "{'prompt_cache_retention':'24h'}").sent == "{}");
}

TEST_CASE("fixed fields win over the agent's, and leave their neighbours") {
    const Model model{.fixed = compact("{'provider':{'only':['b'],'zdr':true},'seed':1,'user':'u','n':1}")};
    const Filtering outcome =
        filtered_for(model, {chat}, "{'provider':{'only':['a'],'sort':'price'},'seed':1,'user':'agent'}");
    CHECK(outcome.known == std::set<std::string>{"provider", "user"});
    CHECK(outcome.sent ==
          compact("{'provider':{'only':['b'],'sort':'price','zdr':true},'seed':1,'user':'u','n':1}"));
}

TEST_CASE("only a strict data URL counts as inline") {
    const auto with_url = [](const std::string& url) {
        return put_in("{'messages':[{'content':[{'type':'image_url','image_url':{'url':'@'}}]}]}", url);
    };
    CHECK(!filtered(chat, with_url("data:image/png;base64,/9j+AA==")).refused);
    for (const std::string url :
         {"file:///srv/a.png", "/srv/a.png", "AAAA", "", "//canary/a", "ftp://canary",
          "data://canary/;base64,AA", "data:@canary/;base64,AA", " data:image/png;base64,AA",
          "DATA:image/png;base64,AA", "data:image/png,AA", "data:image/png;base64,AA https://canary",
          "data:image/svg+xml;base64,AA", "data:text/html;base64,AA", "data:image/png", "data:;base64,AA"}) {
        CAPTURE(url);
        CHECK(filtered(chat, with_url(url), features_except()).refused);
    }
}

TEST_CASE("nothing is stored unless the operator says so") {
    const std::string off = compact("{'store':false}");
    CHECK(filtered(responses, "{}").sent == off);
    CHECK(filtered(responses, "{'store':null,'previous_response_id':null,'background':false}").sent == off);
    CHECK(filtered(chat, "{}").sent == "{}");
    for (const Dialect api : {chat, responses}) {
        const std::string request = "{'store':true,'metadata':{'a':'b'}}";
        CHECK(filtered(api, request).sent == off);
        CHECK(filtered(api, request).removed == 2);
        CHECK(filtered(api, "{'store':'true'}").sent == off);
        CHECK(filtered(api, request, {"store"}).sent == compact(request));
    }
    CHECK(filtered(responses, "{'input':[{'type':'reasoning','id':'stored','summary':[]}]}").sent ==
          compact("{'input':[],'store':false}"));
}

TEST_CASE("a streamed chat request asks for its usage") {
    const std::string asked = compact("{'stream':true,'stream_options':{'include_usage':true}}");
    CHECK(filtered(chat, "{'stream':true}").sent == asked);
    CHECK(filtered(chat, "{'stream':true,'stream_options':{'include_usage':false}}").sent == asked);
    CHECK(filtered(chat, "{'stream':true,'stream_options':{'Include_Usage':false}}").refused);
    CHECK(filtered(chat, "{'stream':false}").sent == compact("{'stream':false}"));
}

TEST_CASE("ordinary requests and their free-form places pass untouched") {
    const std::string free_form =
        "{'type':'mcp','Type':1.50,'file_id':'x','tools':[{'type':'web_search'}],'image_url':'https://a'}";
    const std::pair<Dialect, std::string> requests[]{
        {chat, "{'tools':[{'type':'function','function':{'name':'f','parameters':@}}],'tool_choice':'auto'}"},
        {chat,
         "{'response_format':{'type':'json_schema','json_schema':{'schema':@}},'messages':["
         "{'role':'assistant','content':null,'tool_calls':[{'id':'1','type':'function','function':"
         "{'name':'f','arguments':'{}'}}]},{'role':'tool','tool_call_id':'1','content':'https://a'}]}"},
        {responses, "{'store':false,'input':'https://a','tools':[{'type':'function','parameters':@}]}"},
        {responses,
         "{'store':false,'reasoning':{'effort':'low'},'input':[{'type':'tool_search_call','arguments':@},"
         "{'type':'reasoning','id':'1','summary':[],'encrypted_content':'e'},"
         "{'type':'agent_message','author':'a','content':[{'type':'encrypted_content','encrypted_content':'e'"
         "}]},"
         "{'role':'assistant','content':[{'type':'output_text','text':'t','annotations':[]}]}]}"},
        {messages, "{'tools':[{'name':'web_search','input_schema':@,'cache_control':{'type':'ephemeral'}}]}"},
        {messages,
         "{'context_management':{'edits':[{'type':'clear_thinking_20251015','keep':'all'}]},'messages':["
         "{'role':'assistant','content':[{'type':'thinking','thinking':'t','signature':'s'},"
         "{'type':'tool_use','id':'1','name':'f','input':@}]},{'role':'user','content':[{'type':'tool_result'"
         ","
         "'content':[{'type':'image','source':{'type':'base64','media_type':'image/"
         "png','data':'AA=='}}]}]}]}"},
    };
    for (const auto& [api, place] : requests) {
        const std::string request = put_in(place, free_form);
        const Filtering outcome = filtered(api, request);
        CHECK(outcome.sent == compact(request));
        CHECK(outcome.removed == 0);
    }
}

TEST_CASE("only known beta names are kept") {
    CHECK(kept_betas(" claude-code-20250219 ,,canary-2025-01-01,\teffort-2025-11-24", {}) ==
          "claude-code-20250219,effort-2025-11-24");
    CHECK(kept_betas("mcp-client-2025-11-20,files-api-2025-04-14", {"store"}) == "files-api-2025-04-14");
    for (const auto* header : {"", " ", "effort", "-2025-11-24", "effort-2025-11-2x", "Effort-2025-11-24",
                               "effort-2025-11-24\rX: y", "compact effort-2025-11-24"}) {
        CHECK(kept_betas(header, features_except()).empty());
    }
}

TEST_CASE("a header passes by the table or by name, and a key or an account never does") {
    const std::string lines =
        "originator: codex\nx-codex-new: 1\nx-codex-other: 2\nopenai-project: p\nauthorization: k\ncookie: "
        "c\n";
    const Texts named{"header:x-codex-new", "header:openai-project", "header:authorization"};
    Removals removed;
    const json::Value kept = filter_headers(model_of("openai-responses", {}, named), lines, removed);
    CHECK(json::dump(kept) == compact("{'originator':'codex','x-codex-new':'1'}"));
    CHECK(removed.unknown == std::set<std::string>{"header:x-codex-other"});
    CHECK(kept_betas("new-2027-01-01,mcp-client-2025-11-20", {},
                     {"anthropic-beta:new-2027-01-01", "anthropic-beta:mcp-client-2025-11-20"}) ==
          "new-2027-01-01");
}

TEST_CASE("a refusal names the type as the entry of fields that admits it") {
    const std::tuple<Dialect, std::string, std::string> cases[]{
        {messages, "{'tools':[{'type':'new_20270101','any':{'a':1}}]}", "tools:new_20270101"},
        {messages, "{'messages':[{'content':[{'type':'new'}]}]}", "messages.content:new"},
        {gemini, "{'tools':[{'newTool':{}}]}", "tools.newTool"},
        {gemini, "{'outputConfig':{'outputUriPrefix':'gs://a'}}", "outputConfig"},
        {chat, "{'messages':[{'content':[{'type':'file','file':{'file_data':'data:text/html;base64,AA'}}]}]}",
         "media:text/html"},
    };
    for (const auto& [api, request, name] : cases) {
        CHECK(filtered(api, request).name == name);
        CHECK(filtered(api, request, {}, {name}).sent == compact(request));
    }
    CHECK(filtered(responses, "{'tools':[{'type':'mcp'}]}", {}, {"tools:mcp"}).refused);
    CHECK(filtered(chat, "{'tools':[{'type':'a\\u001b[2J'}]}").name == "tools:a?[2J");
}

TEST_CASE("only the table's own words count as known among what was removed") {
    const Filtering outcome =
        filtered(responses,
                 "{'metadata':{'a':'b'},'canary':1,'tools':[{'type':'web_search_1234_56_"
                 "78'}],'plugins':[{'id':'x'}]}");
    CHECK(outcome.known == std::set<std::string>{"metadata", "tools:web_search_####_##_##"});
    CHECK(outcome.unknown == std::set<std::string>{"canary", "plugins:x"});
}

TEST_CASE("documents and source files pass inline") {
    for (const std::string type :
         {"text/x-python", "text/plain;charset=utf-8", "text/plain;charset=UTF-8",
          "application/vnd.openxmlformats-officedocument.wordprocessingml.document"}) {
        const std::string part = "{'type':'input_file','file_data':'data:" + type + ";base64,AA=='}";
        CHECK(!filtered(responses, "{'input':[{'content':[" + part + "]}]}").refused);
    }
    for (const std::string type : {"text/x-a@canary/", "text/plain;charset=//canary", "text/plain;url=a"}) {
        const std::string part = "{'type':'input_file','file_data':'data:" + type + ";base64,AA=='}";
        CHECK(filtered(responses, "{'input':[{'content':[" + part + "]}]}", features_except()).refused);
    }
}

TEST_CASE("what asks the provider for no more than an answer passes with no feature") {
    const std::pair<Dialect, std::string> requests[]{
        {messages, "{'resumption':{'type':'disabled'},'safeguards':[{'type':'dangerous_tool_use'}]}"},
        {messages, "{'tools':[{'type':'computer_toolset_20260801'},{'type':'browser_toolset_20260801'}]}"},
        {messages, "{'tools':[{'type':'wait_20261101'}],'messages':[{'content':[{'type':'fallback'}]}]}"},
        {responses, "{'store':false,'tools':[{'type':'clock'},{'type':'programmatic_tool_calling'}]}"},
        {responses, "{'store':false,'input':[{'type':'current_time_reminder'}],'moderation':{'model':'m'}}"},
        {chat, "{'prompt_cache_options':{'mode':'explicit','ttl':'30m'},'moderation':{'model':'m'}}"},
        {chat, "{'messages':[{'content':[{'type':'thinking','thinking':[{'type':'text','text':'a'}]}]}]}"},
    };
    for (const auto& [api, request] : requests) CHECK(filtered(api, request).sent == compact(request));
    CHECK(filtered(chat, "{'prompt_cache_options':{'ttl':'12h'}}").removed == 1);
}

TEST_CASE("Gemini's keys have one spelling, and its body can name no other model than the path") {
    CHECK(filtered(gemini, "{'system_instruction':{'parts':[{'inline_data':{'mime_type':'a','data':'-_'}}]}}")
              .sent ==
          compact("{'systemInstruction':{'parts':[{'inlineData':{'mimeType':'a','data':'-_'}}]}}"));
    CHECK(filtered(gemini, "{'tools':[{'google_search':{}}]}").what.contains("web_search"));
    CHECK(filtered(gemini, "{'generationConfig':{},'generation_config':{}}").refused);
    const Occasion embedding{gemini, Purpose::embedding, "a"};
    CHECK(!filtered_for({}, embedding, "{'requests':[{'model':'models/a'}]}").refused);
    CHECK(filtered_for({}, embedding, "{'requests':[{'model':'models/b'}]}").refused);
}

TEST_CASE("an escape changes nothing of what is judged, and a value that stays is sent as it was written") {
    CHECK(filtered(responses, R"({"\u0074ools":[{"t\u0079pe":"m\u0063p"}]})").refused);
    CHECK(filtered(chat, R"( { "seed" : 1.50 , "x":0, "stop" : [ "\u00e9\/" ] } )").sent ==
          R"({"seed":1.50,"stop":[ "\u00e9\/" ]})");
}
