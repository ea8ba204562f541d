"""Colours and type that suit light and dark pages, and colour-blind readers."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import altair as alt

# Okabe and Ito's palette, with two of Paul Tol's colours in place of its black and yellow.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
SKY, RED, OLIVE, VIOLET = "#56b4e9", "#d55e00", "#999933", "#8877cc"
TRIAL_COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, OLIVE, VIOLET)
GREY = "#8b929a"
GOLD = "#f5c518"
"""Marks the winner and its ancestry, and nothing else."""

WIDTH = 720
"""Of a chart that is not fitted to a page."""
PANEL_WIDTH = 250
"""Of each of several small charts side by side."""


def config(dark: bool | None = False) -> dict[str, Any]:
    """Return the Vega-Lite config. A mark with `style="ink"` takes the colour of text.

    With `dark` None, it is for an SVG that takes its colours from the page around it.
    """
    ink, faint, grid, paper = {
        False: ("#1f2328", "#59636e", "#e9ecef", "#ffffff"),
        True: ("#e8eaed", "#a9b0b8", "#2e3238", "#111111"),
        None: ("currentColor", "#7d858e", "#8b929a33", "Canvas"),
    }[dark]
    guide = {
        "labelColor": faint,
        "titleColor": faint,
        "labelFontSize": 11,
        "titleFontSize": 11,
        "titleFontWeight": 600,
    }
    return {
        "font": "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif",
        "view": {"stroke": None},
        "axis": guide | {"gridColor": grid, "domain": False, "tickColor": grid, "titlePadding": 8},
        "legend": guide | {"orient": "top", "symbolStrokeWidth": 2, "offset": 8, "titleLimit": 400},
        "title": {
            "color": ink,
            "subtitleColor": faint,
            "fontSize": 12,
            "fontWeight": 600,
            "anchor": "start",
        },
        "header": {"labelColor": ink, "titleColor": faint},
        # Vega-Lite would paste titles, which can be users' text, into an expression for each mark.
        "mark": {"color": BLUE, "aria": False},
        "text": {"color": ink, "fontSize": 11},
        "style": {
            "ink": {"color": ink},
            "halo": {
                "stroke": paper,
                "strokeWidth": 4,
                "strokeJoin": "round",
            },
        },
        "range": {"category": list(TRIAL_COLOURS)},
    }


def themed(chart: "alt.TopLevelMixin") -> "alt.TopLevelMixin":
    """Style one chart, leaving Altair's own settings alone."""
    return chart.configure(**config())
