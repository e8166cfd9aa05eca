"""What the manual says of the code, and its own links."""
import re

import pytest

from harness import roles
from harness.site import ROOT

GUIDE = (ROOT / "docs/auditing.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("role, lines, file, allowed", roles.rows(), ids=roles.ROLES)
def test_the_auditors_guide_has_each_roles_size_and_system_calls(role, lines, file, allowed):
    stated, names = re.search(rf"^\| {role} \| ([\d,]+) \| `{file}` \| (.*) \|$", GUIDE, re.M).groups()
    assert names.split() == allowed
    assert abs(int(stated.replace(",", "")) - lines) <= max(100, lines / 10)


def test_it_leaves_out_no_filter_and_no_role_of_gatewayd():
    sources = [file for part in ("bridge", "gatewayd", "inspector", "watcher") for file in (ROOT / part).rglob("*.cpp")]
    filters = {str(file.relative_to(ROOT)) for file in sources if "allow(SCMP_SYS(" in file.read_text()}
    listed = {file for _, file in roles.ROLES.values()}.union(*roles.MORE_RULES.values())
    assert filters - {"inspector/runtime/syscalls.cpp"} == listed
    started = re.findall(r'Role\{"(\w+)"', (ROOT / "gatewayd/main.cpp").read_text())
    assert {*started, "guard", *roles.ROLES} - {"serve"} <= set(re.findall(r"^\| \[?([\w-]+)", GUIDE, re.M))


def test_it_has_the_size_of_the_shared_code():
    stated = re.search(r"the ([\d,]+) of `common/`", GUIDE)[1]
    assert int(stated.replace(",", "")) == pytest.approx(roles.lines("common"), rel=0.1)


@pytest.mark.parametrize("name", roles.SHARED)
def test_it_has_the_shared_system_calls(name):
    assert f"*{name.split('_')[0]}* is {' '.join(roles.calls(roles.SHARED[name]))}." in " ".join(GUIDE.split())


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
