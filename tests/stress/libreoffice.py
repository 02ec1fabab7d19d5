"""An export through real LibreOffice, in a German and an American locale.

    python tests/stress/libreoffice.py

Opening and saving it must change nothing, and what is typed must arrive as it was meant.
It needs Debian's libreoffice-calc and python3-uno.
"""

import io
import json
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.awkward_rows import TEXTS, quarantine
from support.command import Project

MEANT = {
    "amount": Decimal("1234.567"),
    "day": date(2026, 3, 4),
    "at": datetime(2026, 3, 4, 17, 30, tzinfo=UTC),
    "zip": "00007",
    "ok": False,
    "n": 2550,
    "serial": 2**62 + 3,
}
TYPED = {
    "de-DE": [
        "1.234,567",
        "4.3.26",
        "04.03.2026 17:30",
        "00007",
        "FALSCH",
        "2.550",
        str(2**62 + 3),
    ],
    "en-US": ["1,234.567", "3/4/26", "3/4/2026 5:30 PM", "00007", "FALSE", "2,550", str(2**62 + 3)],
}
SHORT = {"de-DE": "2,551", "en-US": "2.551"}  # As text, each could also be thousands.
SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N"><prop oor:name="ooSetupSystemLocale">
<value>{locale}</value></prop></item>
<item oor:path="/org.openoffice.Office.Common/Misc"><prop oor:name="CrashReport">
<value>false</value></prop></item>
</oor:items>"""
# For the system's Python, which has LibreOffice's bindings. EnterString is the keyboard's way in.
CLERK = """
import json, sys, time, uno
from com.sun.star.beans import PropertyValue

def given(**values):
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())

pipe, jobs = sys.argv[1], json.load(sys.stdin)
here = uno.getComponentContext()
resolver = here.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
for _ in range(600):
    try:
        office = resolver.resolve(f"uno:pipe,name={pipe};urp;StarOffice.ComponentContext")
        break
    except Exception:
        time.sleep(0.2)
desktop = office.ServiceManager.createInstance("com.sun.star.frame.Desktop")
keys = office.ServiceManager.createInstance("com.sun.star.frame.DispatchHelper")
for source, target, entries in jobs:
    book = desktop.loadComponentFromURL(source, "_blank", 0, ())
    sheet, view = book.Sheets.getByIndex(0), book.CurrentController
    names = [sheet.getCellByPosition(n, 0).String for n in range(30)]
    for row, name, text in entries:
        view.select(sheet.getCellByPosition(names.index(name), row))
        keys.executeDispatch(view.Frame, ".uno:EnterString", "", 0, given(StringName=text))
    book.storeToURL(target, given(FilterName="Calc MS Excel 2007 XML"))
    book.close(True)
desktop.terminate()
"""


def in_libreoffice(folder, locale, jobs):
    (user := folder / "profile/user").mkdir(parents=True)
    (user / "registrymodifications.xcu").write_text(SETTINGS.format(locale=locale))
    options = [f"-env:UserInstallation={user.parent.as_uri()}", "--headless", "--norestore"]
    with subprocess.Popen(
        ["soffice", *options, f"--accept=pipe,name={folder.name};urp;"]
    ) as office:
        try:
            command = ["/usr/bin/python3", "-I", "-c", CLERK, folder.name]
            subprocess.run(command, input=json.dumps(jobs), text=True, check=True, timeout=300)
            office.wait(60)
        finally:
            office.terminate()


def check(folder, locale):
    export = quarantine(p := Project(folder)).as_uri()
    entries = [(1, name, text) for name, text in zip(MEANT, TYPED[locale], strict=True)]
    entries += [(row, "amount", SHORT[locale]) for row in range(2, len(TEXTS) + 1)]
    entries += [(1, "", "asked Sales")]  # A note, under no heading.
    saved, edited = folder / "saved.xlsx", folder / "edited.xlsx"
    in_libreoffice(
        folder, locale, [(export, saved.as_uri(), []), (export, edited.as_uri(), entries)]
    )

    done = p.dq("repair", "d", saved)
    assert done.says(f"0 corrected, 0 discarded, {len(TEXTS)} unchanged"), done.text
    done = p.dq("repair", "d", edited)
    assert done.code == 0 and not p.open_rows(), done.text
    _, first, *others = p.rows("id", *MEANT)
    assert dict(zip(MEANT, first[1:], strict=True)) == MEANT, first
    assert {row[1] for row in others} == {Decimal("2.551")}
    assert p.rows("id", "note")[1:] == list(enumerate(TEXTS))


if __name__ == "__main__":
    for locale in TYPED:
        with (
            tempfile.TemporaryDirectory(prefix="dq-office-") as folder,
            redirect_stdout(io.StringIO()),
        ):
            check(Path(folder), locale)
        print(
            f"{locale}: {len(TEXTS)} awkward texts came back whole, and each edit as it was meant"
        )
