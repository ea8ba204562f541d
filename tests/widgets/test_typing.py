"""Text is read as it was meant, is never replaced, and is checked before Start."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tuneviz as tv
from tuneviz.settings.fields import Field, fields_of
from tuneviz.settings.presets import PRESETS
from tuneviz.settings.schema import AGENT
from tuneviz.widgets.components.entry import Entry
from tuneviz.widgets.components.typed_text import parse, parse_choices
from tuneviz.widgets.state.sections import Budget

FIELDS = AGENT.fields | fields_of(Budget) | {"own": Field(label="own", help="")}


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        *(("env.commission", text, 2e-4) for text in ("0,0002", "0.02%", "0,02 %", "2 bp", "2e-4")),
        *(("steps", text, 100_000) for text in ("100.000", "100,000", "100 000", "100k", "1e5")),
        ("steps", "1.280.000", 1_280_000),
        ("steps", "1,5M", 1_500_000),
        ("steps", "1.250k", 1250),
        ("evaluation.test_start", "85%", 0.85),
        ("evaluation.test_start", "2019-05-01", "2019-05-01"),
        ("env.drawdown_call", "15%", 15.0),
        ("env.start_cash", "1.250,5", 1250.5),
        ("env.funding_short", "\N{MINUS SIGN}1%", -0.01),
        ("evaluation.commission", "EURUSD: 1 bp, *: 0,0002", {"EURUSD": 1e-4, "*": 2e-4}),
        ("trainer.model_gamma", "0,995", 0.995),
        ("trainer.sparsity", "1.125", 1.125),
        ("trainer.kind", "PPO", "ppo"),
        ("policy.hidden_layers", "32, 64", (32, 64)),
        ("policy.hidden_layers", "128,128", (128, 128)),
        ("policy.hidden_layers", "64", (64,)),
        ("policy.hidden_layers", "[]", ()),
        ("evaluation.metric", "sharpe, turnover", ("sharpe", "turnover")),
        ("env.episode_duration", "23h55min", "23h55min"),
    ],
)
def test_text_is_read_as_it_was_meant(name, text, value):
    assert repr(parse(FIELDS[name], text)) == repr(value)


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("trainer.kind", "PPO,dqn", ("ppo", "dqn")),
        ("env.time_dim", "32, 64", (32, 64)),
        ("env.time_dim", "32,64", (32, 64)),
        ("trainer.model_gamma", "0,9, 0,99", (0.9, 0.99)),
        ("trainer.model_gamma", "0.9,0.99", (0.9, 0.99)),
        ("env.commission", "1 bp; 0,0002", (1e-4, 2e-4)),
        ("policy.hidden_layers", "[8],[16, 16]", ((8,), (16, 16))),
        ("own", "'a, b', None", ("a, b", None)),
    ],
)
def test_choices_are_read_as_they_were_meant(name, text, values):
    assert parse_choices(FIELDS[name], text) == values


@pytest.mark.parametrize(
    ("read", "name", "text", "doubt"),
    [
        (parse_choices, "trainer.model_gamma", "0,1", "write 0.1 or 0, 1"),
        (parse, "own", "1,500", "1.5 or 1500"),
        (parse, "env.reward_scale", "100.000", "100 or 100000"),
    ],
)
def test_a_doubt_is_named(read, name, text, doubt):
    with pytest.raises(tv.TunevizError, match=doubt):
        read(FIELDS[name], text)


scalars = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-(10**7), 10**7).map(lambda n: n / 1000),
    st.integers(-(10**12), 10**12),
    st.text("ab1,;'% k[", min_size=1),
    st.sampled_from([None, True, (1, 2)]),
)


@settings(derandomize=True)
@given(scalars | st.lists(scalars, min_size=1, max_size=3).map(tv.Choice))
def test_any_value_is_read_back_as_it_is_shown(value):
    assert Entry.of(FIELDS["own"], value).value(FIELDS["own"]) == value


@pytest.fixture
def space(use):
    app = tv.explore()
    app.step = "Search space"
    return app, use(app)


def test_a_change_of_mode_keeps_each_modes_text_even_if_it_is_mistyped(space):
    app, user = space
    user.enter("Learning rate: from", "2e-3")
    user.enter("Learning rate: to", "lots")
    user.enter("Learning rate: how", "Fixed")
    user.enter("Learning rate", "0,004")
    assert "Read as <code>0.004</code>" in user.row("trainer.opt_learn_rate").html
    user.enter("Learning rate: how", "Choices")
    user.enter("Learning rate: how", "Range")
    assert [user.control(f"Learning rate: {end}").value for end in ("from", "to")] == [
        "2e-3",
        "lots",
    ]
    user.enter("Learning rate: to", "1e-3")
    assert "“Learning rate” needs its low end below" in user.html
    user.enter("Learning rate: how", "Fixed")
    assert app.experiment.settings["trainer.opt_learn_rate"] == 0.004


def test_no_learner_or_preset_replaces_what_was_typed(space):
    app, user = space
    user.enter("Learning rate: from", "2e-3")
    user.enter("Window (bars)", "12")
    app.step = "Data"
    user.enter("Commission", "2 bp")
    app.step = "Search space"
    typed = {
        "trainer.opt_learn_rate": tv.LogUniform(2e-3, 1e-2),
        "env.time_dim": 12,
        "env.commission": 2e-4,
    }
    for learner in "ppo", "dqn", "direct":
        user.enter("Learner", learner)
        assert typed.items() <= app.experiment.settings.items()
        assert len(app.experiment.space.searched) > 2
    for preset in PRESETS:
        user.press(preset)
        assert typed.items() <= app.experiment.settings.items()
        assert app.experiment.settings["trainer.kind"] == PRESETS[preset]["trainer.kind"]
    user.enter("Window (bars)", "")
    assert "env.time_dim" not in app.experiment.settings


def test_a_search_of_nothing_or_by_one_member_is_not_ready(space):
    app, user = space
    for label in "Learning rate", "Sparsity", "Weight decay":
        user.enter(f"{label}: how", "Fixed")
    assert "Nothing is searched" in user.html
    assert user.control("Start").disabled
    user.enter("Sparsity: how", "Range")
    app.step = "Method"
    user.enter("Population", "1")
    assert "“Population” must be at least 2" in user.row("population").html
    assert user.control("Start").disabled


def test_what_start_would_refuse_is_said_beside_its_field_in_its_label(space):
    app, user = space
    user.enter("Learner", "ppo")
    user.enter("Show all settings", True)
    user.enter(AGENT.fields["env.order_size"].label, "1e9")
    problem = user.row("env.start_cash").html.partition("tv-problem")[2]
    assert f"“{AGENT.fields['env.start_cash'].label}” is" in problem
    assert "env." not in problem
    assert user.control("Start").disabled
    user.enter(AGENT.fields["env.order_size"].label, "")
    app.step = "Method"
    user.enter("Show all options", True)
    user.enter("Starters", "2")
    assert "“Starters” must be at least the population" in user.row("starters").html


def test_several_metrics_folds_and_dates_become_the_experiment(space):
    app, user = space
    user.enter("First", "sortino")
    user.enter("Second", "turnover")
    user.enter("Folds", "3")
    app.step = "Data"
    user.enter("Test starts on", "2020-03-01")
    evaluation = app.experiment.space.evaluation()
    assert (evaluation.metric, evaluation.folds) == (("sortino", "turnover"), 3)
    assert (evaluation.validation_start, evaluation.test_start) == (None, "2020-03-01")
    assert user.control("Validation starts on").value == "2020-02-02 12:00"
    user.enter("Test starts on", "soon")
    assert "“Test starts” must be a share" in user.html
    user.enter("Test starts on", "85%")
    assert user.control("Test starts").value == 0.85


def test_tunes_options_follow_its_scheduler_and_wait_for_theirs(space):
    app, user = space
    app.step = "Method"
    user.press("Tune")
    assert not user.has("Grace period")
    user.enter("Scheduler", "asha")
    user.enter("Grace period", "2")
    user.enter("Scheduler", "pbt")
    assert app.experiment.method == tv.Tune(scheduler="pbt")
    user.enter("Scheduler", "asha")
    assert app.experiment.method == tv.Tune(scheduler="asha", grace_period=2)


def test_an_empty_field_says_what_it_means_without_pythons_none(space):
    _, user = space
    user.enter("Show all settings", True)
    assert user.control("Stop-loss").placeholder == "not set"
    assert "Left empty, it takes 1%" in user.row("evaluation.gap").html
