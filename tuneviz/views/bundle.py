"""Vega as one script, so that no page needs a network."""

import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path


@cache
def vega_bundle() -> str:
    """Return a script that sets `window.vegaEmbed`."""
    # Bundling takes a second, which every new kernel would otherwise spend before its first chart.
    file = user_cache_path("tuneviz") / f"vega-{version('vl-convert-python')}.js"
    if file.is_file():
        return file.read_text(encoding="utf-8")
    import vl_convert

    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
            draft.write(script.encode())
        Path(draft.name).replace(file)
    except OSError:
        pass  # A read-only home only costs that second.
    return script
