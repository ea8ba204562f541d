"""Draw the tutorial's pictures, by running its search: python docs/generate_pictures.py"""

import os
import tempfile
from pathlib import Path

import tuneviz as tv
from tuneviz.views.prices import prices

IMAGES = Path(__file__).with_name("images")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # so that this verdict counts against no other
        experiment = tv.Experiment("sample:trends", {"env.commission": 0.0001})
        study = experiment.start(Path(folder, "study")).wait()
        bars = study.bars()
        charts = {
            "periods": prices(bars, experiment.space.evaluation().periods(bars)).chart(),
            "curves": study.charts.curves(),
            "verdict": study.verdict().chart(),
        }
    for name, chart in charts.items():
        chart.properties(background="white").save(IMAGES / f"tutorial-{name}.png", scale_factor=1.5)


if __name__ == "__main__":
    main()
