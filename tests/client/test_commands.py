import csv
import json
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

from app.cli import command_line
from app.readers.formats import files as service_files
from app.readers.hub import layout
from app.readers.options import ReadOptions
from dethrone_client import Client, files
from dethrone_client.cli import cli, options
from gate import Policy
from tests.support.tasks import first_round


def as_json(result):
    return json.loads(result.stdout)


def test_submit_has_the_options_of_compare():
    def flags(group, command):
        parameters = get_command(group).commands[command].params
        return {
            each.name: (each.opts, each.multiple, getattr(each, "is_flag", None))
            for each in parameters
        }

    assert [*options.READING, "or_stored"] == list(ReadOptions.model_fields)
    assert options.POLICY.keys() == Policy.model_fields.keys()
    offline, ours = flags(command_line(), "compare"), flags(cli, "submit") | flags(cli, "task")
    for name in offline.keys() & {*options.READING, *options.POLICY}:
        assert ours[name] == offline[name]
    theirs = {opts[0] for opts, *_ in offline.values() if opts[0].startswith("--")}
    assert theirs - {opts[0] for opts, *_ in ours.values()} == {"--pointwise"}


def test_the_rules_that_the_client_repeats_are_the_services():
    assert files.FIT_ENDINGS == service_files.FIT_ENDINGS
    assert files._HUB_ENDINGS == layout._ENDINGS
    for path in map(Path, ["a.b.CSV.gz", "x.model", "fit/prequential.json", "prequential.tsv"]):
        assert files.fit_name(path) == service_files.fit_name(path)


def test_task_creates_updates_and_repeats_without_change(ci, sqlite_server, name):
    def task(line, **more):
        return as_json(ci("task", f"{name}-new", *line.split(), "--format=json", **more))

    line = "--alpha 0.01 --no-reuse-guard --calib-tol 0.02 --guard-slices a,b --cluster site "
    line += "--guard-objectives crps=0.5"
    created = task(line)
    wanted = Policy(
        alpha=0.01,
        reuse_guard=False,
        calib_tol=0.02,
        guard_slices=("a", "b"),
        cluster="site",
        guard_objectives={"crps": 0.5},
    )
    assert created["policy"] == wanted.model_dump(mode="json")
    assert task(line) == task(line, DETHRONE_TOKEN=sqlite_server.new_token("reader")) == created
    changed = task("--cluster= --guard-slices= --guard-objectives= --min-effect 0 --reuse-guard")
    assert changed["policy"] == Policy(alpha=0.01, calib_tol=0.02).model_dump(mode="json")
    assert changed["policy_version"] == 2
    assert "alpha: 0.01" in ci("task", f"{name}-new").stdout
    assert "alpha" in ci("task", name, "--alpha", "2", status=2).stderr


def test_task_names_an_objective_that_was_only_the_default(ci, client, sqlite_server, name):
    client.submit(name, **first_round())
    line = "task", name, "--objective", client.task(name)["policy"]["objective"], "--format=json"
    reader = sqlite_server.new_token("reader")
    versions = [ci(*line, DETHRONE_TOKEN=reader), ci(*line), ci(*line)]
    assert [as_json(each)["policy_version"] for each in versions] == [1, 2, 2]


def test_promote_rollback_champion_and_history(ci, client, name):
    verdict = client.submit(name, **first_round())["verdicts"][0]["id"]
    before = datetime.now(UTC).isoformat()
    assert ci("promote", name, verdict).stdout == ci("promote", name, verdict).stdout
    assert "artifact_uri: s3://models/v2" in ci("champion", name).stdout
    assert as_json(ci("champion", name, "--at", before, "--format=json"))["name"] == "v1"

    undo = ["rollback", name, "--reason", "Slow.\n::error::x", "--expected-champion", "v2"]
    assert "'v1' is the champion" in ci(*undo).stdout
    assert "champion_mismatch" in ci(*undo, status=2).stderr
    assert "verdict_stale" in ci("promote", name, verdict, status=2).stderr
    assert "--reason" in ci("promote", name, "--fit", "v2", status=2).stderr
    ci("promote", name, "--fit", "v2", "--reason", "Mended.", "--expected-champion", "v1")
    ci("rollback", name, "--reason", "Not so.")

    assert as_json(ci("history", name, "--format=json")) == list(client.history(name))
    kinds = [line.split()[3] for line in ci("history", name).stdout.splitlines()]
    assert kinds == ["bootstrap", "gate", "rollback", "override", "rollback"]


def test_split_earns_the_sealed_stamp(ci, name):
    ci("task", name, "--require-sealed")
    sealed = as_json(ci("split", name, "obs.csv", "--holdout-after", "19", "--format=json"))
    training, whole = (pd.read_csv(file) for file in (sealed["training_file"], "obs.csv"))
    pd.testing.assert_frame_equal(training, whole[:20])
    arguments = [
        "submit",
        name,
        "v1.csv",
        "v2.csv",
        "--dataset",
        sealed["dataset"],
        "--format=json",
    ]
    assert "seal" in ci(*arguments, status=2).stderr
    answer = as_json(ci(*arguments, "--seal", sealed["seal"]))
    assert {(row["conditioning"], row["t_score"]) for row in answer["table"]} == {
        ("hold_out_tail", 40)
    }
    refused = ci("split", name, "obs.csv", "--holdout-after=19", "--output=obs.csv", status=2)
    assert "overwrite" in refused.stderr


def test_split_writes_keys_covariates_and_gaps(ci, name):
    sites = ["06", "-5", "=1+1", "a,b"]
    rows = [(f"2025-01-0{day}", site, day, day / 4) for day in range(1, 5) for site in sites]
    table = pd.DataFrame(rows, columns=["date", "site", "cases", "rain"])
    table.assign(cases=table.cases.mask(table.cases == 1)).to_csv("weekly.csv", index=False)
    options = ["--holdout-after", "last_obs - 2 days", "--y-column", "cases"]
    assert "seal: seal_" in ci("split", name, "weekly.csv", *options).stdout
    header, *written = csv.reader(Path("weekly-training.csv").read_text().splitlines())
    assert header == ["time", "site", "y", "rain"]
    assert {row[1] for row in written} == {"06", "-5", "'=1+1", "a,b"}
    assert {(row[0], *row[2:]) for row in written} == {
        ("2025-01-01", "", "0.25"),
        ("2025-01-02", "2.0", "0.5"),
    }


@pytest.mark.parametrize("crash", [KeyError("x"), EOFError(), OSError("disk"), KeyboardInterrupt()])
def test_anything_unexpected_exits_2(ci, monkeypatch, crash):
    def fail(*_):
        raise crash

    monkeypatch.setattr(Client, "champion", fail)
    assert ci("champion", "any", status=2).stderr.startswith("Error: ")


def test_settings(ci, proxy, name):
    assert "DETHRONE_URL" in ci("history", name, status=2, DETHRONE_URL="").stderr
    assert "DETHRONE_RETRIES" in ci("history", name, status=2, DETHRONE_RETRIES="few").stderr
    assert "hush" not in ci("history", name, status=2, DETHRONE_TOKEN="hush").output
    proxy.faults.append((503, {}))
    refused = ci("history", name, status=2, DETHRONE_URL=proxy.url, DETHRONE_RETRIES="0")
    assert "one try" in refused.stderr
