import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

from gate import Policy, judge
from gate.stats.recalibration import recalibration_gains
from scoring.errors import RefusalError
from scoring.kinds import Distribution, Point, PredictedLabels, Probabilities
from tests.support.judged import codes, observed_on, verdict

RNG = np.random.default_rng(0)
SEEN, UNSEEN = RNG.normal(size=(2, 3000))
ODDS = 0.4 * SEEN + 1.5 * UNSEEN
Y = (RNG.random(3000) < expit(ODDS)).astype(int)
WEAK = expit(0.3 * SEEN)
CODINGS = [(0, 1), (-1, 1), (1, 2), (2, 4), (False, True), ("no", "yes"), ("FALSE", "TRUE")]
LAYOUTS = {
    "column": lambda p: Point(values=p),
    "long": lambda p: Probabilities(classes=[1, 0], values=np.column_stack([p, 1 - p])),
    "family": lambda p: Distribution(family="bernoulli", params={"probability": p}),
}


def on_columns(old, new, y=Y, weights=None, **policy):
    fits = {"old": old, "new": new}
    traces = (observed_on(name, Point(values=fits[name] * 1.0), y, weights) for name in fits)
    return verdict(*traces, **policy)


@pytest.mark.parametrize("coding", CODINGS)
def test_the_coding_changes_no_verdict(coding):
    y, honest, rash = np.array(coding)[Y], expit(ODDS), expit(5 * ODDS)
    result, plain = on_columns(honest, rash, y), on_columns(honest, rash)
    assert (result.status, result.delta, result.p_value) == ("worse", plain.delta, plain.p_value)
    assert on_columns(WEAK, honest, y).promote


@pytest.mark.parametrize("objective", ["accuracy", "brier"])
def test_only_a_refusal_under_accuracy_offers_to_turn_calibration_off(objective):
    result = on_columns(
        expit(ODDS + 1.5 * np.cos(np.arange(len(Y)))), expit(9 * ODDS), objective=objective
    )
    (reason,) = (each for each in result.reasons if each.code == "calibration")
    assert ("if only its chosen classes are used" in reason.message) == (objective == "accuracy")


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_an_overconfident_winner_is_blocked_in_any_layout(layout):
    old = observed_on("old", layout(WEAK), Y)
    result = verdict(old, observed_on("new", layout(expit(2 * ODDS)), Y))
    assert (result.favored, codes(result.reasons)) == ("challenger", ["calibration"])
    assert "overconfident" in result.reasons[0].message
    assert "intervals" not in " ".join(each.message for each in (*result.reasons, *result.caveats))
    for scale in (1, 0.5):
        assert verdict(old, observed_on("new", layout(expit(scale * ODDS)), Y)).promote


def test_a_refusal_counts_the_certainties_that_were_wrong():
    votes = (2 * expit(ODDS)).round() / 2
    result = on_columns(WEAK, votes, objective="accuracy")
    (reason,) = (each for each in result.reasons if each.code == "calibration")
    assert f"occurred on {np.sum(votes == 1 - Y):,} rows" in reason.message


@pytest.mark.parametrize("coding", CODINGS[:4])
@pytest.mark.parametrize("hard_kind", [Point, PredictedLabels])
def test_choices_meet_probabilities_on_one_proper_score(coding, hard_kind):
    y, said, p = np.array(coding)[Y], np.array(coding)[(ODDS > 0) * 1], expit(ODDS)
    hard = observed_on("hard", hard_kind(values=said), y)
    long = Probabilities(classes=list(coding), values=np.column_stack([1 - p, p]))
    for predictions in (Point(values=p), long):
        soft = observed_on("soft", predictions, y)
        up, down = verdict(hard, soft), verdict(soft, hard)
        assert (up.status, down.status, up.delta) == ("passes", "worse", -down.delta)
        assert up.objective == down.objective in ("squared_error", "brier")


def test_classes_and_quantities_do_not_meet_in_different_units():
    y = 5 * Y
    assert on_columns(np.full(3000, 2.5), np.zeros(3000), y, objective="squared_error").delta < 0
    with pytest.raises(RefusalError, match="send both as probabilities"):
        on_columns(5 * expit(ODDS), WEAK, y)


def test_the_error_is_what_a_logistic_recalibration_gains():
    said, weights = expit(1.8 * ODDS - 0.5).clip(1e-4, 1 - 1e-4), np.linspace(0, 2, 3000)
    odds = np.log(said / (1 - said))[:, None]
    mended = LogisticRegression(C=1e9).fit(odds, Y, weights).predict_proba(odds)
    gain = log_loss(Y, said, sample_weight=weights) - log_loss(Y, mended, sample_weight=weights)
    gains = recalibration_gains(said, Y == 1, weights)
    assert np.average(gains, weights=weights) == pytest.approx(gain, rel=0.01)


