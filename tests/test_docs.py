import re
from pathlib import Path

import pytest

from app import settings
from app.cli.main import COMMANDS

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TABLES = (settings.ModelConfig, settings.SiteConfig, settings.ReviewConfig, settings.AlertsConfig)


def read(page):
    return page.read_text(encoding="utf-8")


def test_every_setting_and_command_is_documented():
    text = read(ROOT / "docs/configuration.md")
    assert [key for table in TABLES for key in table.model_fields if f"`{key}`" not in text] == []
    manual = "".join(map(read, PAGES))
    assert [name for name in COMMANDS if f"observatory {name}" not in manual] == []


def test_the_example_configuration_is_valid():
    example = re.search(r"```toml\n(.*?)```", read(ROOT / "docs/configuration.md"), re.S)[1]
    assert settings.parse_config(example, Path("example")).models[0].id == "acme-chat"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", read(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page == PAGES[0] or f"(docs/{page.name})" in read(PAGES[0])
