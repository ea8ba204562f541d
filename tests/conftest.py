import os
import shutil
from pathlib import Path

import pytest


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
