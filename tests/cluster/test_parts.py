import os
import sys
import tempfile
from types import SimpleNamespace

import pytest

import tuneviz as tv
from tuneviz.cluster import scratch
from tuneviz.cluster.dispatch import Dispatcher
from tuneviz.cluster.placement import Placement
from tuneviz.files import private_folder
from tuneviz.search.events import Segment, SegmentId
from tuneviz.settings.resources import Resources

ONE_GPU, BIG = [{"CPU": 16, "GPU": 1}], [{"CPU": 192}, {"CPU": 8, "GPU": 1}]


@pytest.mark.parametrize(
    ("asked", "nodes", "then", "gpus_per_worker", "n_workers"),
    [
        ({}, [{"CPU": 4}], "offering_gpus", 0, 4),
        ({}, ONE_GPU, None, 0, 16),
        ({}, ONE_GPU, "on_gpus", 1, 1),
        ({}, ONE_GPU, "offering_gpus", 0.0625, 16),
        ({"workers": 6}, ONE_GPU, "on_gpus", 0.1666, 6),
        ({"workers": 6}, ONE_GPU, "offering_gpus", 0.1666, 6),
        ({"workers": 6, "gpus_per_worker": 0.1}, [{"CPU": 6, "GPU": 1}], None, 0.1, 6),
        ({}, [{"CPU": 5, "GPU": 2}], "offering_gpus", 0.3333, 5),
        ({"gpus_per_worker": 0}, [{"CPU": 4, "GPU": 1}], None, 0, 4),
        ({"gpus_per_worker": 0.4}, [{"CPU": 8, "GPU": 2}], None, 0.4, 4),
        ({"address": "auto"}, BIG, None, 0, 200),
        ({"address": "auto"}, BIG, "offering_gpus", 0, 200),
        ({"address": "auto", "workers": 8}, BIG, "offering_gpus", 0.125, 8),
        ({"address": "auto", "workers": 3, "gpus_per_worker": 1}, [{"CPU": 8}], None, 1, 3),
        ({"address": "auto"}, [{"CPU": 8}, {"CPU": 3.5}], None, 0, 11),
        ({"address": "auto"}, [{}], "offering_gpus", 0, 1),
    ],
)
def test_workers_share_what_there_is(asked, nodes, then, gpus_per_worker, n_workers):
    placement = Placement.plan(Resources(**asked), nodes)
    placement = getattr(placement, then)(nodes) if then else placement
    assert (placement.gpus_per_worker, placement.n_workers(nodes)) == (gpus_per_worker, n_workers)


@pytest.mark.parametrize(
    ("node", "message"), [({"CPU": 4}, "finds none"), ({"CPU": 4, "GPU": 1}, "cannot each have")]
)
def test_more_gpus_than_there_are_is_an_error(node, message):
    with pytest.raises(tv.TunevizError, match=message):
        Placement.plan(Resources(workers=4, gpus_per_worker=0.5), [node])


def test_a_node_with_another_version_is_named():
    from tuneviz.cluster.worker import check_versions, versions

    check_versions(versions())
    with pytest.raises(tv.TunevizError, match=r"has tensorflow 2\.1\.0, and this machine has"):
        check_versions(versions() | {"tensorflow": "2.1.0"})


def test_a_segment_goes_to_the_worker_that_holds_its_program():
    segments = [
        Segment(id=SegmentId(trial, 0), point={"shape": shape}, steps=1, seed=0)
        for trial, shape in enumerate("abcb")
    ]
    recorder = SimpleNamespace(
        pending={each.id: each for each in segments}, lost_leaders=list, n_trials=4
    )
    dispatcher = Dispatcher(recorder, lambda segment: segment.point["shape"])

    def pick(own, others, may_copy=False):
        choice = dispatcher.next_for(own, others, may_copy=may_copy)
        return choice and (choice[1].segment.id.trial, choice[1].compiles)

    assert pick("b", "a") == (1, False)
    assert pick("", "ab") == (2, True)
    assert pick("c", "ab") is None
    assert pick("c", "ab", may_copy=True) == (0, True)


@pytest.mark.skipif(sys.platform == "win32", reason="There Ray has no sockets in files.")
def test_the_places_for_rays_files_are_named_if_none_will_do(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "access", lambda path, _: path == str(tmp_path))
    with pytest.raises(tv.TunevizError, match=f"none of {tmp_path}, /tmp.*Set TMPDIR"):
        scratch.new_session_folder()


def test_the_compile_cache_drops_what_was_used_longest_ago(tmp_path):
    for age in range(5):
        (file := tmp_path / str(age)).write_bytes(bytes(100))
        os.utime(file, (1000 - age, 1000 - age))
    scratch.trim_cache(tmp_path, max_bytes=250)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["0", "1"]


@pytest.mark.skipif(sys.platform == "win32", reason="There the temporary folder is private.")
def test_the_compile_cache_is_never_where_others_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda: tmp_path / "cache")
    lasting = scratch.compile_cache()
    assert lasting.is_relative_to(tmp_path / "cache")
    lasting.parent.chmod(0o777)
    assert scratch.compile_cache() == private_folder() / "xla"
    private_folder().chmod(0o777)
    with pytest.raises(tv.TunevizError, match="not private"):
        scratch.compile_cache()
