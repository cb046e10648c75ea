"""Follow a page's examples in order, as its reader would.

- They start in an empty folder. After `fimlreport demo [NAME]` in the page's text they run in a folder with that
  demo's tables and study.yaml.
- `python` blocks share their names. Each statement's value is shown, as at a prompt.
- Each line of an `sh` block is one command, unless `commands.NOT_RUN` lists it.
- A `yaml` block with `data` replaces study.yaml, and any other sets its keys there. The study is then run.
- A `text` block straight after an example is output that the example must print.
- Any other kind of block fails, unless `NOT_EXAMPLES` lists it.
"""

import ast
import contextlib
import io
import os
import re
import subprocess
import sysconfig
from pathlib import Path

from fimlreport import Study
from fimlreport.report.demo import write_example
from fimlreport.simulation.examples import EXAMPLES
from fimlreport.spec.study_file import parse_yaml
from tests.docs.commands import can_run, check_exists
from tests.docs.pages import blocks, inline_code

NOT_EXAMPLES = {"text": "a formula", "r": "another program's call", "sas": "another program's call"}
# The keys that the tables and the summary do not use, and the section that does.
SECTIONS = {"scenarios": "scenarios", "simulation": "own_patterns", "measure_next": "measure_next"}


def run_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(ast.Interactive(ast.parse(code).body), "<example>", "single"), names)
    return printed.getvalue()


def run_shell(code, names):
    printed, path = "", os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    for line in filter(str.strip, code.replace("\\\n", "").splitlines()):
        if not can_run(line):
            check_exists(line)
            continue
        # The folder is printed last, so that a `cd` lasts.
        call = ["bash", "-o", "pipefail", "-c", f"{{ {line}\n}} && echo && pwd"]
        done = subprocess.run(call, capture_output=True, text=True, env=os.environ | {"PATH": path}, timeout=300)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        output, _, folder = done.stdout.rstrip("\n").rpartition("\n")
        os.chdir(folder)
        printed += output
    return printed


def run_yaml(code, names):
    keys = parse_yaml(code, "the example")
    if "data" in keys:
        Path("study.yaml").write_text(code, encoding="utf-8")
    else:
        Study.load("study.yaml", **keys).save("study.yaml")
    study = Study.load("study.yaml")
    assert study.table_files()
    return "\n".join(
        repr(getattr(study, name)()) for name in ["summary", *(SECTIONS[k] for k in keys if k in SECTIONS)]
    )


RUNNERS = {"python": run_python, "sh": run_shell, "yaml": run_yaml}


def _demo_named(token):
    found = (re.fullmatch(r"fimlreport demo(?: ([a-z]+))?(?: -o \S+)?", code) for code in inline_code([token]))
    return next((match[1] or "layers" for match in found if match), None)


def _enter(folder, demo):
    if demo and not folder.exists():
        write_example(EXAMPLES[demo](), folder)
    folder.mkdir(exist_ok=True)
    os.chdir(folder)


def follow(page, folder, compare_output=True):
    names, demo, entered, printed = {}, None, None, None
    with contextlib.chdir(folder):
        for token in blocks(page):
            demo, before, printed = _demo_named(token) or demo, printed, None
            if token.type not in ("fence", "code_block"):
                continue
            try:
                if token.info in RUNNERS:
                    if entered != (wanted := folder / (demo or "empty")):
                        _enter(entered := wanted, demo)
                    printed = RUNNERS[token.info](token.content, names)
                    assert "could not be finished" not in printed
                elif token.info == "text" and before is not None and compare_output:
                    assert " ".join(token.content.split()) in " ".join(before.split()), f"it printed:\n{before}"
                else:
                    assert token.info in NOT_EXAMPLES, (
                        f"nothing runs this block; fence it as one of {[*RUNNERS, 'text']}"
                    )
            except Exception as error:
                error.add_note(f"In the block at {page.name}, line {token.map[0] + 1}:\n{token.content}")
                raise
