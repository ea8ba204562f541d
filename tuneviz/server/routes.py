"""The HTTP routes. Each needs Jupyter's login, and the permission that its effect needs."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado import web

from tuneviz.errors import TunevizError
from tuneviz.server import notebooks
from tuneviz.server.root import OutsideRootError, Root

NEWS_PLUGIN = "@jupyterlab/apputils-extension:announcements"


class Route(APIHandler):
    def initialize(self, root: Root) -> None:
        self.root = root

    def requested_path(self) -> str:
        body = self.get_json_body()
        if not isinstance(body, dict) or not isinstance(path := body.get("path"), str):
            raise web.HTTPError(400, 'The body must be like {"path": "studies/first"}.')
        return path

    async def answer(self, work: Callable[[], dict[str, Any]]) -> None:
        """Work in a thread, since the server's own also carries every kernel's messages."""
        try:
            reply = await asyncio.to_thread(work)
        except (TunevizError, OSError, ValueError) as error:
            self.set_status(403 if isinstance(error, OutsideRootError) else 400)
            reply = {"message": str(error)}
        await self.finish(reply)


class Studies(Route):
    @web.authenticated
    @authorized(action="read", resource="contents")
    async def get(self) -> None:
        await self.answer(self.root.listing)


class Steering(Route):
    @web.authenticated
    @authorized(action="execute", resource="kernels")
    async def post(self, action: str) -> None:
        path = self.requested_path()
        await self.answer(lambda: self._steer(action, self.root.locate_study(path)))

    def _steer(self, action: str, folder: Path) -> dict[str, Any]:
        from tuneviz.api import Study

        study = Study.open(folder)
        if action == "stop":
            study.stop()
        else:
            # Trusting someone else's code is a decision for a notebook or the command line.
            study.resume(trust=False)
        return self.root.describe(folder)


class Notebooks(Route):
    @web.authenticated
    @authorized(action="write", resource="contents")
    async def post(self, kind: str) -> None:
        path = self.requested_path()
        await self.answer(lambda: {"path": self.root.name_of(self._notebook(kind, path))})

    def _notebook(self, kind: str, path: str) -> Path:
        if kind == "study":
            folder = self.root.locate_study(path)
            return notebooks.for_study(folder, is_root=folder == self.root.folder)
        make = notebooks.for_data if kind == "data" else notebooks.for_folder
        return make(self.root.locate(path))


def _skip_news_prompt(server: ServerApp) -> None:
    """JupyterLab asks whether to show its news, over the app, even when it is to fetch none."""
    earlier = server.web_app.settings.get("page_config_hook") or (lambda _, config: config)

    def hook(handler: Any, config: dict[str, Any]) -> dict[str, Any]:
        disabled = [
            *(config := earlier(handler, config)).get("disabledExtensions", ()),
            NEWS_PLUGIN,
        ]
        return config | {"disabledExtensions": disabled}

    server.web_app.settings["page_config_hook"] = hook


def _load_jupyter_server_extension(server: ServerApp) -> None:
    if str(server.config.LabApp.get("news_url", "")) == "None":
        _skip_news_prompt(server)
    options = {"root": Root(Path(server.root_dir).resolve(), server.contents_manager.allow_hidden)}
    routes = {
        "studies": Studies,
        "studies/(stop|resume)": Steering,
        "notebooks/(explore|data|study)": Notebooks,
    }
    server.web_app.add_handlers(
        ".*$",
        [
            (url_path_join(server.base_url, "tuneviz", pattern), route, options)
            for pattern, route in routes.items()
        ],
    )
