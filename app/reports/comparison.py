"""The comparison table, and each fit's stamps, which would only widen it."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace

from app.reports import numbers
from app.reports.blocks import Item, Section, TableColumn, filled, shortened
from app.reports.view import shows_odds
from app.schemas.results import FitOut, RoundOut, VerdictOut
from gate import TableRow
from gate.checks.stamps import FitStamps
from gate.wording import counted, scale_text
from scoring.metrics import METRICS

_MOST_METADATA = 300


def comparison(answer: RoundOut, verdicts: Sequence[VerdictOut]) -> Section:
    """The champion and these challengers, by rank if there are several. No column is empty."""
    by_name = {row.model: row for row in answer.table}
    rows = [by_name[answer.champion], *(by_name[verdict.challenger] for verdict in verdicts)]

    def figures(field: str, digits: int = 3, decimals: int = 0, sign: bool = False) -> TableColumn:
        values = [getattr(row, field) for row in rows]
        cells = numbers.column(values, digits, decimals=decimals, sign=sign)
        return TableColumn(field, cells, opens_group=field == "delta_elpd")

    columns = [
        TableColumn("model", [row.model for row in rows], numeric=False),
        *(_ranking(rows) if len(verdicts) > 1 else ()),
        figures("score", 4, decimals=3),
        *(_tests(verdicts) if len(verdicts) > 1 else ()),
        *([] if answer.objective == "crps" else [figures("crps", 4)]),
        *([] if answer.objective == "crps" else [figures("delta_crps", sign=True)]),
        TableColumn("pit_cov90", [numbers.percent(row.pit_cov90) for row in rows]),
        figures("elpd", decimals=2),
        figures("mc_se", 2),
        figures("delta_elpd", decimals=2, sign=True),
        figures("se_delta_elpd", decimals=2),
        TableColumn("lag1_autocorr", [_correlation(row.lag1_autocorr) for row in rows]),
    ]
    if shows_odds(answer.objective):
        ratios = (row.delta_elpd if math.isfinite(row.delta_elpd) else math.nan for row in rows)
        columns += [
            TableColumn("lr", list(map(numbers.exp, ratios))),
            figures("decibans", 2, decimals=1, sign=True),
            TableColumn("evidence", ["", *map(_evidence, rows[1:], verdicts)], numeric=False),
        ]
    if len(verdicts) > 1:
        order = sorted(range(len(rows)), key=lambda place: rows[place].rank or math.inf)
        columns = [replace(each, cells=[each.cells[n] for n in order]) for each in columns]
    size = f" on {counted(rows[0].t_score, 'row')}" if rows[0].t_score else ""
    metric = METRICS[answer.objective]
    score = f"{'' if metric.of_whole_sample else 'mean '}{answer.objective}"
    score += scale_text(answer.policy.scale)
    better = "higher" if metric.higher_is_better else "lower"
    title = f"Comparison{size} (score: {score}, {better} is better)"
    return Section(title, columns=filled(columns))


def _ranking(rows: Sequence[TableRow]) -> list[TableColumn]:
    said = {True: "yes", False: "no", None: ""}
    return [
        TableColumn("rank", [str(row.rank or "") for row in rows]),
        TableColumn("in_best_set", [said[row.in_best_set] for row in rows], numeric=False),
    ]


def _tests(verdicts: Sequence[VerdictOut]) -> list[TableColumn]:
    gains = [math.nan, *(verdict.delta for verdict in verdicts)]
    # One that is behind enters the pool as 1, which would read as "no difference".
    p_values = (v.p_adjusted if v.delta > min(v.required_gain, 0) else math.nan for v in verdicts)
    return [
        TableColumn("gain", numbers.column(gains, sign=True)),
        TableColumn("p_adjusted", ["", *map(numbers.p_value, p_values)]),
    ]


def _evidence(row: TableRow, verdict: VerdictOut) -> str:
    """The tier with its direction, unless its rule of thumb would contradict the test."""
    tier = row.evidence or ""
    if tier.startswith("within"):
        return tier if verdict.favored == "tie" else ""
    if not tier or verdict.favored == "tie":
        return ""
    return f"{tier} {'for' if row.delta_elpd > 0 else 'against'}"


def _correlation(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.2f}"


def stamps(answer: RoundOut, verdicts: Sequence[VerdictOut]) -> Section:
    stamped: dict[str, FitStamps] = {}
    for verdict in verdicts:
        if pair := verdict.evidence.stamps:
            stamped |= {verdict.champion: pair.champion, verdict.challenger: pair.challenger}
    told = {
        fit.name: _phrases(fit, stamped[fit.name]) for fit in answer.fits if fit.name in stamped
    }
    shared = [
        each for each in told.get(answer.champion, ()) if all(each in t for t in told.values())
    ]
    items = [Item(", ".join(shared), "both" if len(told) == 2 else "all")]
    items += [
        Item(", ".join(each for each in own if each not in shared), name)
        for name, own in told.items()
    ]
    return Section("Fits", [item for item in items if item.text], detail=True)


def _phrases(fit: FitOut, stamps: FitStamps) -> list[str]:
    metadata = json.dumps(fit.metadata, ensure_ascii=False) if fit.metadata else None
    named = {
        "train_end": stamps.train_end,
        "n_params": stamps.n_params,
        "artifact": fit.artifact_uri,
        "metadata": metadata and shortened(metadata, _MOST_METADATA),
    }
    given = [f"{name} {value}" for name, value in named.items() if value is not None]
    return [stamps.kind, stamps.conditioning, stamps.provenance, *given]
