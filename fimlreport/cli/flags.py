"""A flag for each key of the study file."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from fimlreport.errors import InputError
from fimlreport.notes import listed
from fimlreport.spec import Spec
from fimlreport.spec.options import Options, Text
from fimlreport.spec.study_file import is_study_file, load_spec, parse_yaml

Command = Callable[..., None]


def flags_of(options: type[Options]) -> Callable[[Command], Command]:
    """Show typer a command's `**keys` as one option for each field."""

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]
        for name, field in options.model_fields.items():
            flag = _flag(name)
            switch = field.annotation is bool
            names = f"{flag}/--no-{flag[2:]}" if switch else flag
            option = typer.Option(names, help=_help(field), show_default=False, metavar="" if switch else "VALUE")
            kind = Annotated[bool | None, option] if switch else Annotated[str | None, option]
            own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind))
        command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in own}
        return command

    return decorate


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _help(field: FieldInfo) -> str:
    """Return a key's description, with the words that it takes and its default."""
    text = str(field.description)
    literals = [part for part in _parts(field.annotation) if get_origin(part) is Literal]
    if words := list(dict.fromkeys(word for literal in literals for word in get_args(literal))):
        text += f" Takes {listed(words, len(words), 'or')}."
    if type(field.default) in (str, int, float) and "default" not in str(field.description):
        text += f"  [default: {field.default}]"
    return text


def _parts(annotation: Any) -> list[Any]:
    """Return a type annotation and all those that are nested in it."""
    return [annotation, *(part for inner in get_args(annotation) for part in _parts(inner))]


def _value(name: str, text: str | bool) -> Any:
    """Parse a flag's text into what the study file would hold for that key."""
    annotation = Spec.model_fields[name].annotation
    flag = _flag(name)
    if isinstance(text, bool) or (Text in get_args(annotation) and type(None) in get_args(annotation)):
        return text
    if text.startswith(("[", "{")):
        return parse_yaml(text, flag)
    if get_origin(annotation) is dict:
        return parse_yaml(f"{{{text}}}", flag)
    is_list = any(get_origin(part) is tuple for part in _parts(annotation))
    return [item for item in text.split(",") if item.strip()] if is_list else text


def study_spec(file: Path, flags: dict[str, Any]) -> tuple[Spec, Path | None]:
    """Return the study that a command names, and its study file if it has one."""
    keys = {name: _value(name, text) for name, text in flags.items() if text is not None}
    if os.path.isdir(file):
        raise InputError(f"{file.resolve()} is a folder. Name a study file or a table in it, as {file / 'study.yaml'}.")
    if is_study_file(file):
        return load_spec(file, keys), file
    if "outcomes" not in keys:
        raise InputError(
            f"Name the outcomes in {file.name} with --outcomes a,b, or write a study file with 'fimlreport init'."
        )
    overrides = keys.get("data")
    source = {"file": file} | (overrides if isinstance(overrides, dict) else {})
    return Spec.parse(keys | {"data": source}).with_paths(Path.resolve), None
