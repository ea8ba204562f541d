"""The actors of a study that Tune runs. They import little, since Tune restarts them often.

A Tune trial trains nothing itself: it asks the driver for a segment, which goes to a warm worker.
So a pause costs no import of TensorFlow and no compiling, and nodes need no shared disk.
"""

import json
from pathlib import Path
from typing import Any

import ray
from ray import tune

STATE_FILE = "state.json"


class ProxyTrainable(tune.Trainable):
    """Its checkpoint only names a state in the study, with the settings and steps behind it."""

    def setup(self, config: dict[str, Any], mailbox: Any = None) -> None:
        self._mailbox = mailbox
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._settings, self._state = new_config, None
        return True

    def step(self) -> dict[str, Any]:
        asked = self._mailbox.ask.remote(self.trial_id, self._settings, self._state)
        result, self._state = ray.get(asked)
        self._settings = result["settings"]
        return result

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        Path(checkpoint_dir, STATE_FILE).write_text(json.dumps(self._state))

    def load_checkpoint(self, checkpoint: str) -> None:
        self._state = saved_state(checkpoint)


def saved_state(folder: str) -> Any:
    return json.loads(Path(folder, STATE_FILE).read_text())
