"""JUnit XML: a test case for each rule. It fails exactly when `dq check` does."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dq.api.result import Result
from dq.report.lines import lines_of
from dq.report.phrases import counted

# JUnit has no warnings. As `skipped`, CI shows them and stays green.
TAGS = {"failed": "failure", "error": "error", "warned": "skipped"}
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xml(result: Result, title: str) -> str:
    lines, found = lines_of(result), result.evaluation
    counts = Counter(line.verdict for line in lines)
    totals = {
        "name": title,
        "tests": str(len(lines)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["warned"]),
        "time": f"{(found.completed - found.started).total_seconds():.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, timestamp=f"{found.started:%Y-%m-%dT%H:%M:%S}")
    for line in lines:
        case = SubElement(suite, "testcase", classname=title, name=line.rule, time="0")
        if tag := TAGS.get(line.verdict):
            message = f"warning: {line.message}" if line.verdict == "warned" else line.message
            outcome = SubElement(case, tag, message=message)
            # Some CI systems show only the text, and others only the attribute.
            rows = counted(line.failed_rows, "failing row") if line.failed_rows else ""
            outcome.text = "\n".join(filter(None, [message, rows]))
    indent(root)
    text = tostring(root, encoding="unicode")
    spelled = NOT_IN_XML.sub(lambda character: ascii(character[0])[1:-1], text)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{spelled}\n'
