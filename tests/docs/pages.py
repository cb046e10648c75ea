"""The manual's pages, as Markdown tokens."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def spans(tokens, *kinds):
    return [child for token in tokens for child in token.children or () if child.type in kinds]


def inline_code(tokens):
    return [span.content for span in spans(tokens, "code_inline")]


def anchors(page):
    """As GitHub names them: lower case, with no punctuation, and hyphens for spaces."""
    tokens = blocks(page)
    titles = [tokens[place + 1] for place, token in enumerate(tokens) if token.type == "heading_open"]
    texts = ["".join(span.content for span in spans([title], "text", "code_inline")) for title in titles]
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in texts}


def links(page):
    return [span.attrs.get("href") or span.attrs["src"] for span in spans(blocks(page), "link_open", "image")]
