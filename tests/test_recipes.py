import subprocess
import sys
from pathlib import Path

import pytest

from rescore.experiment.demo import EXAMPLE

RECIPES = Path(__file__).parents[1] / "recipes"
PARTS = {
    "treebank": (["ptb.train.txt", "ptb.test.txt"], 18),
    "adaptation": (["general.txt", "train.txt", "dev.txt", "test.txt"], 6),
}


@pytest.mark.parametrize("recipe", PARTS)
def test_a_recipe_prints_its_table_and_skips_finished_stages(tmp_path, recipe):
    (names, rows), lines = PARTS[recipe], (EXAMPLE / "train.txt").read_text().splitlines()
    command = [sys.executable, RECIPES / f"{recipe}.py", tmp_path, "-o", tmp_path / "exp"]
    assert "is missing" in subprocess.run(command, capture_output=True, text=True).stderr
    for i, name in enumerate(names):
        (tmp_path / name).write_text("\n".join(lines[300 * i : 300 * (i + 1)]))

    def run():
        table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return table, {path: path.stat().st_mtime_ns for path in (tmp_path / "exp").iterdir()}

    first = run()
    assert len(first[0].splitlines()) == 2 + rows
    assert run() == first
    (tmp_path / names[-1]).write_text("\n".join(lines[-100:]))
    assert run()[0] != first[0]