def test_a_rare_class_that_is_predicted_half_as_often_fails():
    rng = np.random.default_rng(0)
    p = expit(-4.8 + 1.4 * rng.normal(size=10_000))
    y, flat = rng.random(10_000) < p, np.full(10_000, 0.021)
    result = on_columns(flat, p * 0.51, y)
    assert (result.favored, result.calibration_status) == ("challenger", "failed")
    assert "of that class are too low" in result.reasons[0].message
    assert on_columns(flat, p, y).promote
    assert on_columns(flat[:200], p[:200] * 0.51, y[:200]).calibration_status == "passed"


def test_a_rare_class_is_seen_among_several():
    rng = np.random.default_rng(0)
    y = rng.choice(["a", "b", "rare"], 10_000, p=[0.5, 0.479, 0.021])
    old, new = (
        observed_on(
            name, Probabilities(classes=["a", "b", "rare"], values=np.tile(row, (10_000, 1))), y
        )
        for name, row in {"old": [0.5, 0.479, 0.021], "new": [0.505, 0.4843, 0.0107]}.items()
    )
    evidence = verdict(old, new).evidence.calibration
    assert (evidence.of_class, evidence.passed) == ("rare", False)


def test_calibration_counts_the_weights():
    """Nine tenths of the negatives were left out, and the weights say so."""
    rng = np.random.default_rng(0)
    odds = rng.normal(-3, 1.5, 20_000)
    y = rng.random(20_000) < expit(odds)
    kept = y | (rng.random(20_000) < 0.1)
    y, odds = y[kept], odds[kept]
    fits = expit(odds + np.log(10)), expit(odds)
    assert on_columns(*fits, y).calibration_status == "failed"
    assert on_columns(*fits, y, np.where(y, 1.0, 10.0)).promote


@pytest.mark.parametrize("data", ["digits", "two classes"])
def test_a_cautious_forest_beats_weaker_models_and_is_as_calibrated_as_its_twin(data):
    made = make_classification(2000, n_informative=8, n_clusters_per_class=6, random_state=0)
    rows = load_digits(return_X_y=True) if data == "digits" else made
    train, test, known, y = train_test_split(*rows, test_size=0.5, random_state=0)
    models = {
        "weak": GaussianNB() if data == "digits" else LogisticRegression(),
        "forest": RandomForestClassifier(random_state=0),
        "twin": RandomForestClassifier(random_state=1),
    }
    fits = {}
    for name, model in models.items():
        values = model.fit(train, known).predict_proba(test)
        predictions = Probabilities(classes=model.classes_.tolist(), values=values)
        fits[name] = observed_on(name, predictions, y)
    assert verdict(fits["weak"], fits["forest"]).promote
    assert verdict(fits["forest"], fits["twin"]).calibration_status == "passed"
    assert verdict(fits["forest"], fits["weak"]).status == "worse"


def test_bare_choices_replace_probabilities_only_on_a_named_objective():
    assert codes(on_columns(WEAK, Y).reasons) == ["calibration_missing"]
    assert on_columns(WEAK, Y, objective="accuracy").promote


def fitted_scores():
    """Probabilities of a weak, a middling and a strong model, and the outcomes."""
    x, y = make_classification(7000, 12, n_informative=8, weights=[0.7], random_state=0)
    models = (
        LogisticRegression(),
        RandomForestClassifier(30, max_depth=7, random_state=0),
        RandomForestClassifier(30, random_state=0),
    )
    chances = [each.fit(x[:3000], y[:3000]).predict_proba(x[3000:])[:, 1] for each in models]
    return *chances, y[3000:]


@pytest.mark.parametrize("objective", ["auc", "average_precision"])
def test_scores_do_not_beat_the_choices_of_a_model_that_is_better(objective):
    weak, middling, strong, y = fitted_scores()
    result = on_columns(strong > 0.5, middling, y, objective=objective)
    assert result.delta > 0
    assert (result.status, codes(result.reasons)) == ("review", ["bare_choices"])
    assert on_columns(strong > 0.5, strong, y, objective=objective).promote
    assert on_columns(weak > 0.5, strong, y, objective=objective).promote


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_choices_are_compared_at_the_same_share_of_weight_in_any_layout(layout):
    weights, new = np.random.default_rng(1).integers(0, 4, len(Y)) * 1.0, expit(ODDS)
    for old, promoted in ((new > 0.6, True), (new > 1, False), (WEAK > 0.5, True)):
        champion = observed_on("old", Point(values=old * 1.0), Y, weights)
        result = verdict(champion, observed_on("new", layout(new), Y, weights), objective="auc")
        assert result.promote == promoted
        assert promoted or "one class on all but 0 rows" in result.reasons[0].message


