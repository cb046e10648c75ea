"""Checks that a command and its flags exist, for commands that the tests cannot run."""

import re
import shlex
import tomllib

import typer.main
from jupyterlab.labapp import LabApp

from fimlreport.cli.commands import app
from tests.docs.pages import ROOT


def _flags(words):
    return [word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)]


def _fimlreport(words):
    command = typer.main.get_command(app)
    if words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"fimlreport has no command {words[0]}"
        command = command.commands[words[0]]
    known = {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
    if command.name == "lab":
        known |= {f"--{name}" for name in (*LabApp.aliases, *LabApp.flags)}
    assert set(_flags(words)) <= known, f"{command.name} lacks {set(_flags(words)) - known}"


def _make(words):
    assert set(words) <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)), words


def _pip(words):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert words[0] == "install"
    for asked in re.findall(r"\[(.*?)]", " ".join(words)):
        assert set(asked.split(",")) <= set(extras), f"there is no extra {asked}"


def _python(words):
    if words[:1] == ["-m"] and words[1].startswith(("benchmarks.", "fimlreport.")):
        source = (ROOT / f"{words[1].replace('.', '/')}.py").read_text(encoding="utf-8")
        for flag in _flags(words[2:]):
            assert f'"{flag}"' in source, f"{words[1]} lacks {flag}"


CHECKS = {"fimlreport": _fimlreport, "make": _make, "pip": _pip, "python": _python}

# Each pattern is for one whole command, so that nothing else can hide on its line.
NOT_RUN = {
    r"pip install .*": "installing has its own check in CI",
    r"make .*": "it builds an environment, and CI runs the tests through it",
    r"fimlreport lab\b.*": "it serves until stopped; tests/explorer/test_jupyter.py drives it",
    r"python -m benchmarks\..*": "timings and long simulations are no tests",
    r"fimlreport .* --scheduler .*": "it needs a cluster; tests.screening starts a local one",
}


def can_run(line):
    command = " ".join(shlex.split(line, comments=True))
    return bool(re.search(r"[;&|]", command)) or not any(re.fullmatch(pattern, command) for pattern in NOT_RUN)


def check_exists(line):
    program, *words = shlex.split(line, comments=True)
    CHECKS[program](words)
