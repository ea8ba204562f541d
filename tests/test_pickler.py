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


def test_annotations_need_not_be_defined():
    notebook = {"__name__": "__main__"}
    cell = """
import backtrader as bt
type Bars = list[float]
def first[T](bars: Bars, other: Later = None) -> T: return bars[0]
class Lagged(bt.Strategy):
    lag: int = 2
    later: Later
    def next(self) -> Later: return first([self.lag])
class Plain:
    later: Later
"""
    exec(cell, notebook)
    code = [notebook[name] for name in ("first", "Lagged", "Plain")]
    first, lagged, _ = pickle.loads(pickle_code(code, "The code"))
    assert (first([3]), lagged.next(lagged)) == (3, 2)


def test_the_users_own_function_keeps_its_annotations():
    notebook = {"__name__": "__main__"}
    exec("def first(bars: Later): return bars[0]", notebook)
    pickle_code(notebook["first"], "The feature")
    notebook["Later"] = list
    assert notebook["first"].__annotations__ == {"bars": list}
