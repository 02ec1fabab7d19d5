"""A YAML file as plain data that remembers where each entry stands."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dq.core.errors import ConfigError

Place = tuple[str | int, ...]
VARIABLE = re.compile(r"\$\{(?:(\w+)(?::-([^{}]*))?\})?")
ONLY_FOR_SENDING = ("notify", "sinks")
ONLY_FOR_LANDING = (("stream", "kafka"), ("stream", "registry"), ("registry", "properties"))
UNSET = "\0"  # Surrounds the name of a variable that is not set. No variable's value holds it.
MAX_ENTRIES = 200_000
MAX_DEPTH = 20


class _Merger(yaml.constructor.SafeConstructor):
    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Keeps each key once, or a chain of `<<` could double the entries at every link."""
        super().flatten_mapping(node)
        node.value = list({_name(key): (key, value) for key, value in node.value}.values())


def _name(key: yaml.Node) -> object:
    return key.value if isinstance(key, yaml.ScalarNode) else key


@dataclass
class Document:
    """Scalars stay text for the model to convert: YAML would read `NO` as false."""

    path: str
    verbatim: bool = False  # Another tool's file: `${NAME}` is text, and a null is kept, as None.
    data: Any = None
    marks: dict[Place, yaml.Mark] = field(default_factory=dict)
    # Routes and sinks that name a variable which is not set, each with the message for it.
    unset: dict[Place, str] = field(default_factory=dict)
    # Entries that were copied from `defaults`, and where they are written.
    inherited: dict[Place, Place] = field(default_factory=dict)

    def as_written(self, place: Place) -> Place:
        for end in range(len(place) + 1):
            if origin := self.inherited.get(place[:end]):
                return (*origin, *place[end:])
        return place

    def locate(self, place: Place) -> str:
        """`file:line:column` of an entry, or of the nearest one around it."""
        place = self.as_written(place)
        while place and place not in self.marks:
            place = place[:-1]
        return at(self.path, self.marks.get(place))

    def build(self, node: yaml.Node, place: Place) -> Any:
        self.marks.setdefault(place, node.start_mark)
        if len(place) > MAX_DEPTH or len(self.marks) > MAX_ENTRIES:
            raise self.mistake(node, "too deep or too large; look for an alias that repeats itself")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self.build_mapping(node, place)
        if self.verbatim:
            return None if node.tag.endswith(":null") else node.value
        return VARIABLE.sub(lambda found: self.variable(node, place, *found.groups()), node.value)

    def build_mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.mistake(key, "a key must be plain text; quote values that hold { or [")
            if key.value in seen:
                raise self.mistake(key, f'"{key.value}" is given twice; keep one')
            seen.add(key.value)
        _Merger().flatten_mapping(node)
        entries = {}
        for key, value in node.value:
            self.marks[(*place, key.value)] = key.start_mark
            if self.verbatim or not value.tag.endswith(":null"):
                entries[key.value] = self.build(value, (*place, key.value))
        return entries

    def variable(self, node: yaml.Node, place: Place, name: str | None, default: str | None) -> str:
        if name is None:
            raise self.mistake(node, "write a variable as ${NAME} or ${NAME:-default}")
        if default is not None:
            return os.environ.get(name) or default
        if name in os.environ:
            return os.environ[name]
        mistake = self.mistake(node, f"the environment variable {name} is not set; export it")
        if place[-3:-1] in ONLY_FOR_LANDING and place[-1] not in ("glue", "region"):
            return UNSET + name + UNSET
        if len(place) < 3 or place[0] not in ONLY_FOR_SENDING:
            raise mistake
        self.unset.setdefault(place[:2], str(mistake))
        return "https://unset" if place[-1] in ("url", "webhook") else "unset"  # Never used.

    def mistake(self, node: yaml.Node, cause: str) -> ConfigError:
        return ConfigError(f"{at(self.path, node.start_mark)}: {cause}")


def at(path: str, mark: Any) -> str:
    return f"{path}:{mark.line + 1}:{mark.column + 1}" if mark else path


def read(path: str, verbatim: bool = False) -> Document:
    document = Document(path, verbatim)
    try:
        root = yaml.compose(Path(path).read_bytes(), yaml.SafeLoader)
        document.data = document.build(root, ()) if root else {}
    except FileNotFoundError:
        fix = "pass --config, or start a project with `dq init DIR`"
        raise ConfigError(f"{path}: no such file; {fix}") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # The library's own text quotes the line, which may hold a secret.
        fix = "check the indentation, and quote values that hold {, [, # or a colon"
        place = at(path, error.problem_mark)
        raise ConfigError(f"{place}: not valid YAML: {error.problem}; {fix}") from None
    except (yaml.YAMLError, RecursionError):
        raise ConfigError(f"{path}: not readable as YAML; save it as UTF-8 text") from None
    return document
