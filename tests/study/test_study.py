import os
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

import tuneviz as tv
from tuneviz.market.samples import trends
from tuneviz.search.events import Change, Segment, SegmentId
from tuneviz.study.process import launch
from tuneviz.study.process.run_record import Run, driver_lock, write_run
from tuneviz.study.storage.checkpoints import pack, unpack
from tuneviz.study.storage.event_json import from_json, to_json
from tuneviz.study.storage.store import Store

pytestmark = pytest.mark.usefixtures("launches")


def test_a_study_without_results_has_empty_tables_with_their_columns(walk, tmp_path):
    study = walk().start(tmp_path)
    assert list(study.results())[:5] == ["trial", "segment", "steps", "score", "pace"]
    assert {"trial", "parent", "segment", "setting", "old", "new"} <= set(study.mutations())
    assert study.results().empty
    assert study.progress().steps_planned > 0
    with pytest.raises(tv.TunevizError, match="has no score"):
        study.winner()


def test_results_agree_with_the_events_and_the_progress(walk, drive, tmp_path):
    study = drive(walk().start(tmp_path))
    results, segments, outcomes = study.results(), study.segments(), study.segment_results()
    assert len(results) == len(segments) == len(outcomes) == study.progress().segments_done
    for row in results.itertuples():
        assert row.pace == segments[row.trial, row.segment].point["pace"]
        assert row.score == row.position == outcomes[row.trial, row.segment].score
    assert results.total_steps.iloc[-1] == study.progress().steps_done
    assert study.state(study.winner())["position"] == results.score.max()
    assert (study.status, study.pid) == ("finished", None)


def test_a_cursor_gives_only_newer_rows(walk, drive, tmp_path):
    study = drive(walk(steps=12).start(tmp_path), 30)
    results, mutations = study.results(), study.mutations()
    drive(study)
    joined = pd.concat([results, study.results(after=results.index[-1])])
    pd.testing.assert_frame_equal(joined, study.results())
    joined = pd.concat([mutations, study.mutations(after=mutations.index[-1])])
    pd.testing.assert_frame_equal(joined, study.mutations())


def test_each_mutation_names_the_value_that_the_segment_used(walk, drive, tmp_path):
    study = drive(walk().start(tmp_path))
    used = study.results().set_index(["trial", "segment"])
    assert len(study.mutations())
    for row in study.mutations().itertuples():
        assert used.pace[row.trial, row.segment] == row.new
        assert used.parent_trial[row.trial, row.segment] == row.parent


def test_settings_of_any_name_and_type_come_back_as_they_were(walk, drive, tmp_path):
    settings = {"pace": 1, "score": tv.Choice([(1, 2), (3,)]), "position": tv.Choice(["a", 1])}
    results = drive(walk(settings=settings, method=tv.Grid(), steps=1).start(tmp_path)).results()
    assert set(results["setting.score"]) == {(1, 2), (3,)}
    assert set(results["position"]) == {"a", 1}
    assert results["metric.position"].equals(results["score"])


def test_an_event_comes_back_from_json_as_it_was():
    segment = Segment(
        id=SegmentId(1, 2),
        point={"layers": (8, 8), "rate": 1.0},
        steps=3,
        seed=2**63,
        parent=SegmentId(0, 1),
        changes=(Change("layers", (4,), (8, 8), "resample", (2,)),),
        opponents=(SegmentId(2, 1), SegmentId(3, 1)),
    )
    assert repr(from_json(*to_json(segment))) == repr(segment)


def test_a_state_keeps_any_array_name_and_never_holds_a_pickle():
    state = {"file": np.arange(3), "allow_pickle": np.ones((2, 0))}
    np.testing.assert_equal(unpack(pack(state)), state)
    with pytest.raises(ValueError, match="allow_pickle"):
        pack({"objects": np.array([print])})


def test_the_schedule_leads_to_the_winner_and_a_replay_follows_it(walk, drive, tmp_path):
    study = drive(walk().start(tmp_path))
    schedule = study.schedule()
    assert tuple(schedule[["trial", "segment"]].iloc[-1]) == study.winner()
    replay = drive(study.replay(seeds=3))
    runs = replay.results().groupby("trial")
    assert [list(run.pace) for _, run in runs] == 3 * [list(schedule.pace)]
    assert runs.score.last().nunique() == 3
    assert study.replay(seeds=3).folder == replay.folder
    assert replay.folder.is_relative_to(study.folder)


def test_a_grid_comes_out_as_one_summary(walk, drive, tmp_path):
    experiment = walk(settings={"pace": tv.Choice([0, 5, 10])}, method=tv.Grid(repeats=10), steps=2)
    summary = drive(experiment.start(tmp_path)).summary()
    assert list(summary.runs) == [10, 10, 10]
    assert list(summary.iqm) == pytest.approx([0, 10, 20], abs=1.5)


