import json
import runpy
from pathlib import Path

from rescore.cli import main
from rescore.experiment.demo import EXAMPLE, FILES
from rescore.formats import read_references


def test_the_demo_ends_with_the_table_and_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    output = tmp_path / "demo-output"
    (output / "example").mkdir(parents=True)
    (output / "example/train.txt").write_text("the user's own text\n")
    before = {path: path.stat().st_mtime_ns for path in EXAMPLE.iterdir()}
    assert main(["demo"]) == 0

    printed = capsys.readouterr().out
    report = json.loads((output / "report.json").read_text())
    assert 0.15 <= report["first_pass_wer"] <= 0.25
    assert len(report["systems"]) >= 9
    assert "is significant" in printed and "overlap" not in printed
    for system in report["systems"]:
        assert report["oracle_wer"] <= system["wer"] < report["first_pass_wer"]
        assert system["name"] in printed
    assert Path(printed.split()[-1]).samefile(output / "report.html")
    assert (output / "example/test.ref").read_bytes() == (EXAMPLE / "test.ref").read_bytes()
    assert (output / "example/train.txt").read_text() == "the user's own text\n"
    assert before == {path: path.stat().st_mtime_ns for path in EXAMPLE.iterdir()}


def test_the_example_is_small_held_out_and_what_the_recipe_makes():
    assert sum((EXAMPLE / name).stat().st_size for name in FILES) < 1_000_000
    training = (EXAMPLE / "train.txt").read_text().splitlines()
    spoken = {part: read_references(EXAMPLE / f"{part}.ref") for part in ("dev", "test")}
    sentences = [*training, *spoken["dev"].values(), *spoken["test"].values()]
    assert len(set(sentences)) == len(sentences)
    recipe = runpy.run_path(str(Path(__file__).parents[2] / "recipes/make_example.py"))
    assert recipe["make_text"]() == (training, spoken)
