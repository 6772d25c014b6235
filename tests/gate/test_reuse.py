from dataclasses import replace

import numpy as np
import pytest

from gate import Policy, judge
from gate.reuse.recurrence import unmatched_by_chance
from scoring.kinds import Distribution, Probabilities, Samples
from tests.support.judged import codes, gains_with_p, given, normal, traced

OLD = given("old", np.zeros(40), time=range(40))
SIZE = 300
ALL = np.arange(SIZE)


class Task:
    """Keeps attempts as the service does."""

    def __init__(self, **policy):
        self.policy, self.earlier = Policy(**policy), []

    def round(self, champion, *challengers):
        judgement = judge(champion, challengers, self.policy, self.earlier)
        self.earlier += [judgement.attempt] if judgement.attempt else []
        return judgement


def with_p(p_value, seed, name=None):
    return given(name or f"c{seed}", gains_with_p(p_value, seed=seed), time=range(40))


def test_each_try_lowers_the_level_and_a_blocked_win_names_the_remedy():
    task = Task(test="paired_t")
    rounds = [task.round(OLD, with_p(p, seed)) for seed, p in enumerate([0.5, 0.5, 0.5, 0.01])]
    assert [each.try_number for each in rounds] == [1, 2, 3, 4]
    levels = [each.verdicts[0].level for each in rounds]
    assert levels == pytest.approx([0.05, 0.05 / 6, 0.05 / 9, 0.05 / 12])
    blocked = rounds[-1].verdicts[0]
    assert (blocked.favored, codes(blocked.reasons)) == ("challenger", ["reuse_guard"])
    assert "fresh rows" in blocked.summary
    assert "fresh rows" in blocked.reasons[0].message
    assert task.round(OLD, with_p(1e-4, 9)).winner == "c9"


def test_with_the_guard_off_tries_are_counted_but_cost_nothing():
    task = Task(test="paired_t", reuse_guard=False)
    last = [task.round(OLD, with_p(0.04, seed)) for seed in range(3)][-1]
    assert (last.try_number, last.verdicts[0].level, last.winner) == (3, 0.05, "c2")


def test_new_rows_restore_the_level_in_proportion():
    task, rng = Task(), np.random.default_rng(0)

    def level(times):
        old, new = (given(name, rng.normal(size=len(times)), time=times) for name in ("old", "new"))
        return task.round(old, new).verdicts[0].evidence.reuse.level

    spans = [range(10), range(10, 20), range(100), range(100), range(100, 150)]
    assert [level(span) for span in spans] == pytest.approx([0.05, 0.05, 0.04, 0.05 / 12, 0.05])


def test_known_predictions_keep_their_level_and_spend_no_try():
    task = Task(test="paired_t")
    task.round(OLD, with_p(0.04, 0))
    for fit in (with_p(0.04, 0, "renamed"), given("copy", np.zeros(40), time=range(40))):
        assert task.round(OLD, fit).attempt is None
    mixed = task.round(OLD, with_p(0.04, 0), with_p(0.04, 1))
    assert mixed.try_number == 2
    assert [(each.level, each.promote) for each in mixed.verdicts] == [
        (0.05, True),
        (0.05 / 6, False),
    ]
    assert task.round(OLD, with_p(0.04, 1, "again")).verdicts[0].level == 0.05 / 6
    task.policy = Policy(test="paired_t", alpha=0.01)
    assert task.round(OLD, with_p(0.04, 0)).verdicts[0].level == 0.01


def test_a_challenger_cannot_leave_its_crowd_behind():
    task = Task(test="paired_t")
    crowd = task.round(OLD, with_p(0.02, 0), *(with_p(0.9, seed) for seed in range(1, 10)))
    alone = task.round(OLD, with_p(0.02, 0, "alone")).verdicts[0]
    assert alone.p_adjusted == crowd.verdicts[0].p_adjusted == pytest.approx(0.2)
    assert codes(alone.reasons) == ["multiplicity"]


def test_known_winners_do_not_ease_the_pool_for_newcomers():
    task, winners = Task(test="paired_t"), [with_p(1e-9, seed) for seed in range(20)]
    task.round(OLD, *winners)
    newcomers = [with_p(0.015, 20), *(with_p(0.9, seed) for seed in range(21, 25))]
    lucky = task.round(OLD, *newcomers, *winners).verdicts[0]
    assert (lucky.p_adjusted, lucky.promote) == (pytest.approx(0.075), False)


