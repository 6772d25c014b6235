import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from scoring.errors import RefusalError
from scoring.kinds import Distribution, Point, PredictedLabels, Probabilities
from scoring.objectives import default_objective, mean_score, row_scores
from tests.support.judged import observed_on, verdict
from tests.support.shared import DATA, needs_data


def refusal(predictions, y, **options):
    with pytest.raises(RefusalError) as caught:
        observed_on("fit", predictions, y, **options)
    return caught.value


@pytest.mark.parametrize("seed", range(6))
def test_auc_is_scikit_learns_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    y = rng.random(300) < 0.2
    values = (y + rng.normal(size=300)).round(seed % 3)
    weights = rng.integers(0, 4, 300) * rng.random(300) if seed % 2 else None
    expected = metrics.roc_auc_score(y, values, sample_weight=weights)
    trace = observed_on("fit", Point(values=values), y, weights)
    assert mean_score(trace, "auc") == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_balanced_accuracy_is_scikit_learns(weighted):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 300, p=[0.8, 0.15, 0.05])
    said = np.where(rng.random(300) < 0.6, y, rng.integers(0, 3, 300))
    weights = rng.random(300) if weighted else None
    expected = metrics.balanced_accuracy_score(y, said, sample_weight=weights)
    names = np.array(["cat", "dog", "eel"])
    for predictions, seen in [
        (Point(values=said), y),
        (PredictedLabels(values=said), y),
        (PredictedLabels(values=names[said]), names[y]),
        (Probabilities(classes=names.tolist(), values=np.eye(3)[said] * 0.7 + 0.1), names[y]),
    ]:
        trace = observed_on("fit", predictions, seen, weights)
        assert mean_score(trace, "balanced_accuracy") == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("objective", ["auc", "balanced_accuracy"])
def test_a_pseudo_value_is_what_its_row_does_to_the_metric(objective):
    rng = np.random.default_rng(0)
    y, weights = rng.random(600) < 0.3, rng.uniform(0.5, 2, 600)
    fit = Point(values=0.2 * y + 0.8 * rng.random(600))
    trace = observed_on("fit", fit, y, weights)
    whole = mean_score(trace, objective)
    for row in range(8):
        without = mean_score(trace[np.arange(600) != row], objective)
        moved = (whole - without) * weights.sum() / weights[row]
        assert row_scores(trace, objective)[row] - whole == pytest.approx(moved, rel=0.02)


@needs_data
@pytest.mark.parametrize(
    ("old", "new", "z"),
    [
        ("s100b", "wfns", 2.20898359144091),
        ("ndka", "wfns", 2.79777591868904),
        ("s100b", "ndka", -1.39077002573558),
    ],
)
def test_the_statistic_for_auc_is_that_of_procs_delong_test(old, new, z):
    table = pd.read_csv(DATA / "asah/asah.csv")
    fits = [observed_on(name, Point(values=table[name].to_numpy()), table.y) for name in (old, new)]
    result = verdict(*fits, objective="auc", test="paired_t")
    assert result.evidence.paired.statistic == pytest.approx(z, abs=1e-9)
    areas = [metrics.roc_auc_score(table.y, table[name]) for name in (old, new)]
    assert result.delta == pytest.approx(areas[1] - areas[0], abs=1e-12)


def test_auc_of_one_positive_row_is_undecided_and_no_companion():
    y = np.arange(30) == 0
    fits = [observed_on(f"v{k}", Point(values=np.linspace(0.1 * k, 0, 30)), y) for k in (1, 2)]
    assert verdict(*fits).evidence.companion is None
    assert verdict(*fits, objective="auc").reasons[0].code == "too_few_cases"


def test_labels_match_by_value_and_default_to_accuracy():
    trace = observed_on("fit", PredictedLabels(values=["1.0", True, "0", 2]), [1, 1, 1, 2])
    assert row_scores(trace, default_objective(trace)).tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("values", "y", "code"),
    [
        (["Cat", *["dog"] * 8, "cat"], ["cat", *["dog"] * 8, "cat"], "unknown_class"),
        ([0, 1, 0, 1], [1, 2, 1, 2], "unknown_class"),
        ([0, 1], ["no", "yes"], "unknown_class"),
        (["cat", None], ["cat", "dog"], "not_finite"),
    ],
)
def test_labels_in_another_spelling_are_refused(values, y, code):
    assert refusal(PredictedLabels(values=values), y).code == code


@pytest.mark.parametrize("values", ["cat", [["cat"]], {"codes": [0]}, []])
def test_labels_must_be_a_list_of_classes(values):
    with pytest.raises(RefusalError, match="list of classes"):
        PredictedLabels(values=values)


def test_text_classes_with_no_evident_positive_need_it_named():
    fit, y = Point(values=[0.9, 0.2]), ["churn", "stay"]
    assert "`positive_class`" in refusal(fit, y).message
    assert refusal(fit, y, positive_class="gone").code == "unknown_class"
    trace = observed_on("fit", fit, y, positive_class="churn")
    assert row_scores(trace, "log_score") == pytest.approx(np.log([0.9, 0.8]))


@pytest.mark.parametrize(
    ("y", "chance"), [(0, 0.8), (-1, 0.8), ("no", 0.8), (1, 0.2), ("Yes", 0.2)]
)
def test_a_few_rows_may_show_only_one_class(y, chance):
    trace = observed_on("fit", Point(values=[0.2, 0.2]), [y, y])
    assert mean_score(trace, "log_score") == pytest.approx(np.log(chance))


def test_the_bernoulli_family_is_a_classifier():
    fit = Distribution(family="bernoulli", params={"probability": [0.1, 0.6, 0.4, 0.9]})
    assert mean_score(observed_on("fit", fit, [0, 0, 1, 1]), "auc") == 0.75
