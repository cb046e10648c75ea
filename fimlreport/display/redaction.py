"""The last look at a block before it is shared, for what no section should have put in it."""

from dataclasses import replace
from itertools import compress

from fimlreport.disclosure.boundary import Source, describes_small_level, identifiers, scrubbed
from fimlreport.display.blocks import MOST_ROWS, Block, Figure, Folded, Paragraph, TableBlock

WHY = "it would single out participants"


def redacted(source: Source, block: Block) -> Block:
    """Return the block without any id, or any row that describes a small level. A figure of either is left out."""
    if (ids := identifiers(source)) is None:
        return block
    if isinstance(block, Folded):
        return Folded(scrubbed(source, block.title), [redacted(source, each) for each in block.blocks])
    if isinstance(block, Figure) and (ids.found_in(block) or describes_small_level(source, block.data).any()):
        return scrubbed(source, Paragraph(f"The figure is left out, as {WHY}.", f"{block.title}."))
    if isinstance(block, TableBlock) and (small := describes_small_level(source, block.data)).any():
        if len(block.rows) != min(len(block.data), MOST_ROWS):  # its lines are not those of its data
            return scrubbed(source, Paragraph(f"The table is left out, as {WHY}.", block.caption))
        caption = f"{block.caption} Rows for single {source.panel.spec.unit}s and small groups are left out."
        block = replace(block, caption=caption, rows=list(compress(block.rows, ~small)), data=block.data[~small])
    return scrubbed(source, block)
