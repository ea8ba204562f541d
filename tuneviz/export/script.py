"""An experiment as the text of a script, a notebook or a YAML file."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import attrs

from tuneviz.errors import TunevizError
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.spec.file import to_yaml
from tuneviz.study.spec.source import experiment_source, literal
from tuneviz.version import __version__

_SAVE = 'best().save(study.folder / "agent", overwrite=True)'
_USAGE = """\
    python SCRIPT FOLDER [--workers N] [--address HOST:PORT]

Use the Python that has tuneviz; the README's install puts it in .venv/bin/python.
Running it again carries the study on."""


@attrs.frozen(kw_only=True)
class Recipe:
    """All that an exported experiment says."""

    experiment: ExperimentSpec
    origin: dict[str, Any]
    """From `origin_of`."""
    bars_name: str | None = None
    """The file beside the export that holds the bars, if they have no other."""
    workers: int | None = None
    """Set where the user chose it, or the results depend on it."""
    title: str = "Run a tuneviz experiment."
    caveats: tuple[str, ...] = ()
    saves_agent: bool = False

    @property
    def remarks(self) -> list[str]:
        return [*self.caveats, f"Exported by tuneviz {__version__}."]


def script_text(recipe: Recipe, _: Path) -> str:
    remarks = textwrap.fill(" ".join(recipe.remarks), 88)
    data = _bars_source(recipe, "Path(__file__).with_name({})")
    run = f"tv.run_script(experiment{_workers(recipe)})"
    if recipe.saves_agent:
        run = f"study = {run}\n    study.{_SAVE}"
    docstring = f'"""{recipe.title}\n\n{_USAGE}\n{remarks}\n"""'
    main = f'if __name__ == "__main__":\n    {run}'
    return _tidy(docstring, *_code(recipe, data), main)


def notebook_text(recipe: Recipe, path: Path) -> str:
    from tuneviz.export import notebook as export_notebook

    folder = literal(f"studies/{path.stem}")
    start = f"study = experiment.start({folder}{_workers(recipe)})\nstudy"
    data = _bars_source(recipe, "{}")
    cells = [_tidy(cell).strip() for cell in (*_code(recipe, data), start)]
    if recipe.saves_agent:
        cells.append(f"study.wait().{_SAVE}")
    introduction = f"# {recipe.title.rstrip('.')}\n\n{' '.join(recipe.remarks)}"
    return export_notebook.notebook_text(cells, introduction)


def yaml_text(recipe: Recipe, _: Path) -> str:
    if "problem" in recipe.origin or recipe.origin["arguments"]:
        roles = " or ".join(recipe.origin.get("arguments", ["code"]))
        raise TunevizError(f"YAML cannot carry this experiment's {roles}; export a .py script.")
    workers = f" --workers {recipe.workers}" if recipe.workers else ""
    comments = [f"tuneviz run FILE FOLDER{workers}", *recipe.remarks]
    data = recipe.bars_name or recipe.experiment.data
    return "".join(f"# {line}\n" for line in comments) + to_yaml(
        attrs.evolve(recipe.experiment, data=data)
    )


def _bars_source(recipe: Recipe, place: str) -> str | None:
    # pandas gives back exactly the bars, where `read_bars` would interpret their columns' names.
    return recipe.bars_name and f"pd.read_parquet({place.format(literal(recipe.bars_name))})"


def _code(recipe: Recipe, data: str | None) -> tuple[str, str]:
    """Return the imports with the user's definitions, and the statement of the experiment."""
    origin = recipe.origin
    if problem := origin.get("problem"):
        raise TunevizError(f"{problem}. So it cannot be exported as source text.")
    experiment = f"experiment = {experiment_source(recipe.experiment, data, origin['arguments'])}"
    imports = ["import tuneviz as tv", *origin["imports"]]
    if data:
        imports.append("import pandas as pd")
    if re.search(r"\bPath\b", " ".join([*origin["statements"], experiment])):
        imports.append("from pathlib import Path")
    return "\n\n".join(["\n".join(imports), *origin["statements"]]), experiment


def _workers(recipe: Recipe) -> str:
    return f", workers={recipe.workers:d}" if recipe.workers else ""


def _tidy(*blocks: str) -> str:
    """Sort the imports, and format."""
    text = "\n\n".join(blocks)
    for command in ["check", "--select=I001", "--fix-only"], ["format"]:
        ruff = [sys.executable, "-P", "-m", "ruff", *command, "--isolated", "--no-cache", "-"]
        done = subprocess.run(ruff, input=text, capture_output=True, encoding="utf-8", check=False)
        if done.returncode:
            raise TunevizError(f"The exported code is not valid Python:\n{done.stderr}")
        text = done.stdout
    return text
