"""Contracts written as Avro, JSON Schema or Protobuf, each read by its own library."""

import importlib
import json
from pathlib import Path
from typing import Any

from dq.core.errors import ConfigError
from dq.schema.definitions.shapes import Parsed, Unsupported, id_of
from dq.schema.model import Definition

SUFFIXES = (".avsc", ".json", ".proto")
MAX_BYTES = 2**22


def is_definition(argument: str) -> bool:
    return _split(argument)[0].suffix.lower() in SUFFIXES


def read_definition(argument: str) -> Parsed:
    """`orders.proto#Order` picks one message."""
    path, message = _split(argument)
    try:
        if path.suffix.lower() not in SUFFIXES:
            raise Unsupported(f"a definition's name ends in {', '.join(SUFFIXES)}")
        if path.stat().st_size > MAX_BYTES:
            raise Unsupported(f"a definition may be at most {MAX_BYTES >> 20} MiB")
        return parse(_definition_of(path, message))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}:{error.lineno}:{error.colno}: not JSON: {error.msg}") from None
    except RecursionError:
        raise ConfigError(f"{path}: it is nested too deeply, or refers to itself") from None
    except (Unsupported, ValueError) as error:
        raise ConfigError(f"{path}: {error}") from None


def parse(definition: Definition) -> Parsed:
    return _reader(definition.format).parse(definition)


def _definition_of(path: Path, message: str) -> Definition:
    content = path.read_bytes()
    if path.suffix.lower() == ".proto":
        return _reader("protobuf").definition_of(path, content.decode(errors="replace"), message)
    text = content.decode(json.detect_encoding(content))
    document = json.loads(text)
    kind: Any = "avro" if _is_avro(path, document) else "json_schema"
    return Definition(id=id_of(kind, json.dumps(document, sort_keys=True)), format=kind, text=text)


def _split(argument: str) -> tuple[Path, str]:
    file, found, message = argument.rpartition(".proto#")
    return (Path(file + ".proto"), message) if found else (Path(argument), "")


def _is_avro(path: Path, document: Any) -> bool:
    is_record = isinstance(document, dict) and document.get("type") == "record"
    return is_record or path.suffix.lower() == ".avsc"


def _reader(name: str) -> Any:
    try:
        return importlib.import_module(f"{__name__}.{name}")
    except ImportError:
        extra = name.replace("_", "")
        fix = f"pip install 'dq-gate[{extra}]'"
        raise ConfigError(f"to read a definition of this format, run: {fix}") from None
