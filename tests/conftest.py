import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest

# Tracing makes millions of objects, and the collector would scan them again and again.
gc.set_threshold(100_000, 50, 100)

# XLA writes a file here for each program that it compiles, which is how tests count them.
COMPILE_CACHE = tempfile.TemporaryDirectory(prefix="tuneviz-tests-")
os.environ["TF_XLA_FLAGS"] = f"--tf_xla_persistent_cache_directory={COMPILE_CACHE.name}"

# Trust in user code is remembered in the user's state folder, which tests must leave alone.
STATE_FOLDER = tempfile.TemporaryDirectory(prefix="tuneviz-tests-")
os.environ["XDG_STATE_HOME"] = STATE_FOLDER.name


BTGYM_STYLE = {"trainer.kind": "ppo", "env.observation": "returns", "env.actions": "orders"}
SLOW = (
    *("agents/test_agent", "agents/test_every_setting", "agents/test_learning", "agents/test_edge"),
    *("agents/test_training", "agents/test_scores", "browser/", "cluster/test_agents"),
    *("agents/test_baskets", "agents/test_guided", "envs/test_rules"),
    *("cluster/test_clusters", "cluster/test_faults", "envs/test_trading", "envs/test_strategies"),
    *("search/test_whole_studies", "server/", "study/test_experiment_btgym", "study/test_export."),
    *("study/test_report", "study/test_verdict", "test_cli", "test_docs", "test_notebooks"),
    *("test_released", "agents/test_keras", "study/test_objectives", "study/test_refit"),
    "agents/test_population",
)
"""The files whose tests start Ray or a browser, or compile programs."""


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.relative_to(Path(__file__).parent).as_posix().startswith(SLOW):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def unseen_bars():
    """Tests share their bars, and one's verdict must not count against the next one's."""
    shutil.rmtree(Path(STATE_FOLDER.name, "tuneviz", "looks"), ignore_errors=True)


@pytest.fixture(scope="session")
def count_compiled():
    return lambda: len(list(Path(COMPILE_CACHE.name).iterdir()))


def skip_unless(available, reason):
    """Skip on a machine that lacks something; CI must have everything."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    """Real price files and BTGym traces, whose licences keep them out of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    skip_unless(folder.is_dir(), f"{folder} is missing")
    return folder


@pytest.fixture(scope="session")
def chromium_path():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    skip_unless(path, "Chromium is not installed")
    return path


@pytest.fixture(scope="session")
def train():
    """Run one trial's segments in this process; return the last result and state.

    A trading agent is PPO with BTGym's orders and a window of returns, unless the settings differ.
    """
    import tuneviz as tv
    from tuneviz.search.events import Segment, SegmentId

    def train(settings, data="sample:sine", *, steps=2560, segments=1, seed=0, state=None, **code):
        if (
            settings.get("env.kind", "trading") == "trading"
            and not {"make_env", "trainer", "strategy"} & code.keys()
        ):
            settings = BTGYM_STYLE | settings
        experiment = tv.Experiment(data, settings, tv.Random(1), steps * segments, steps, **code)
        runner = experiment.at_usual_costs(bars := experiment.load_bars()).problem.on_bars(bars)
        for place in range(segments):
            segment = Segment(
                id=SegmentId(0, place),
                point={},
                steps=steps,
                seed=1000 * seed + place,
                start_steps=place * steps,
            )
            result, state = runner.run(segment, state)
            if result.error:
                break
        return result, state

    return train