def test_shuffling_a_series_with_no_times_does_not_hide_its_dependence():
    task, gains = Task(), np.sort(gains_with_p(0.01))
    old = given("old", np.zeros(40))
    assert task.round(old, given("new", gains)).winner is None
    shuffled = given("new", np.random.default_rng(0).permutation(gains))
    assert judge(old, [shuffled], Policy()).winner == "new"
    assert task.round(old, shuffled).winner is None


class Holdout:
    """Rows on which a fixed champion meets a new challenger in each round."""

    def __init__(self, kind, seed):
        self.kind, self.rng = kind, np.random.default_rng(seed)
        self.x = self.rng.normal(size=SIZE)
        if "binary" in kind:
            self.y = self.rng.random(SIZE) < self.chance(self.x)
        elif "counts" in kind:
            self.y = self.rng.poisson(np.exp(2 + self.x / 2))
        else:
            self.y = self.x + self.rng.normal(size=SIZE)

    def chance(self, x):
        return 1 / (1 + np.exp(3 * ("rare" in self.kind) - x))

    def fits(self, rows, **columns):
        x, y = self.x[rows], self.y[rows]
        old = np.zeros(len(x)) if "constant" in self.kind else x
        new = x + self.rng.normal(size=len(x))
        return self.fit("old", old, y, columns), self.fit("new", new, y, columns)

    def fit(self, name, x, y, columns):
        if "scores" in self.kind:
            return given(name, -((y - x) ** 2), **columns)
        if "redrawn" in self.kind:
            predictions = Samples(draws=x[:, None] + self.rng.normal(size=(len(x), 5)))
        elif "binary" in self.kind:
            values = np.column_stack([1 - self.chance(x), self.chance(x)])
            predictions = Probabilities(classes=[0, 1], values=values)
        elif "counts" in self.kind:
            jitter = self.rng.normal(size=len(x)) * 1e-9 * ("jittered" in self.kind)
            predictions = Distribution(
                family="poisson", params={"mean": np.exp(2 + x / 2 + jitter)}
            )
        else:
            return normal(name, x, 1, y=y, **columns)
        return traced(name, predictions, y=y, **columns)


