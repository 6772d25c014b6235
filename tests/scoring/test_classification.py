"""A classifier's metrics against scikit-learn's, and their spread against the jackknife."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.neighbors import KNeighborsClassifier

from scoring.errors import RefusalError
from scoring.kinds import Point, PredictedLabels, Probabilities
from scoring.objectives import available, mean_score, row_scores
from tests.support.scored import traced

RATES = {"f1": sk.f1_score, "precision": sk.precision_score, "recall": sk.recall_score}


def value(name, predictions, y, weights=None, **settings):
    trace = traced(predictions, list(y), [name], **settings)
    return mean_score(replace(trace, rows=replace(trace.rows, weights=weights)), name)


def sample(seed, size=300):
    rng = np.random.default_rng(seed)
    y = (rng.random(size) < 0.3).astype(int)
    weights = rng.exponential(size=size) * (rng.random(size) > 0.1) if seed % 2 else None
    return y.tolist(), (y + rng.normal(size=size)).round(1), weights


def close(expected):
    return pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_rankings_with_ties_and_weights(seed):
    y, scores, w = sample(seed)
    fit = Point(values=scores)
    assert value("auc", fit, y, w) == close(sk.roc_auc_score(y, scores, sample_weight=w))
    for positive in (0, 1):
        expected = sk.average_precision_score(y, scores, pos_label=positive, sample_weight=w)
        assert value("average_precision", fit, y, w, positive_class=str(positive)) == close(
            expected
        )
    precision, recall, _ = sk.precision_recall_curve(y, scores, sample_weight=w)
    for least in (0.1, 0.5, 0.75, 1):
        found = value("recall_at_precision", fit, y, w, min_precision=least)
        assert found == close(recall[precision >= least - 1e-12].max())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", [*RATES, "balanced_accuracy", "accuracy"])
def test_choices_at_a_threshold_in_every_form(seed, name):
    y, scores, w = sample(seed)
    reference = RATES.get(name) or getattr(sk, f"{name}_score")
    expected = close(reference(y, (scores >= 0.3).astype(int), sample_weight=w))
    words = np.array(["stay", "churn"])
    chances = np.where(scores >= 0.3, 0.25, 0.125)
    both = Probabilities(classes=words.tolist(), values=np.column_stack([1 - chances, chances]))
    labels = PredictedLabels(values=words[(scores >= 0.3).astype(int)].tolist())
    assert value(name, Point(values=scores), y, w, threshold=0.3) == expected
    assert value(name, Point(values=(scores >= 0.3) * 1.0), y, w, threshold=5) == expected
    for fit in (both, labels, Point(values=chances)):
        text = words[y].tolist()
        assert value(name, fit, text, w, threshold=0.25, positive_class="churn") == expected


@pytest.mark.parametrize("classes", [4, 40])
@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
def test_averages_over_classes(classes, average):
    rng = np.random.default_rng(classes)
    y, w = rng.integers(classes, size=500), rng.exponential(size=500)
    shares = rng.random((500, classes)) + 0.5 * np.eye(classes)[y]
    shares /= shares.sum(axis=1, keepdims=True)
    fit, chosen = Probabilities(classes=list(range(classes)), values=shares), shares.argmax(axis=1)
    for name, reference in RATES.items():
        expected = close(reference(y, chosen, average=average, sample_weight=w))
        for form in (fit, PredictedLabels(values=chosen.tolist()), Point(values=chosen * 1.0)):
            assert value(name, form, y.tolist(), w, average=average) == expected
    if classes == 4:
        said = {"average": average, "sample_weight": w}
        auc = sk.roc_auc_score(y, shares, multi_class="ovr", **said)
        assert value("auc", fit, y.tolist(), w, average=average) == close(auc)
        precision = sk.average_precision_score(y, shares, **said)
        assert value("average_precision", fit, y.tolist(), w, average=average) == close(precision)


@pytest.mark.parametrize("name", ["average_precision", *RATES])
def test_the_spread_is_the_jackknifes(name):
    y, scores, _ = sample(0, 150)
    y = np.array(y)

    def metric(kept):
        if name in RATES:
            return RATES[name](y[kept], scores[kept] >= 0.5)
        return sk.average_precision_score(y[kept], scores[kept])

    left_out = np.array([metric(np.arange(150) != row) for row in range(150)])
    own = row_scores(traced(Point(values=scores), y.tolist(), threshold=0.5), name)
    assert own - own.mean() == pytest.approx(150 * (left_out.mean() - left_out), abs=1e-9)


@pytest.mark.parametrize("names", [("2", "10"), ("churn", "stay"), ("B", "a", "c10", "c2")])
def test_tied_probabilities_choose_as_predict_does(names):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 2)), rng.choice(names, 400)
    y = y.astype(int) if names[0].isdigit() else y
    model = KNeighborsClassifier(4).fit(x[:200], y[:200])
    chances, said, y = model.predict_proba(x[200:]), model.predict(x[200:]), y[200:]
    first = model.classes_[0]
    for order in (slice(None), slice(None, None, -1)):
        fit = Probabilities(classes=list(names[order]), values=chances[:, order])
        found = value("balanced_accuracy", fit, y.tolist())
        assert found == close(sk.balanced_accuracy_score(y, said))
        assert value("accuracy", fit, y.tolist()) == close(sk.accuracy_score(y, said))
        found = value("f1", fit, y.tolist(), positive_class=str(first), average="binary")
        assert found == close(sk.f1_score(y == first, said == first))


@pytest.mark.parametrize("rounded", [np.float64, np.float32, lambda chances: chances.round(3)])
def test_rounding_splits_no_ties_of_a_ranking(rounded):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1000, 2)), rng.integers(4, size=1000)
    chances, y = KNeighborsClassifier(6).fit(x[:500], y[:500]).predict_proba(x[500:]), y[500:]
    fit = Probabilities(classes=[0, 1, 2, 3], values=rounded(chances).astype(float))
    assert value("auc", fit, y.tolist()) == close(sk.roc_auc_score(y, chances, multi_class="ovr"))
    expected = sk.average_precision_score(np.eye(4)[y], chances)
    assert value("average_precision", fit, y.tolist()) == close(expected)


def test_what_the_policy_must_say():
    y, scores, _ = sample(0)
    assert "f1" not in available(traced(Point(values=scores), y))
    with pytest.raises(RefusalError, match="min_precision"):
        row_scores(traced(Point(values=scores), y), "recall_at_precision")
    with pytest.raises(RefusalError, match="positive_class"):
        row_scores(traced(PredictedLabels(values=["cat", "dog"]), ["cat", "dog"]), "f1")
