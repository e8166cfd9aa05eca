// [audit] and [transcript]: what a run keeps as evidence.
#include "common/text/key_file.hpp"
#include "common/text/sha256.hpp"
#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

void read_transcript(const Table& table, Config& config) {
    table.only({"ceiling", "recipient"});
    table.require("ceiling", "\"confidential\"");
    table.require("recipient", "\"./auditor.pub\"");
    Plan& plan = config.plan;
    config.recipient_file = table.resolve("recipient", table.text("recipient"));
    plan.transcript = {
        .ceiling = read_ceiling(table, "ceiling", plan),
        .recipient = read_key(public_key_form, config.recipient_file, table.origin("recipient"))};
}

}  // namespace

void read_evidence(const Table& root, Config& config) {
    config.sha256 = Sha256().add(root.source()).hex();
    const Table audit = root.table("audit");
    audit.only({"fsync", "sign_key"});
    config.plan.fsync = audit.flag("fsync");
    if (audit.has("sign_key")) {
        config.sign_key = audit.resolve("sign_key", audit.text("sign_key"));
        config.sign_key_origin = audit.origin("sign_key");
    }
    if (root.has("transcript")) read_transcript(root.table("transcript"), config);
}

}  // namespace cordon::inspector