@pytest.mark.parametrize("objective", [None, "brier"])
@pytest.mark.parametrize("kind", [Point, PredictedLabels])
def test_probabilities_do_not_beat_a_better_models_choices_on_a_proper_score(kind, objective):
    worse = expit(0.9 * (ODDS + 0.5 * np.random.default_rng(2).normal(size=len(Y))))
    old = observed_on("old", kind(values=(ODDS > 0).astype(int).tolist()), Y)
    result = verdict(old, observed_on("new", Point(values=worse), Y), objective=objective)
    assert (result.status, codes(result.reasons)) == ("review", ["bare_choices"])


def test_among_several_classes_probabilities_must_also_be_more_accurate_than_choices():
    x, y = make_classification(4000, 8, n_informative=6, n_classes=4, flip_y=0.3, random_state=0)
    forests = (RandomForestClassifier(50, random_state=seed) for seed in (0, 1))
    weak, equal, own = (each.fit(x[:2000], y[:2000]) for each in (GaussianNB(), *forests))
    x, y = x[2000:], y[2000:]
    new = observed_on("new", Probabilities(classes=[0, 1, 2, 3], values=own.predict_proba(x)), y)
    for model, reason in ((weak, "better"), (equal, "bare_choices"), (own, "better")):
        old = observed_on("old", PredictedLabels(values=model.predict(x).tolist()), y)
        assert codes(verdict(old, new).reasons) == [reason]


def test_a_dummy_is_not_taken_for_a_model_that_always_picks_the_commonest_of_three():
    y = np.random.default_rng(0).choice(3, 2000, p=[0.8, 0.1, 0.1])
    prior = Probabilities(classes=[0, 1, 2], values=np.tile([0.8, 0.1, 0.1], (2000, 1)))
    old = observed_on("old", PredictedLabels(values=[0] * 2000), y)
    assert codes(verdict(old, observed_on("new", prior, y)).reasons) == ["bare_choices"]


def test_a_worse_model_does_not_pass_on_accuracy_over_a_champions_class_weights():
    y, worse = (
        (ODDS + 0.8 * np.random.default_rng(4).normal(size=len(Y)) > 2.5) * 1,
        expit(1.5 * (UNSEEN + SEEN) - 3.5),
    )
    old = observed_on("old", PredictedLabels(values=((ODDS > 0.8) * 1).tolist()), y)
    three = Probabilities(classes=[0, 1, 2], values=np.column_stack([1 - worse, worse, 0 * worse]))
    result = verdict(old, observed_on("new", three, y), objective="brier")
    assert codes(result.reasons) == ["bare_choices"]


def test_choices_need_a_clearer_win_among_rivals_or_repeated_looks_and_get_no_margin():
    noise = np.random.default_rng(3).normal(size=len(Y))
    old, new = (ODDS + 0.34 * noise > 0) * 1.0, expit(ODDS)
    champion = observed_on("old", Point(values=old), Y)
    rivals = [observed_on(f"new{n}", Point(values=new), Y) for n in range(20)]
    assert verdict(champion, rivals[0]).promote
    held = (
        judge(champion, rivals, Policy()).verdicts[0],
        verdict(champion, rivals[0], test="sequential"),
        on_columns(ODDS > 0, expit(ODDS + 0.45 * noise), margin="30%"),
    )
    assert [codes(each.reasons) for each in held] == [["bare_choices"]] * 3


def test_a_champion_whose_probabilities_are_stated_as_0_and_1_is_taken_at_its_word():
    old = observed_on("old", LAYOUTS["long"]((ODDS > 0) * 1.0), Y)
    assert verdict(old, observed_on("new", Point(values=expit(ODDS)), Y), objective="auc").promote


def test_two_forests_that_each_rule_out_an_outcome_have_no_difference_in_elpd():
    old, new = WEAK.copy(), expit(ODDS)
    old[np.flatnonzero(Y)[0]] = new[np.flatnonzero(Y)[1]] = 0
    fits = (observed_on(name, Point(values=own), Y) for name, own in (("old", old), ("new", new)))
    row = judge(next(fits), list(fits), Policy(objective="auc")).table[1]
    assert (row.rank, row.elpd, row.evidence, row.favored) == (1, -np.inf, None, None)
    assert np.isnan(row.delta_elpd)
