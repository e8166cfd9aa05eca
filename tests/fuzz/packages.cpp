// Whatever a lock file or a registry says, each lead is one line of ASCII, and a reply gives the same leads
// however it is cut into pieces.
#include <algorithm>

#include "bridge/locks/formats.hpp"
#include "gatewayd/courier/packages/reply.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

void check_leads(std::string_view lines) {
    HOLDS(std::ranges::all_of(lines, [](char c) { return c == '\n' || (c > ' ' && c <= '~'); }));
}

std::string leads_in_reply(Registry registry, const char* path, std::string_view body, std::size_t piece) {
    packages::Source source{registry, "https://a.example/{prefix}/{crate}/{version}"};
    packages::Reply reply(source, parse_url("https://a.example").value(), path);
    reply.read_head({.status = 200});
    for (std::size_t at = 0; at < body.size(); at += piece) reply.read(body.substr(at, piece));
    return reply.finish();
}

void check_packages(std::string_view input) {
    for (const char* name : {"package-lock.json", "yarn.lock", "pnpm-lock.yaml", "requirements.txt",
                             "Pipfile.lock", "uv.lock", "Cargo.lock", "go.sum"}) {
        const packages::LockFormat& format = *packages::lock_format_of(name);
        packages::Leads leads(format.registry);
        format.read(input, leads);
        check_leads(leads.lines());
    }
    for (const Registry registry : {Registry::npm, Registry::pypi, Registry::cargo, Registry::go}) {
        for (const char* path :
             {"/a/", "/a.whl", "/a.tar.gz", "/a.metadata", "/a.b/c/@v/list", "/a.b/@v/v1.mod"}) {
            const std::string whole = leads_in_reply(registry, path, input, input.size());
            check_leads(whole);
            // A longer line or name may be passed over.
            HOLDS(input.size() > 4096 || whole == leads_in_reply(registry, path, input, 7));
        }
    }
}

Seeds packages_seeds() {
    return {
        R"({"name":"a","versions":{"1.0.0":{"dependencies":{"b":"npm:@c/d@1"},"dist":{"tarball":"https://a/b"}}}})",
        R"({"packages":{"node_modules/a":{"version":"1.0.0"}},"name":"abc","vers":"1","deps":[{"name":"b"}]})",
        "[[package]]\nname = \"a\"\nversion = \"1\"\nsource = \"registry+x\"\n",
        "<a href=\"../b.whl#x\">\nRequires-Dist: a (>1)\nrequire a.b/C v1.0.0\n  /a@1.0.0:\n"};
}

const Target packages_target("packages", check_packages, packages_seeds);

}  // namespace
}  // namespace cordon::fuzz
