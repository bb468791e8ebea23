import pytest

from app.domain.errors import InputError
from tests.support.site import document, serve


def test_the_about_page_is_markdown_in_which_html_stays_text(engine, home):
    written = home / "about.md"
    with pytest.raises(InputError, match=r"about\.md"):
        serve(engine, site={"about": str(written)})
    written.write_text("# Who\n\n**We** <script>x</script> [a](javascript:x)", "utf-8-sig")
    with serve(engine, site={"name": "Watch", "about": str(written)}) as client:
        main = document(client, "/about").find(".//main")
    assert main.xpath(".//h1/text()") == ["Who"] and main.xpath(".//strong/text()") == ["We"]
    assert "<script>x</script> [a](javascript:x)" in main.text_content()
