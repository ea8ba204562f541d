import pytest

import tuneviz as tv
from tests.browser.lab import running_lab


# Playwright holds the thread's event loop, which later tests need.
@pytest.fixture(scope="module")
def lab(tmp_path_factory, chromium_path):
    with running_lab(tmp_path_factory.mktemp("lab"), chromium_path) as lab:
        yield lab


@pytest.fixture
def notebook(lab):
    """Open notebooks. The test fails if one logs an error or asks another host for anything."""
    opened = []

    def notebook(*cells, **options):
        opened.append(lab.open(*cells, **options))
        return opened[-1]

    yield notebook
    problems = [problem for each in opened for problem in each.problems]
    for each in opened:
        each.close()
        for database in each.folder.rglob("study.db"):
            tv.Study.open(database.parent).stop()
    assert not problems
