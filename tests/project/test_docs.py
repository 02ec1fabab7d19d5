import re
from pathlib import Path

import pytest

from dq.cli import COMMANDS, parse
from dq.config import Dataset, Project

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_documented_and_has_help(command, capsys):
    assert f"`dq {command}" in text("docs/reference/commands.md")
    with pytest.raises(SystemExit, match="0"):
        parse([command, "--help"])
    assert f"  dq {command}" in capsys.readouterr().out


@pytest.mark.parametrize("model", [Project, Dataset])
def test_every_setting_is_documented(model):
    names = [field.alias or name for name, field in model.model_fields.items()]
    assert [
        name for name in names if f"`{name}`" not in text("docs/reference/configuration.md")
    ] == []


@pytest.mark.parametrize(
    "index, folder", [("README.md", "docs/reference"), ("docs/guide/README.md", "docs/guide")]
)
def test_an_index_lists_every_page(index, folder):
    pages = set((ROOT / folder).glob("*.md")) - {ROOT / index}
    links = [f"({page.relative_to((ROOT / index).parent).as_posix()})" for page in pages]
    assert links and [link for link in links if link not in text(index)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`(?!\])", "", text(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
