// A configuration is either refused with its file and line, or gives a plan that gatewayd can take.
#include "inspector/config/config.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "common/text/failure.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

void check_config(std::string_view text) try {
    // Paths are looked up, never opened.
    const std::string path = "/usr/share/cordon.toml";
    const inspector::Config config =
        inspector::read_config(inspector::Table::parse(std::string(text), path), path);
    const Plan& plan = config.plan;
    const auto handed_over = unpack(pack(plan));
    HOLDS(handed_over && pack(*handed_over) == pack(plan));
    HOLDS(std::has_single_bit(plan.input_label) && !config.agent.command.empty());
    std::set<std::string> aliases{"result", "stderr"};
    for (const Tool& tool : plan.tools) HOLDS(aliases.insert(tool.sink.alias).second && tool.sink.label != 0);
    for (const Model& model : plan.models)
        HOLDS(aliases.insert(model.sink.alias).second && model.sink.label != 0);
    for (const Tool& tool : plan.tools) HOLDS(tool.server < plan.servers.size());
    for (const Endpoint* endpoint : plan.endpoints()) {
        HOLDS(endpoint->url.starts_with("http") && endpoint->url.find_first_of(" \r\n") == std::string::npos);
    }
    for (const inspector::StdioServer& server : config.stdio_servers) {
        HOLDS(server.uid != 0 && server.unmeasured == plan.servers.at(server.index).sha256.empty());
    }
    for (const auto& [name, value] : config.agent.env) HOLDS(!value.secret.given());
} catch (const Failure& failure) {
    HOLDS(failure.ending == Ending::bad_configuration &&
          failure.message.starts_with("/usr/share/cordon.toml:"));
}

Seeds config_seeds() {
    const std::string least =
        "labels = { input = \"pii\", custom = { x = 1 } }\n[agent]\ncommand = [\"a\"]\n";
    return {
        least +
            "env.A = 'b'\n[sandbox]\nread_only = { \"/a\" = \".\" }\n[limits]\nmemory = \"1.5GiB\"\nduration "
            "= \"9s\"\ncalls = 3\n",
        least +
            "[servers.s]\ncommand = [\"s\"]\nunmeasured = true\nread = [\"doc\"]\nenv.K = { env = \"K\" }\n"
            "[tools.t]\nserver = \"s\"\nceiling = [\"x\", \"mnpi\"]\n[result]\nceiling = \"pii\"\n",
        least +
            "[models.m]\napi = \"openai-chat\"\nurl = \"http://a.invalid/v1\"\nkey_file = \"k\"\nallow = "
            "[\"m*\"]\n"
            "ceiling = \"pii\"\nheaders.A = \"b\"\n[telemetry]\notlp = \"http://a.invalid\"\n[policy]\nfiles "
            "= []\n",
        least + "[sandbox]\nruntime = \"docker\"\nimage = \"sha256:" + std::string(64, 'a') + "\"\n"};
}

const Target config_target("config", check_config, config_seeds);

}  // namespace
}  // namespace cordon::fuzz
