"""All that a study's shared files would hold, without the cost of running a notebook or saving its figures."""

import json

from matplotlib.text import Text

from fimlreport.display.blocks import Figure, Folded
from fimlreport.display.plain import to_text


def blocks_of(study):
    pending = [block for section in study._SECTIONS for block in getattr(study, section.name)().blocks()]
    while pending:
        block = pending.pop()
        if isinstance(block, Folded):
            pending += block.blocks
        yield block


def shared_text(study):
    """Every sentence, table, download and figure's label, results.json, and the keys that the notebook keeps."""
    keys = study.spec.keys()
    withheld = study.withheld_keys(json.dumps(keys))
    texts = [study.table_files()["results.json"].decode(), json.dumps({k: keys[k] for k in keys if k not in withheld})]
    for block in blocks_of(study):
        texts.append(block.title if isinstance(block, Folded) else to_text(block))
        if hasattr(block, "data"):
            texts.append(block.data.to_csv())
        if isinstance(block, Figure):
            texts += [block.alt, *(sentence for slider in block.sliders for sentence in slider.sentences)]
            texts += [each.get_text() for each in block.canvas.figure.findobj(Text)]
    text = "\n".join(texts)
    assert "could not be finished" not in text
    return text
