"""The examples of the README, and of the pages about installing Cordon and working with a coding agent."""
from harness.manual import example


@example("concepts.md", config="[tools.search]")
def test_a_search_is_denied_once_the_run_has_looked_up_a_customer(site, config):
    site.server("web")
    site.server("crm")
    config.configure(site)
    for tool in site.config["tools"].values():
        tool["name"] = "echo"
    replies = site.replies(("search", {}), ("customer", {}), ("search", {}))
    assert ["sink_ceiling" in str(reply) for reply in replies] == [False, False, True]
    assert len(site.received("web")) == 1
