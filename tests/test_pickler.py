import pickle

from tuneviz.trust import pickle_code

CELL = """
import enum

RATE = 1

class Side(enum.Enum):
    LONG = 1

class Trainer:
    def rate(self):
        return RATE * Side.LONG.value
"""


def test_loading_stored_code_leaves_the_notebooks_own_class_alone():
    notebook = {"__name__": "__main__"}
    exec(CELL, notebook)
    stored = pickle.loads(pickle_code(notebook["Trainer"], "The trainer"))
    notebook["RATE"] = 2
    assert (stored().rate(), notebook["Trainer"]().rate()) == (1, 2)
