"""Entries for dq.yaml, ready to paste from a message."""

import json

import polars as pl

from dq.ingest.types import type_name

YAML_WORDS = {"true", "false", "yes", "no", "on", "off", "null", "y", "n"}


def columns_line(name: str, setting: str) -> str:
    return f"`columns: {{{yaml_text(name)}: {setting}}}`"


def type_line(name: str, dtype: pl.DataType) -> str:
    return columns_line(name, yaml_text(type_name(dtype)))


def yaml_text(text: str) -> str:
    bare = text.isidentifier() and text.lower() not in YAML_WORDS
    return text if bare else json.dumps(text, ensure_ascii=False)