def test_starting_the_same_experiment_again_carries_its_study_on(walk, drive, launches, tmp_path):
    begun = drive(walk().start(tmp_path), 2).results()
    launches.clear()
    study = walk().start(tmp_path)
    assert len(launches) == 1
    assert study.results().equals(begun)
    drive(study)
    assert walk().start(tmp_path).status == "finished"
    assert len(launches) == 1


def test_starting_overwrites_nothing(walk, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(tv.TunevizError, match="holds other files"):
        walk().start(tmp_path)
    with pytest.raises(tv.TunevizError, match="Cannot keep a study"):
        walk().start(tmp_path / "notes.txt")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    walk(seed=1).start(tmp_path / "study")
    with pytest.raises(tv.TunevizError, match="already holds a study"):
        walk(seed=2).start(tmp_path / "study")
    assert tv.Study.open(tmp_path / "study").experiment.seed == 1


@pytest.mark.parametrize(
    ("data", "resources", "message"),
    [
        ("missing.csv", {}, "missing.csv"),
        ("sample:sine", {"workers": 0}, "`workers` must be"),
        ("sample:sine", {"address": "head"}, "HOST:PORT"),
    ],
)
def test_a_mistake_is_raised_before_anything_is_created(tmp_path, data, resources, message):
    with pytest.raises(tv.TunevizError, match=message):
        tv.Experiment(data).start(tmp_path / "study", **resources)
    assert not list(tmp_path.iterdir())


def test_a_study_keeps_its_own_bars_and_notices_if_they_change(tmp_path):
    file = tmp_path / "bars.csv"
    trends().to_csv(file)
    bars = tv.read_bars(file)
    tv.Experiment(file).start(tmp_path / "old")
    file.unlink()
    study = tv.Study.open((tmp_path / "old").rename(tmp_path / "new"))
    pd.testing.assert_frame_equal(study.bars(), bars, check_freq=False)
    (bars * 2).to_parquet(study.folder / "bars.parquet")
    for use in study.bars, study.resume:
        with pytest.raises(tv.TunevizError, match="has changed since the study started"):
            use()


def test_what_is_not_a_readable_study_gets_a_clear_message(walk, tmp_path):
    with pytest.raises(tv.TunevizError, match="holds no study"):
        tv.Study.open(tmp_path)
    database = walk().start(tmp_path).folder / "study.db"
    connection = sqlite3.connect(database)
    connection.execute("PRAGMA user_version = 3")
    connection.close()
    with pytest.raises(tv.TunevizError, match=r"format version 3.*Upgrade"):
        tv.Study.open(tmp_path)
    database.write_bytes(b"not a database" * 100)
    with pytest.raises(tv.TunevizError, match="Cannot use"):
        tv.Study.open(tmp_path)


def test_a_process_that_reuses_the_drivers_id_is_not_signalled(walk, tmp_path):
    study = walk().start(tmp_path)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        born = psutil.Process(stranger.pid).create_time() - 100
        inode = (tmp_path / "study.db").stat().st_ino
        with Store(study.folder) as store:
            write_run(store, Run(status="running", pid=stranger.pid, born=born, inode=inode))
        assert (study.status, study.pid) == ("failed", None)
        study.stop()
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


def test_a_driver_that_is_out_of_reach_is_reported_and_not_signalled(walk, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "STOP_SECONDS", 0.1)
    study = walk().start(tmp_path)
    with Store(study.folder) as store:
        write_run(store, Run(status="running", pid=os.getpid(), born=1, locked=True))
    with driver_lock(study.folder), pytest.raises(tv.TunevizError, match="cannot be ended"):
        study.stop()


def test_a_copy_of_a_running_study_is_not_running(walk, tmp_path):
    study = walk().start(tmp_path / "original")
    with Store(study.folder) as store:
        write_run(store, Run.launched(study.folder, os.getpid()))
    with driver_lock(study.folder):
        copy = tv.Study.open(shutil.copytree(study.folder, tmp_path / "copy"))
        assert (study.status, copy.status) == ("running", "failed")


def test_a_folder_cannot_pick_the_cluster_that_gets_the_users_token(walk, launches, tmp_path):
    study = walk().start(tmp_path)
    with Store(study.folder) as store:
        store.set_metadata(resources={"address": "127.0.0.1:9", "workers": 900})
    with pytest.raises(tv.TunevizError, match="which you have not used"):
        study.resume()
    study.resume(address="local")
    assert (launches[-1].address, launches[-1].workers) == (None, None)
