"""Reading options and policy fields as command-line options. The service checks their values."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer

from dethrone_client.errors import bad_input

Command = Callable[..., None]
Options = Mapping[str, tuple[type, str]]

READING: Options = {
    "y_column": (str, "The column of observations."),
    "time_column": (str, "The column of times."),
    "keys": (list, "The columns that, with the time, tell rows apart."),
    "weight_column": (str, "The column of the rows' weights, or `none`."),
    "prediction_column": (str, "The column of predictions."),
    "quantile_level_column": (str, "The column of quantile levels."),
    "sample_id_column": (str, "The column of sample ids."),
    "class_column": (str, "The column of predicted classes."),
    "log_score_column": (str, "The column of log scores."),
    "crps_column": (str, "The column of CRPS values."),
    "pit_column": (str, "The column of PIT values."),
    "loss_column": (str, "The column of losses."),
    "score_column": (str, "The column of your own scores, where higher is better."),
    "interval_level": (str, "The coverage of `lower` to `upper`, such as 0.8, or `none`."),
    "elpd_pointwise_column": (str, "The column of pointwise LOO or WAIC values."),
    "family": (str, "The distribution that the columns describe."),
    "family_column": (str, "The column that names the family."),
    "parameter_columns": (list, "Columns of a family's parameters, each as parameter=column."),
    "table_holds": (str, "What a wide table's model columns hold; `prediction` by default."),
    "date_order": (str, "`dmy`, `mdy` or `ymd`, for a date like 01/02/2025."),
    "time_zone": (str, "The zone of times that name none, such as Europe/Berlin."),
    "decimal": (str, "The decimal mark: `point` or `comma`."),
    "encoding": (str, "The encoding of text files that are not Unicode, such as cp1250."),
    "sheet": (str, "The sheet to read from a workbook."),
    "target": (str, "The hub's target to score."),
    "horizons": (list, "The hub's horizons to score; all of them by default."),
    "output_type": (str, "The hub's output type to score; `quantile` by default."),
    "where": (list, "Keep the hub's forecasts with column=value; may be repeated."),
    "target_file": (str, "The file in the hub's target-data folder to score against."),
    "elpd": (str, "`loo` (the default) or `waic`, for a log-likelihood."),
    "variable": (str, "The observed variable of an ArviZ file that has several."),
    "held_out": (list, "The fits whose unstamped camdl trace was scored on held-out rows."),
}

POLICY: Options = {
    "objective": (str, "The score to compare, such as `log_score`, `crps` or `wis`."),
    "alpha": (float, "The two-sided significance level."),
    "min_effect": (str, "The least gain that may promote, such as 0.1 or 2%."),
    "margin": (str, "Pass a challenger that is shown to be no more than this much worse."),
    "test": (str, "`auto`, `sequential`, `paired_t` or `newey_west`."),
    "independent": (bool, "Treat the steps as independent, not a series."),
    "cluster": (str, "A key column; each of its values is one step."),
    "scale": (str, "`natural`, or `log` to score log1p of predictions and outcomes."),
    "nonnested": (bool, "Also require Vuong's and Clarke's tests."),
    "require_calibration": (bool, "Block a worse-calibrated challenger."),
    "calib_tol": (str, "The tolerated excess of calibration error in nats, or `auto`."),
    "multiplicity": (str, "`bh`, `by`, `holm` or `bonferroni`."),
    "reuse_guard": (bool, "Tighten the level when a holdout is tried again."),
    "min_steps": (int, "The fewest steps that may promote."),
    "guard_slices": (list, "Key columns in which a significantly worse slice blocks."),
    "guard_objectives": (dict, "Other objectives and the tolerated loss, as NAME=VALUE,..."),
    "slice_margin": (str, "The loss that a guarded slice may have."),
    "prove_guards": (bool, "Each guard must be shown to hold."),
    "limits": (dict, "Bounds on numbers in a fit's metadata, as JSON."),
    "require_approval": (bool, "The token that submitted a round may not promote its winner."),
    "common_rows": (bool, "Judge on the rows that all fits share."),
    "allow_mixed_provenance": (bool, "Let a plug-in fit meet a posterior one."),
    "require_sealed": (bool, "Refuse fits that present no seal."),
    "dataset": (str, "The id of the only dataset that rounds may use."),
    "decision_losses": (dict, "For `decision_regret`: each action's loss by class, as JSON."),
    "positive_class": (str, "The class that one column of probabilities is about."),
    "threshold": (float, "The score from which a row is called positive."),
    "average": (str, "Over the classes: `binary`, `macro`, `weighted` or `micro`."),
    "min_precision": (float, "The precision of `recall_at_precision`."),
    "season": (int, "The lag of the naive forecast that scales `mase` and the like."),
    "seed": (int, "Seeds the PIT, filters and resampling."),
    "auto_promote": (bool, "Promote a live trial's winner at once."),
    "settle_after": (str, "The age below which a live step does not count, such as `2 weeks`."),
    "alerts": (dict, "Bounds on the live champion's recent `score` and `coverage`, as JSON."),
}


def with_options(parameter: str, options: Options, panel: str) -> Callable[[Command], Command]:
    """The command receives the options that were given as one dict, in `parameter`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in options}
            values = {
                name: _value(name, options[name][0], value)
                for name, value in given.items()
                if value not in (None, [])
            }
            command(**arguments, **{parameter: values})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != parameter]
        parameters = [*own, *(_option(name, *option, panel) for name, option in options.items())]
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {p.name: p.annotation for p in parameters}
        return gathered

    return decorate


def pairs(name: str, texts: Iterable[str]) -> dict[str, Any]:
    """Each text is a JSON object, or NAME=VALUE,..."""
    found: dict[str, Any] = {}
    try:
        for text in filter(None, texts):
            if text.lstrip().startswith("{"):
                found |= json.loads(text)
            else:
                found |= dict(item.split("=", 1) for item in _items(text))
    except ValueError:
        raise bad_input(f"{flag(name)} takes NAME=VALUE,... or a JSON object.") from None
    return found


def flag(name: str) -> str:
    return f"`--{name.replace('_', '-')}`"


def in_command_terms(message: str) -> str:
    """The service's message, with each field of the request as the option that sets it."""
    message = message.replace("`dataset.file`", flag("observed"))
    message = re.sub(r"a `(hub|table)` upload", r"`--\1`", message)
    return re.sub(r"`read\.(\w+):?", lambda found: flag(found[1])[:-1], message)


def _option(name: str, kind: type, description: str, panel: str) -> inspect.Parameter:
    annotation: Any = list[str] if kind in (list, dict) else kind
    option = typer.Option(help=description, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[annotation | None, option],
    )


def _value(name: str, kind: type, value: Any) -> Any:
    if kind is list:
        return [item for text in value if text for item in _items(text)]
    return pairs(name, value) if kind is dict else value


def _items(text: str) -> list[str]:
    """A lone `name=value` may have commas in its value."""
    return [text] if text.count("=") == 1 else text.split(",")
