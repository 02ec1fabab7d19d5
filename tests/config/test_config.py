from datetime import timedelta

import pytest

from dq import config
from dq.core.errors import ConfigError

BASE = "datasets:\n  d:\n    raw: r/{date}/*\n    rules: r.dqdl\n"
MISTAKES = {
    BASE + "    keys: [id]": 'dq.yaml:5:5: unknown key "keys"; did you mean "key"?',
    BASE + "    gate: {min_scor: 1}": 'dq.yaml:5:12: unknown key "min_scor"; did you mean "min_score"?',
    BASE + "    csv: {delimeter: x}": 'did you mean "delimiter"?',
    BASE + "    columns: {a: {typ: long}}": 'did you mean "type"?',
    BASE + "notify:\n  - webhok: x": 'dq.yaml:6:5: unknown key "webhok"; did you mean "webhook"?',
    BASE + "    gate: {min_score: 95}": "dq.yaml:5:12: datasets.d.gate.min_score: Input should be less",
    BASE + "    columns: {a: lung}": "dq.yaml:5:15",
    BASE + "    timezone: Seoul": "IANA",
    BASE + "    order_by: t": "add key",
    BASE + "    ready: {quiet: 10}": "a duration such as",
    BASE + "    ready: {marker: '{day}.ok'}": "only {date}",
    BASE + "    rules: again": 'dq.yaml:5:5: "rules" is given twice',
    BASE + "lake: ${DQ_UNSET}": "dq.yaml:5:7: the environment variable DQ_UNSET is not set",
    BASE + "lake: ftp://b": "ftp:// is not supported",
    BASE + "\tkey: x": "dq.yaml:5:1: not valid YAML",
    BASE.replace("{date}", "{today}"): "it must hold {date}",
    BASE.replace("  d:", "  ../d:"): "a name becomes a folder",
    "datasets: {d: {rules: r}}": "datasets.d.raw: this setting is required",
    "- a": "expected `name: value` entries",
    "a: &a [*a]": "too deep",
}  # fmt: skip


def load(folder, text):
    (folder / "dq.yaml").write_text(text, encoding="utf-8")
    return config.load(folder / "dq.yaml")


@pytest.mark.parametrize("text, message", MISTAKES.items(), ids=MISTAKES.values())
def test_a_mistake_is_located(tmp_path, text, message):
    with pytest.raises(ConfigError) as raised:
        load(tmp_path, text)
    assert message in str(raised.value)


def test_words_that_yaml_would_convert_stay_text(tmp_path):
    text = BASE + "    csv: {null_values: [NULL, NO, 007]}\n    key: on\n    ready: {quiet: 1.5h}"
    dataset = load(tmp_path, "\ufeff" + text.replace("\n", "\r\n")).dataset("d")
    assert (dataset.csv.null_values, dataset.key) == (("NULL", "NO", "007"), ["on"])
    assert dataset.ready.quiet == timedelta(minutes=90)


def test_anchors_merge_and_paths_follow_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("AREA", "prod")
    text = BASE.replace("  d:", "  d: &d") + "  e: {<<: *d, key: [id]}\nlake: ${AREA}/lake"
    dataset = load(tmp_path, text).dataset("e")
    assert (dataset.rules, dataset.curated_url) == (["r.dqdl"], f"{tmp_path}/prod/lake/curated/e")


@pytest.mark.parametrize("line", ["  - webhook: ftp://h/s3cret", "  - url: [s3cret", "  - s3cret"])
def test_a_mistake_never_quotes_a_secret(tmp_path, line):
    with pytest.raises(ConfigError) as raised:
        load(tmp_path, f"{BASE}notify:\n{line}")
    assert "s3cret" not in str(raised.value)
