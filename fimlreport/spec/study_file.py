"""Study files in and out."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from fimlreport.errors import InputError
from fimlreport.spec import Spec, overridden
from fimlreport.spec.keys import DEFAULT, file_entries
from fimlreport.spec.text import decode

MAX_BYTES = 5_000_000
MAX_DEPTH = 20
SUFFIXES = (".yaml", ".yml")


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, and refuses a repeated key, which YAML would let the last one win."""

    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        if self.depth > MAX_DEPTH:
            problem = f"values are nested over {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        """Refuse a backslash in double quotes that would turn a Windows path into something else."""
        mark = self.get_mark()
        try:
            token: yaml.ScalarToken = super().scan_flow_scalar(style)
            if not re.search("[\0\ud800-\udfff]", token.value):
                return token
        except (ValueError, OverflowError, yaml.scanner.ScannerError) as error:
            if isinstance(error, yaml.MarkedYAMLError) and "escape" not in str(error.problem):
                raise
        problem = "a backslash cannot stand for itself in double quotes; use single ones, or / in a path"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)

    def fetch_alias(self) -> None:
        problem = "put quotes round a value that starts with *"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is repeated", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, place: str) -> Any:
    """Parse YAML with every value as text. `place` names its source in a refusal."""
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = "Indent with spaces, and put quotes round a name that holds : , [ ] { } # or `."
        raise InputError(f"{place}{line}: {error.problem}. {advice}") from None
    except yaml.YAMLError:
        raise InputError(f"{place} is not a YAML text file.") from None


def is_study_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def load_spec(path: Path, overrides: Mapping[str, Any] | None = None) -> Spec:
    """Read a study file. Its paths are relative to it; those in `overrides`, to the working folder."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a study file.")
        text, _ = decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    keys = parse_yaml(text.replace("\xa0", " "), path.name)  # text from a web page has no-break spaces
    if not isinstance(keys, dict):
        raise InputError(f"{path.name} must hold keys such as 'data: table.csv' and 'outcomes: [rna, protein]'.")
    keys = {key: value for key, value in keys.items() if value not in DEFAULT}
    for holder, name in file_entries(keys):
        if isinstance(holder.get(name), dict):
            holder = holder[name]
            name = "file"
        if isinstance(holder.get(name), str):
            holder[name] = path.parent / os.path.expanduser(holder[name].replace("\\", "/"))
    return Spec.parse(overridden(keys, overrides or {}), path.name).with_paths(Path.resolve)


def relative_to(spec: Spec, folder: Path) -> Spec:
    """Return the study with its paths as a file in `folder` would spell them."""
    return spec.with_paths(lambda path: Path(os.path.relpath(path.resolve(), folder.resolve())))


def study_text(spec: Spec, folder: Path) -> str:
    """Return the text of the study file that `folder` would hold."""
    return to_yaml(relative_to(spec, folder).keys())


def to_yaml(keys: Mapping[str, Any]) -> str:
    """Write each key on its own line, with short lists and mappings kept inline."""
    lines = []
    for key, value in keys.items():
        inline = None if isinstance(value, list | dict) else False
        lines.append(
            yaml.safe_dump({key: value}, default_flow_style=inline, allow_unicode=True, sort_keys=False, width=110)
        )
    return "".join(lines)
