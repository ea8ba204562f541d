"""The `tuneviz` command. Each command imports only what it needs, so that it answers quickly."""

import inspect
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from tuneviz.errors import TunevizError
from tuneviz.settings.fields import fields_of
from tuneviz.settings.reading import ReadingOptions
from tuneviz.settings.resources import Resources
from tuneviz.spinner import spinner

if TYPE_CHECKING:
    from tuneviz.api import Study

QUICK_START = "quickstart.ipynb"

app = typer.Typer(
    help="Tune reinforcement-learning trading agents.",
    add_completion=False,
    no_args_is_help=True,
    # Pretty tracebacks can print local variables, and those can hold a token.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Folder = Annotated[Path, Argument(help="The study's folder.")]
Trust = Annotated[bool, Option("--trust", help="Run the Python code in someone else's folder.")]
Files = Annotated[
    list[str], Argument(help="Files of bars, sample:NAME, or SYMBOL=FILE for each asset.")
]
Columns = Annotated[
    list[str] | None, Option(help="Which column is which, as close=Last or time=0. Repeatable.")
]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
]


def _takes(options: type, *, besides: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Turn a command's `**keywords` into an option for each field of a settings class."""

    def add(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature(
            own
            + [
                inspect.Parameter(
                    name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=field.default,
                    annotation=Annotated[field.type, Option(help=field.help)],
                )
                for name, field in fields_of(options).items()
                if name not in besides
            ]
        )
        return command

    return add


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(context: typer.Context) -> None:
    """Open JupyterLab on the quick start. Other arguments go to JupyterLab."""
    notebook = (resources.files("tuneviz") / QUICK_START).read_bytes()
    with suppress(FileExistsError), Path(QUICK_START).open("xb") as file:
        file.write(notebook)
    from jupyterlab.labapp import LabApp

    # A kernel named "python" is looked up on the path, which need not hold this environment.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    defaults = {
        "--LabApp.default_url": f"/lab/tree/{QUICK_START}",
        "--LabApp.news_url": "None",
        "--LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    }
    given = {argument.partition("=")[0] for argument in context.args}
    options = [f"{name}={value}" for name, value in defaults.items() if name not in given]
    LabApp.launch_instance([*options, *context.args])


@app.command()
@_takes(Resources)
def run(
    experiment: Annotated[Path, Argument(help="The experiment's YAML file.")],
    folder: Folder,
    **resources: Any,
) -> None:
    """Run an experiment, or carry on its study. Ctrl-C stops it, resumably."""
    from tuneviz import foreground
    from tuneviz.api import Experiment

    study = foreground.run(Experiment.load(experiment), folder, **resources)
    _say_status(study)


@app.command()
def status(folder: Folder) -> None:
    """Say how far a study has come."""
    _say_status(_open(folder))


@app.command()
def stop(folder: Folder) -> None:
    """Stop a study; it can be resumed."""
    study = _open(folder)
    study.stop()
    _say_status(study)


@app.command()
@_takes(Resources)
def resume(
    folder: Folder,
    trust: Trust = False,
    wait: Annotated[bool, Option(help="Show progress until the study ends.")] = True,
    **resources: Any,
) -> None:
    """Carry on a study that was stopped or killed."""
    from tuneviz.foreground import follow

    study = _open(folder).resume(trust=trust, **resources)
    _say_status(follow(study) if wait else study)


@app.command()
def export(
    folder: Folder,
    path: Annotated[Path, Argument(help="The file; its suffix picks the format.")] = Path(
        "tune.py"
    ),
    winner: Annotated[
        bool, Option("--winner", help="Train only the winner, as refit does.")
    ] = False,
) -> None:
    """Write a study's experiment (.py, .ipynb, .yaml) or results (.csv, .parquet, .tensorboard)."""
    with spinner("Exporting"):
        _open(folder).export(path, winner=winner)
    _say(f"Wrote {path}.")


@app.command()
def verdict(
    folder: Folder,
    cross_check: Annotated[bool, Option(help="Repeat the agent's orders in backtrader.")] = True,
    trust: Trust = False,
) -> None:
    """Unseal the test period, and say whether the winner has an edge."""
    _say(str(_open(folder).verdict(trust=trust, cross_check=cross_check)))


@app.command()
def report(
    folder: Folder,
    path: Annotated[Path, Argument(help="The HTML file.")] = Path("report.html"),
    verdict: Annotated[
        bool | None, Option(help="Unseal the test period. By default, only if that has been done.")
    ] = None,
    trust: Trust = False,
) -> None:
    """Write a study's report."""
    _open(folder).report(path, verdict=verdict, trust=trust)
    _say(f"Wrote {path}.")


@app.command()
@_takes(Resources)
def refit(
    folder: Folder,
    agent: Annotated[Path, Argument(help="The folder to save the agent in.")],
    data: Annotated[str | None, Option(help="Newer bars, in place of the study's.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an agent there.")] = False,
    trust: Trust = False,
    **resources: Any,
) -> None:
    """Train a study's winner with no bars held out, and save it."""
    from tuneviz.foreground import follow

    refitted = follow(_open(folder).refit(data, trust=trust, **resources))
    if refitted.status != "finished":
        raise TunevizError(f"{refitted.progress()} Run this again to carry on.")
    (trained := refitted.best(trust=trust)).save(agent, overwrite=overwrite)
    _say(f"Wrote {agent}. It has seen the bars from {trained.seen[0]} to {trained.seen[1]}.")


@app.command()
@_takes(ReadingOptions, besides=("columns", "day_first"))
def signal(
    agent: Annotated[Path, Argument(help="A saved agent's folder.")],
    files: Files,
    as_json: Annotated[bool, Option("--json", help="Print one line of JSON.")] = False,
    cash: Annotated[float | None, Option(help="The account's cash when the agent began.")] = None,
    trust: Trust = False,
    column: Columns = None,
    day_first: DayFirst = None,
    **options: Any,
) -> None:
    """Print the position to hold after the last bar."""
    from tuneviz.agent.agent import load_agent

    loaded = load_agent(agent, trust=trust)
    if loaded.symbols and not options["symbol"]:
        options["symbols"] = options["symbols"] or loaded.symbols
    bars = _read(files, column, day_first, options)
    with spinner("Trading the bars"):
        found = loaded.signal(bars) if cash is None else loaded.signal(bars, start_cash=cash)
    _say(json.dumps(found.as_data()) if as_json else str(found))


@app.command()
@_takes(ReadingOptions, besides=("columns", "day_first"))
def data(files: Files, column: Columns = None, day_first: DayFirst = None, **options: Any) -> None:
    """Read bars as a study would, and describe them."""
    from tuneviz.market.reading import describe_bars

    _say(str(describe_bars(_read(files, column, day_first, options))))


def main() -> None:
    try:
        app()
    except (TunevizError, OSError) as error:
        _say(f"Error: {error}", err=True)
        sys.exit(1)


def _open(folder: Path) -> "Study":
    from tuneviz.api import Study

    return Study.open(folder)


def _read(files: list[str], columns: Columns, day_first: DayFirst, options: dict[str, Any]) -> Any:
    from tuneviz.market.reading import read_bars
    from tuneviz.market.reading.files import source_of

    pairs = [each.partition("=") for each in columns or []]
    with spinner("Reading the bars"):
        return read_bars(
            source_of(files),
            columns={role: int(n) if n.isdecimal() else n for role, _, n in pairs} or None,
            day_first=day_first,
            **options,
        )


def _say_status(study: "Study") -> None:
    progress = study.progress()
    _say(f"Status: {progress.status}\n{progress}")
    for line in [*progress.notices, *filter(None, [progress.error])]:
        _say(line)


def _say(text: str, *, err: bool = False) -> None:
    # Text from a file or a study must not be able to send commands to the terminal.
    shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    typer.echo(shown, err=err)
