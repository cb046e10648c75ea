"""The report's own stylesheet, confined to the explorer, and then the explorer's."""

from functools import cache
from pathlib import Path

from markupsafe import Markup

from fimlreport.report.catalog import page_text


@cache
def stylesheet() -> Markup:
    """Nested in a rule, the page's selectors reach only what is inside it; those for `body` then match nothing."""
    page = page_text("*.css")
    own = Path(__file__).with_name("explorer.css").read_text(encoding="utf-8")
    return Markup(f"<style>.fiml-page {{{page.replace(':root', '&')}}}\n{own}</style>")
