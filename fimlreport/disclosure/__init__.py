"""The boundary that everything shared passes: report.html, report.ipynb and results.json.

Sections and results.json are never given a study's own analysis, but the one that `study.shown` or `screen.shown`
returns. Its panel has no identifier's levels, and its tables have no estimate that would reveal one or two
participants. So a section needs no rule of its own. What it makes is then searched for ids, by `Identifiers.scrubbed`.
"""
