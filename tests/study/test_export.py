"""Exports repeat a study, and destroy nothing."""

import csv
import linecache
import runpy
import struct
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from tensorboardX.proto.event_pb2 import Event

import tuneviz as tv
from tuneviz import foreground
from tuneviz.market.samples import trends
from tuneviz.study.spec.file import to_data

NASTY = ['"""); import os #', "it's\na \\ line\u2028", "{}", "=1+1", " @SUM(A1)", "-2+3"]

NOTEBOOK = """
import numpy as np
import tuneviz as tv
from tuneviz.market.samples import trends
---
WINDOW = 30
def momentum(bars):
    return np.log(bars["close"]).diff(WINDOW)
---
experiment = tv.Experiment(
    trends(20_000), method=tv.PBT(3), steps=38_400, segment_steps=12_800, features=[momentum]
)
experiment.start("study", workers=1).wait()
"""


def python(*arguments, cwd):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def outcome(study):
    results = study.results().sort_values(["trial", "segment"], ignore_index=True)
    return results.drop(columns=results.filter(regex="second|total_steps").columns)


def exported(source, path, **options):
    source.export(path, **options)
    return runpy.run_path(path)["experiment"]


def test_a_script_repeats_a_notebooks_study_exactly_after_its_kernel_has_gone(tmp_path):
    (home := tmp_path / "home").mkdir()
    kernel = "import IPython; s = IPython.InteractiveShell()\n"
    kernel += f"for cell in {NOTEBOOK!r}.split('---'): s.run_cell(cell).raise_error()"
    assert python("-c", kernel, cwd=home).returncode == 0
    command = "from tuneviz.cli import main; main()"
    assert python("-c", command, "export", "study", "../out/tune.py", cwd=home).returncode == 0
    (tmp_path / "out").rename(tmp_path / "moved")

    done = python("moved/tune.py", "again", "--workers", 2, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    first, second = tv.Study.open(home / "study"), tv.Study.open(tmp_path / "again")
    assert outcome(first)["score"].nunique() > 3
    assert len(first.mutations())
    pd.testing.assert_frame_equal(outcome(first), outcome(second), check_exact=True)

    first.export(tmp_path / "winner.py", winner=True)
    done = python("winner.py", "retrained", "--workers", 1, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    names = list(first.experiment.space.searched)
    leader = outcome(tv.Study.open(tmp_path / "retrained")).query("trial == 0")
    assert leader[names].equals(first.schedule()[names])
    assert any((tmp_path / "retrained/agent").iterdir())


def test_a_script_carries_a_stopped_study_on_and_exits_non_zero_on_failure(walk, drive, tmp_path):
    study = drive(walk().start(tmp_path / "study"), n_segments=5)
    study.export(tmp_path / "tune.py")
    assert python("tune.py", "study", "--workers", 1, cwd=tmp_path).returncode == 0
    assert outcome(study)["score"].equals(outcome(drive(walk().start(tmp_path / "whole")))["score"])

    walk(settings={"pace": 1, "limit": 0}).export(tmp_path / "tune.py")
    done = python("tune.py", "broken", "--workers", 1, cwd=tmp_path)
    assert done.returncode == 1
    assert "too fast" in done.stderr


@pytest.mark.parametrize("can_be_exported", [True, False])
def test_a_script_whose_code_was_edited_refuses_its_old_folder(
    walk, drive, tmp_path, can_be_exported
):
    def experiment(text):
        script.write_text(text)
        linecache.checkcache(str(script))
        return runpy.run_path(str(script), run_name=__name__)["experiment"]

    text = (script := walk().export(tmp_path / "tune.py")).read_text()
    if not can_be_exported:
        text = text.replace("class Walker", "RNG = np.random.default_rng()\nclass Walker")
        text = text.replace("return self.position", "return RNG and self.position")
    study = drive(experiment(text).start(tmp_path / "study"))
    reworded = text.replace("Its score", "The score").replace(
        "def train", "# A step.\n    def train"
    )
    assert foreground.run(experiment(reworded), study.folder).status == "finished"
    with pytest.raises(tv.TunevizError, match="differs from this experiment in its code"):
        foreground.run(experiment(text.replace("rng.normal()", "0")), study.folder)


def test_only_the_latest_exports_are_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_path", lambda *_, **__: tmp_path / "state")
    monkeypatch.setattr("tuneviz.export.files.N_REMEMBERED", 3)
    for seed in range(6):
        tv.Experiment(seed=seed).export(tmp_path / f"{seed % 3}.yaml")
    (file,) = (tmp_path / "state").iterdir()
    assert len(file.read_text().split()) == 3


def test_users_strings_are_data_in_scripts_and_notebooks(walk, tmp_path, launches, monkeypatch):
    experiment = walk(settings={"pace": 1.0, NASTY[0]: tv.Choice(NASTY), NASTY[1]: None})
    assert exported(experiment, tmp_path / "tune.py").settings == experiment.settings

    monkeypatch.chdir(tmp_path)
    experiment.export("it's.ipynb")
    nbformat.validate(notebook := nbformat.read("it's.ipynb", as_version=4))
    names = {"__name__": "__main__"}
    for cell in notebook.cells[1:]:
        exec(cell.source, names)
    assert tv.Study.open("studies/it's").experiment.settings == experiment.settings


def test_a_file_is_named_until_it_changes_and_then_the_bars_go_along(
    tmp_path, launches, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    bars = trends(9000).assign(price=1.5, symbol=2.0, date=3.0)
    trends(9000).to_csv("prices.csv")
    study = tv.Experiment("prices.csv", data_options={"resample": "2min"}).start("study")
    monkeypatch.chdir(tmp_path.parent)
    assert exported(study, tmp_path / "a.py").data == str(tmp_path / "prices.csv")
    assert not list(tmp_path.glob("*.parquet"))

    trends(9000, seed=1).to_csv(tmp_path / "prices.csv")
    assert exported(study, tmp_path / "a.py").load_bars().equals(study.bars())
    study.export(tmp_path / "a.yaml")
    assert tv.Experiment.load(tmp_path / "a.yaml").load_bars().equals(study.bars())

    odd = tv.Experiment(bars, features=["price"])
    assert exported(odd, tmp_path / "b.py").load_bars().equals(odd.load_bars())
    again = tv.Experiment.load(odd.export(tmp_path / "b.yaml"))
    assert again.load_bars().equals(odd.load_bars())
    assert again.settings["env.commission"] == 1e-4  # the sample's own


def test_yaml_gives_the_same_experiment_or_refuses_its_code(tmp_path, launches):
    experiment = tv.Experiment("sample:stock", method=tv.TPE(trials=7), features=["volume"])
    experiment.start(tmp_path / "plain").export(tmp_path / "tune.yaml")
    started = experiment.at_usual_costs(experiment.load_bars())
    assert to_data(tv.Experiment.load(tmp_path / "tune.yaml")) == to_data(started)

    study = tv.Experiment(constraints=[lambda settings: True]).start(tmp_path / "coded")
    with pytest.raises(tv.TunevizError, match="constraints"):
        study.export(tmp_path / "tune.yaml")
    assert len(exported(study, tmp_path / "tune.py").constraints) == 1


def test_a_script_pins_the_workers_of_tpe_and_owns_up_to_steering(walk, drive, tmp_path):
    study = drive(walk(method=tv.TPE(trials=4)).start(tmp_path / "study"), n_segments=2)
    study.clone(0)
    text = drive(study).export(tmp_path / "tune.py").read_text()
    assert "run_script(experiment, workers=1)" in text
    assert "steered by hand" in text


def test_code_that_cannot_be_exported_still_starts(walk, tmp_path, launches):
    study = walk(constraints=[eval("lambda settings: True")]).start(tmp_path / "study")
    with pytest.raises(tv.TunevizError, match="A constraint has no source"):
        study.export(tmp_path / "tune.py")


@pytest.mark.parametrize("suffix", [".py", ".ipynb", ".csv", ".parquet", ".tensorboard"])
def test_only_an_unedited_export_is_replaced(walk, drive, tmp_path, suffix):
    first, second = (drive(walk(seed=n).start(tmp_path / f"s{n}")) for n in range(2))
    path = first.export(tmp_path / f"out/export{suffix}")
    file = next(path.glob("*/*")) if path.is_dir() else path
    before = file.read_bytes()
    second.export(path)
    assert file.read_bytes() != before

    file.write_bytes(edited := file.read_bytes() + b"\n")
    with pytest.raises(tv.TunevizError, match="exists"):
        first.export(path)
    assert file.read_bytes() == edited
    assert list(path.parent.iterdir()) == [path]


def test_bad_requests_are_explained(walk, tmp_path, launches):
    study = walk().start(tmp_path / "study")
    for name, options, reason in [
        ("tune", {}, "must end in"),
        ("a.csv", {"winner": True}, r"\.py"),
        ("a.py", {"table": "mutations"}, r"\.csv"),
        ("a.py", {"winner": True}, "no score"),
        ("study/study.db/a.py", {}, "Cannot write"),
    ]:
        with pytest.raises(tv.TunevizError, match=reason):
            study.export(tmp_path / name, **options)
    assert pd.read_csv(study.export(tmp_path / "empty.csv")).empty


def test_tables_keep_numbers_exact_and_texts_inert(walk, drive, tmp_path):
    settings = {"pace": tv.Uniform(-2, -1), "=name": tv.Choice([*NASTY[3:], -5, (1, 2)])}
    study = drive(walk(settings=settings, method=tv.PBT(8, exploration="resample")).start(tmp_path))
    for table in "results", "mutations":
        with study.export(tmp_path / "t.csv", table=table).open(newline="") as file:
            rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
        texts = [cell for row in rows for cell in row if isinstance(cell, str)]
        assert "'=1+1" in texts
        assert not any(text.lstrip().startswith(tuple("=+-@")) for text in texts)
        assert (
            len(pd.read_parquet(study.export(tmp_path / "t.parquet", table=table))) == len(rows) - 1
        )

    scores = study.results()["score"].tolist()
    assert pd.read_parquet(study.export(tmp_path / "t.parquet"))["score"].tolist() == scores
    from_csv = pd.read_csv(study.export(tmp_path / "t.csv"), float_precision="round_trip")
    assert from_csv["score"].tolist() == scores


def test_tensorboard_gets_a_run_for_each_trial(walk, drive, tmp_path):
    study = drive(walk().start(tmp_path / "study"))
    logs = study.export(tmp_path / "logs.tensorboard")
    for trial, rows in study.results().groupby("trial"):
        data, points = next(logs.glob(f"trial-{trial}/*tfevents*")).read_bytes(), []
        while data:
            (size,) = struct.unpack("<Q", data[:8])
            event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
            points += [
                (event.step, v.simple_value) for v in event.summary.value if v.tag == "score"
            ]
        assert [step for step, _ in points] == rows["steps"].tolist()
        assert [score for _, score in points] == pytest.approx(rows["score"].tolist())
