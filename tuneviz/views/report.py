"""HTML that needs no network: a verdict, a backtest, or a whole study."""

import base64
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import altair as alt
import attrs
import jinja2
import pandas as pd

from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.verdict import Judgement
from tuneviz.views.bundle import vega_bundle
from tuneviz.views.performance import backtest_chart, verdict_figures
from tuneviz.views.theme import config
from tuneviz.views.wording import value_text

SIGNATURE = '<meta name="generator" content="tuneviz report">'
"""Near the top of every report, so that one can be told from the user's own files."""


@attrs.frozen
class Section:
    """A card of the report. It shows whichever of these it has, in this order."""

    title: str
    text: str = ""
    verdict: Judgement | None = None
    table: pd.DataFrame | None = None
    charts: tuple[alt.TopLevelMixin, ...] = ()
    code: str = ""


def report_html(title: str, summary: str, sections: Iterable[Section]) -> str:
    return _render(
        "report.html",
        title=title,
        summary=summary,
        sections=sections,
        signature=SIGNATURE,
        configs={"light": config(), "dark": config(dark=True)},
        vega=vega_bundle().replace("</script", "<\\/script"),
    )


def verdict_html(verdict: Judgement, *, pictured: bool = False) -> str:
    picture = _picture(verdict_figures(verdict)["equity"].chart()) if pictured else None
    return _render("verdict.html", verdict=verdict, picture=picture, unfolded=False)


def backtest_html(test: AccountHistory) -> str:
    return _render("backtest.html", text=repr(test), picture=_picture(backtest_chart(test)))


def _picture(chart: alt.TopLevelMixin) -> str:
    """Return the address of a still image, which a saved notebook can show with no scripts."""
    import vl_convert

    svg = vl_convert.vegalite_to_svg(chart.to_dict(validate=False))
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def _drawing(chart: alt.TopLevelMixin, name: str) -> str:
    """Return the chart as SVG, for a viewer that runs no scripts, such as JupyterLab's."""
    import vl_convert

    spec = chart.to_dict(validate=False) | {"config": config(None), "background": None}
    # Each drawing numbers its gradients and clips from the start, and a page has several.
    return re.sub(r'( id="|"url\(#)', rf"\1{name}-", vl_convert.vegalite_to_svg(spec))


def _render(name: str, **values: Any) -> str:
    return _templates().get_template(name).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tuneviz.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["cell"] = value_text
    templates.filters["drawing"] = _drawing
    # The order of a chart's keys can matter to Vega-Lite.
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates
