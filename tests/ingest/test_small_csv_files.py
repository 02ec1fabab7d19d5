"""Small files that are parsed together give what each gives alone."""

import gzip
import pickle

import pytest
from support.reading import options, read, write

from dq.core.errors import DqError
from dq.core.executor import Executor
from dq.ingest import limits, open_files
from dq.ingest.csv import small_files

ODD = {
    "plain":             "id,name,v\n90,x,1.5\n",
    "no last line end":  "id,name,v\n90,x,1.5",
    "CRLF":              "id,name,v\r\n90,x,1.5\r\n91,y,2",
    "a BOM":             "\ufeffid,name,v\n90,x,1.5\n",
    "only a header":     "id,name,v\n",
    "empty":             "",
    "another order":     "name,id,v\nx,90,1.5\n",
    "semicolons":        "id;name;v\n90;x;1,5\n",
    "a title":           "Orders\n\nid,name,v\n90,x,1.5\n",
    "an underline":      "id,name,v\n--,----,--\n90,x,1.5\n",
    "quotes":            'id,name,v\n90,"x,y",1.5\n91,"",2\n',
    "a line break":      'id,name,v\n90,"x\ny",1.5\n',
    "an open quote":     'id,name,v\n90,"x,1.5\n',
    "short and long":    "id,name,v\n90,x\n91,y,2,3\n92,z,4\n",
    "a blank line":      "id,name,v\n90,x,1\n\n91,y,2\n",
    "a second header":   "id,name,v\n90,x,1\nid,name,v\n91,y,2\n",
    "totals":            "id,name,v\n90,x,1\n91,y,2\nTotal,,3\n",
    "a count of rows":   "id,name,v\n90,x,1\n(1 row),,\n",
    "a misfit":          "id,name,v\n90,x,many\n",
    "not UTF-8":         b"id,name,v\n90,\xe9,1\n",
    "gzip":              gzip.compress(b"id,name,v\n90,x,1.5\n"),
}  # fmt: skip


def delivered(folder, odd):
    files = {f"{n}.csv": f"id,name,v\n{n},a,1.5\n{n + 10},,2.5\n" for n in range(9)}
    return write(folder, files | {"2.csv": odd})


def outcome(files, memory=Executor.buffer_bytes, sent=False, **settings):
    executor = Executor()
    executor.buffer_bytes = memory
    try:
        source = open_files(files, options(**settings), {files[5].url: {1: None}}, executor)
        found = read(pickle.loads(pickle.dumps(source)) if sent else source)
    except DqError as fault:
        return str(fault)
    return found.rows.rows(), found.text.rows(), found.positions, found.misfits, found.rejects


@pytest.mark.parametrize("odd", ODD.values(), ids=list(ODD))
def test_together_as_alone(tmp_path, monkeypatch, odd):
    monkeypatch.setattr(limits, "PROOF_BYTES", 1)
    files = delivered(tmp_path, odd)
    in_memory, spooled = outcome(files), outcome(files, memory=1)
    monkeypatch.setattr(small_files, "FEWEST", 100)
    assert in_memory == spooled == outcome(files)


@pytest.mark.parametrize("settings", [{"skip_footer": 1}, {"skip_under_header": 1}])
def test_each_file_loses_its_own_rows(tmp_path, monkeypatch, settings):
    files = delivered(tmp_path, ODD["plain"])
    together = outcome(files, memory=1, sent=True, **settings)
    monkeypatch.setattr(small_files, "FEWEST", 100)
    assert together == outcome(files, **settings)


def test_like_files_are_parsed_once(tmp_path, monkeypatch):
    files, parsed, real = delivered(tmp_path, ODD["plain"]), [], small_files.regular.scan
    monkeypatch.setattr(small_files.regular, "scan", lambda *a: parsed.append(a) or real(*a))
    assert (len(outcome(files)[0]), len(parsed)) == (16, 1)
