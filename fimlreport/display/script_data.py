"""What a report's scripts need to know of a block. It follows the block's HTML, in a hidden element."""

import gzip
import json

import numpy as np
from markupsafe import Markup

from fimlreport.display.blocks import Block, Figure, TableBlock
from fimlreport.display.markup import NOTHING, data_url


def script_data(block: Block) -> Markup:
    """Return every feature of a screen's table, or where a volcano plot's panels lie; for other blocks, nothing."""
    if isinstance(block, TableBlock) and block.every_feature:
        text = json.dumps(block.every_feature, separators=(",", ":"), allow_nan=False, default=np.ndarray.tolist)
        packed = gzip.compress(text.encode(), compresslevel=3, mtime=0)
        return Markup('<div hidden data-features="{}"></div>').format(data_url("application/gzip", packed))
    if isinstance(block, Figure) and block.canvas.clickable:
        panels = [
            {"comparison": place, "box": axes.get_position().bounds, "x": axes.get_xlim(), "y": axes.get_ylim()}
            for place, axes in block.canvas.clickable.items()
        ]
        return Markup('<div hidden data-panels="{}"></div>').format(json.dumps(panels))
    return NOTHING
