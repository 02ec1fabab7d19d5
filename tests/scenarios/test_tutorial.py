import os
import re
import subprocess
import sys
from pathlib import Path

from support.project import read_delta

PAGE = Path(__file__).parents[2] / "docs/guide/tutorial.md"


def test_the_tutorial_ends_with_a_repaired_date(tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL))
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    ran = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "50 read = 5 quarantined + 45 held" in ran.stdout and "exit status 1" in ran.stdout
    curated = read_delta(str(tmp_path / "shop/lake/curated/exports"))
    assert (curated.height, curated["amount"].min()) == (200, 10.5)
