"""The Jupyter server extension behind the JupyterLab sidebar and launcher card."""

from typing import Any


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    return [{"module": "tuneviz.server.routes"}]