TELLING = ["continuous", "binary", "rare binary", "counts", "jittered counts", "scores", "redrawn"]
VAGUE = ["constant binary", "redrawn binary", "redrawn counts"]
LAYOUTS = {
    "bare": lambda rows, again: {},
    "ids": lambda rows, again: {"keys": {"row" if again else "id": rows.tolist()}},
    "ids and a new constant": lambda rows, again: {
        "keys": {"id": rows.tolist(), **({"run": ["2"] * len(rows)} if again else {})}
    },
    "time and a renamed key": lambda rows, again: {
        "time": rows // 3,
        "keys": {"place" if again else "site": (rows % 3).tolist()},
    },
    "time and prefixed keys": lambda rows, again: {
        "time": rows // 3,
        "keys": {"site": [f"{again}-{site}" for site in rows % 3]},
    },
    "time and a new constant": lambda rows, again: {
        "time": rows,
        "keys": {"run": ["2"] * len(rows)} if again else None,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", TELLING + VAGUE)
def test_shuffling_dropping_and_renaming_do_not_reset_the_guard(kind, layout):
    task, holdout = Task(), Holdout(kind, 0)
    for number in (1, 2, 3):
        rows = holdout.rng.permutation(SIZE)[4:]
        judgement = task.round(*holdout.fits(rows, **LAYOUTS[layout](rows, number > 1)))
        assert judgement.try_number == number
    assert judgement.verdicts[0].level == pytest.approx(0.05 / 9)


@pytest.mark.parametrize("kind", ["continuous", "binary", "counts", "scores", "redrawn"])
def test_numbering_shuffled_rows_afresh_does_not_reset_the_guard(kind):
    task, holdout = Task(), Holdout(kind, 0)
    task.round(*holdout.fits(ALL, keys={"id": ALL.tolist()}))
    shuffled = holdout.rng.permutation(SIZE)[4:]
    assert task.round(*holdout.fits(shuffled, keys={"id": ALL[4:].tolist()})).try_number == 2


@pytest.mark.parametrize(
    ("kind", "layout"),
    [*((kind, "bare") for kind in TELLING), *((kind, "ids") for kind in TELLING + VAGUE)],
)
def test_fresh_holdouts_get_the_full_level_even_with_the_same_ids(kind, layout):
    task = Task()
    for seed in range(8):
        judgement = task.round(*Holdout(kind, seed).fits(ALL, **LAYOUTS[layout](ALL, False)))
        assert (judgement.try_number, judgement.verdicts[0].level) == (1, 0.05)


def against_a_constant(y, seed, **columns):
    new = np.random.default_rng(seed).normal(size=len(y))
    return normal("old", 0, 9, y=y, **columns), normal("new", new, 9, y=y, **columns)


def test_fresh_counts_under_a_constant_champion_are_told_from_a_retry():
    rng, tries = np.random.default_rng(0), []
    for _ in range(10):
        task, y = Task(), rng.poisson(5, 800)
        for seed, rows in enumerate((y[:400], y[400:], rng.permutation(y[:400])[8:])):
            tries.append(task.round(*against_a_constant(rows, seed)).try_number)
    assert tries == [1, 1, 2] * 10


@pytest.mark.parametrize("ids", [True, False])
def test_many_zeros_do_not_hide_a_partial_overlap(ids):
    task, rain = Task(), np.maximum(np.random.default_rng(0).normal(size=150), 0)
    for seed, rows in enumerate((np.arange(100), np.arange(50, 150))):
        keys = {"id": rows.tolist()} if ids else None
        judgement = task.round(*against_a_constant(rain[rows], seed, keys=keys))
    assert judgement.try_number == 2
    assert not ids or judgement.verdicts[0].evidence.reuse.new_share == 0.5


def test_a_few_rows_are_recognized_in_a_much_larger_round():
    y = np.random.default_rng(0).normal(size=2010)
    for first, second in ((y[:2000], y[1990:]), (y[1990:], y[:2000])):
        task = Task()
        task.round(*against_a_constant(first, 0))
        assert task.round(*against_a_constant(second, 1)).try_number == 2


def test_the_expected_mismatch_of_two_samples_agrees_with_simulation():
    rng, counts = np.random.default_rng(0), np.array([5, 40, 100, 1, 2])
    few, many = (rng.poisson(counts * share, (50_000, 5)) for share in (100 / 148, 1))
    simulated = np.maximum(few - many, 0).sum(axis=1).mean()
    assert unmatched_by_chance(counts, 100) == pytest.approx(simulated, rel=0.03)


def test_a_copy_of_a_champion_with_an_impossible_row_spends_no_try():
    old, copy = (given(name, [-np.inf, *range(10)]) for name in ("old", "copy"))
    judgement = Task().round(old, copy)
    assert (judgement.attempt, codes(judgement.verdicts[0].reasons)) == (None, ["identical"])


def test_another_site_at_the_same_times_is_fresh_but_a_revision_is_not():
    task = Task()
    tries = [
        task.round(*Holdout("binary", seed).fits(ALL, time=ALL, keys={"site": site * SIZE}))
        for seed, site in enumerate("aba")
    ]
    assert [each.try_number for each in tries] == [1, 1, 2]


@pytest.mark.parametrize("kind", TELLING + VAGUE)
def test_prefixing_the_ids_does_not_reset_the_guard_and_new_ids_are_fresh(kind):
    task, tries = Task(), []
    for run, seed in enumerate((0, 0, 0, 1, 2)):
        holdout = Holdout(kind, seed)
        holdout.rng = np.random.default_rng(100 + run)
        ids = [f"run{run}-{row}" for row in ALL]
        tries.append(task.round(*holdout.fits(ALL, keys={"id": ids})).try_number)
    assert tries == [1, 2, 3, 1, 1]


@pytest.mark.parametrize("kind", ["continuous", "rare binary", "constant binary", "counts"])
def test_other_sites_at_the_same_times_are_fresh(kind):
    task = Task()
    for seed in range(8):
        sites = {"site": (ALL % 10 + 10 * seed).tolist()}
        assert (
            task.round(*Holdout(kind, seed).fits(ALL, time=ALL // 10, keys=sites)).try_number == 1
        )


def test_a_round_that_could_not_have_promoted_spends_no_try():
    task, holdout = Task(), Holdout("continuous", 0)
    assert task.round(*holdout.fits(ALL[:5], time=ALL[:5])).attempt is None
    inside = [replace(fit, conditioning="in_sample") for fit in holdout.fits(ALL, time=ALL)]
    assert task.round(*inside).attempt is None
    assert task.round(*holdout.fits(ALL, time=ALL)).verdicts[0].level == 0.05


def test_the_same_forecasts_on_revised_outcomes_spend_no_try():
    task, y = Task(), np.random.default_rng(0).normal(size=50)
    for revised in (y, y + 0.01, y * 1.1):
        judgement = task.round(*against_a_constant(revised, 1, time=range(50)))
        assert (judgement.try_number, judgement.verdicts[0].level) == (1, 0.05)
    assert task.round(*against_a_constant(y, 2, time=range(50))).try_number == 2
