"""JUnit XML: a test case for each rule. It fails exactly when `dq check` does."""

import re
from collections import Counter
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dq.api.result import Result
from dq.core.plural import counted
from dq.report.lines import Line, lines_of

# JUnit has no warnings. As `skipped`, CI shows them and stays green.
TAGS = {"failed": "failure", "error": "error", "warned": "skipped"}
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xml(result: Result, title: str) -> str:
    found = result.evaluation
    return _document(lines_of(result, title), title, found.started, found.completed)


def error_xml(cause: str, title: str) -> str:
    now = datetime.now(UTC)
    return _document([Line("error", "The check can run", cause, 0)], title, now, now)


def _document(lines: list[Line], title: str, started: datetime, completed: datetime) -> str:
    counts = Counter(line.verdict for line in lines)
    totals = {
        "name": title,
        "tests": str(len(lines)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["warned"]),
        "time": f"{(completed - started).total_seconds():.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, timestamp=f"{started:%Y-%m-%dT%H:%M:%S}")
    for line in lines:
        case = SubElement(suite, "testcase", classname=title, name=line.rule, time="0")
        if tag := TAGS.get(line.verdict):
            message = f"warning: {line.message}" if line.verdict == "warned" else line.message
            message = f"{message.removesuffix('.')}: {line.where}" if line.where else message
            outcome = SubElement(case, tag, message=message)
            # Some CI systems show only the text, and others only the attribute.
            rows = counted(line.failed_rows, "failing row") if line.failed_rows else ""
            outcome.text = "\n".join(filter(None, [message, rows]))
    indent(root)
    text = tostring(root, encoding="unicode")
    spelled = NOT_IN_XML.sub(lambda character: ascii(character[0])[1:-1], text)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{spelled}\n'
