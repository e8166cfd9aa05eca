#include "inspector/runtime/docker/request.hpp"

#include <doctest/doctest.h>

#include "inspector/runtime/syscalls.hpp"

using namespace cordon::inspector;
namespace json = cordon::json;

namespace {

json::Value parsed(std::string_view text) {
    return json::parse(text).value();
}

json::Value sample_request() {
    Config config{.agent = {.command = {"agent", "--flag"}, .env = {{"KEPT", {"ours"}}}, .workdir = "/work"},
                  .image = "sha256:00"};
    config.plan.run = "run";
    config.plan.limits.memory = 8192;
    config.plan.limits.processes = 9;
    return container_request(config, parsed(R"({"Config":{"Env":["KEPT=theirs","DROPPED=a=b"]}})"));
}

// What a faithful daemon says that it made.
json::Value description_of(json::Value request) {
    const json::Value host = request.take("HostConfig");
    return json::Object{{"Image", request["Image"]}, {"Config", request}, {"HostConfig", host}};
}

}  // namespace

TEST_CASE("the request carries the agent and its limits, and unsets the image's variables") {
    const json::Value request = sample_request();
    CHECK(json::dump(request["Entrypoint"]) == R"(["agent","--flag"])");
    CHECK(json::dump(request["Env"]) == R"(["KEPT=ours","DROPPED"])");
    CHECK(request["WorkingDir"].string() == "/work");
    CHECK(request["Labels"]["cordon.run"].string() == "run");
    CHECK(request["HostConfig"]["Memory"].integer() == 8192);
    CHECK(request["HostConfig"]["MemorySwap"].integer() == 8192);
    CHECK(request["HostConfig"]["PidsLimit"].integer() == 9);
}

TEST_CASE("the profile denies by default and holds bubblewrap's rules, one for one") {
    const json::Value request = sample_request();
    const json::Value profile = parsed(request["HostConfig"]["SecurityOpt"].array().at(1).string().substr(8));
    CHECK(profile["defaultAction"].string() == "SCMP_ACT_ERRNO");
    std::size_t next = 0;
    for (const cordon::Rule& rule : sandbox_rules()) {
        if (rule.call < 0) continue;  // Not a call of this architecture.
        const json::Value& entry = profile["syscalls"].array().at(next++);
        const std::string name(entry["names"].array().at(0).string());
        CAPTURE(name);
        CHECK(seccomp_syscall_resolve_name(name.c_str()) == rule.call);
        CHECK(rule.action == (entry["action"].string() == "SCMP_ACT_ALLOW"
                                  ? SCMP_ACT_ALLOW
                                  : SCMP_ACT_ERRNO(entry["errnoRet"].integer().value_or(-1))));
        REQUIRE(entry["args"].array().size() == rule.count);
        const std::map<std::string_view, scmp_compare> operators{{"SCMP_CMP_EQ", SCMP_CMP_EQ},
                                                                 {"SCMP_CMP_NE", SCMP_CMP_NE},
                                                                 {"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ}};
        for (std::size_t i = 0; i < rule.count; ++i) {
            const json::Value& test = entry["args"].array()[i];
            CHECK(operators.at(test["op"].string()) == rule.conditions.at(i).op);
            CHECK(test["index"].integer() == rule.conditions.at(i).arg);
            CHECK(test["value"].digits() == std::to_string(rule.conditions.at(i).datum_a));
            CHECK(test["valueTwo"].digits() == std::to_string(rule.conditions.at(i).datum_b));
        }
    }
    CHECK(next == profile["syscalls"].array().size());
}

TEST_CASE("every requested setting must come back") {
    const json::Value request = sample_request();
    const json::Value faithful = description_of(request);
    CHECK(first_difference(request, faithful) == "");
    CHECK(first_difference(request, {}) == "Image");
    for (const std::string part : {"Config", "HostConfig"}) {
        for (const json::Member& setting : faithful[part].object()) {
            json::Value made = faithful;
            made.find(part)->take(setting.key);
            CAPTURE(setting.key);
            CHECK(first_difference(request, made).starts_with(part + '.' + setting.key));
        }
    }
}

TEST_CASE("a daemon's harmless additions pass, and a second core limit does not") {
    const json::Value request = sample_request();
    json::Value made = description_of(request);
    json::Value& host = *made.find("HostConfig");
    host.set("LogConfig", parsed(R"({"Config":{},"Type":"none"})"));
    host.set("Binds", json::Array{});
    host.set("Privileged", false);
    host.set("Ulimits", parsed(R"([{"Name":"nofile","Hard":9,"Soft":9},{"Hard":0,"Name":"core","Soft":0}])"));
    made.set("Mounts", parsed(R"([{"Type":"tmpfs"}])"));
    CHECK(first_difference(request, made) == "");
    made.find("HostConfig")
        ->set("Ulimits", parsed(R"([{"Name":"core","Hard":0,"Soft":0},{"Name":"core","Hard":9,"Soft":9}])"));
    CHECK(first_difference(request, made) == "HostConfig.Ulimits");
}
