import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from app.cli.fit_arguments import fit_arguments
from tests.support.server import BIN
from tests.support.shared import DATA, needs_data


@pytest.fixture
def submit(ci, name):
    """The round's answer, or the error."""

    def run(line, *more, status=0, **environment):
        arguments = [*line.split(), *more, "--format", "json"]
        if not {"--observed", "--table", "--hub", "--dataset"} & set(arguments):
            arguments += ["--observed", "obs.csv"]
        result = ci("submit", name, *arguments, status=status, **environment)
        return result.stderr if status == 2 else json.loads(result.stdout)

    return run


@pytest.fixture
def record(client, name):
    return lambda: (list(client.rounds(name)), list(client.history(name)))


def roles(answer):
    return [answer["champion"], *(each["challenger"] for each in answer["verdicts"])]


def test_the_champion_is_the_first_fit_then_the_one_with_its_name(submit, client, name):
    assert "no champion yet" in submit("v1.csv", status=2)
    assert roles(submit("v1.csv v2.csv")) == ["v1", "v2"]
    assert client.champion(name)["name"] == "v1"
    assert roles(submit("v2.csv v1.csv v3.csv")) == ["v1", "v2", "v3"]
    assert roles(submit("v2.csv --promote")) == ["v1", "v2"]
    assert roles(submit("v2.csv v1.csv", status=1)) == ["v2", "v1"]
    assert roles(submit("--champion v2 v3.csv bad.csv")) == ["v2", "v3", "bad"]
    assert "predictions_needed" in submit("later/v3.csv --observed later/obs.csv", status=2)
    assert roles(submit("later/v2.csv later/v3.csv --observed later/obs.csv")) == ["v2", "v3"]


@pytest.mark.parametrize(
    ("earlier", "line"),
    [
        (None, "v1.csv v2.csv"),
        (None, "v1.csv bad.csv v3.csv v2.csv"),
        (None, "--champion v1.csv v2.csv"),
        (None, "--table wide.csv v1 v2"),
        (None, "--observed wide.csv v1 v2"),
        ("v1.csv bad.csv", "v2.csv --artifact-uri s3://b/v2"),
        ("v1.csv bad.csv", "v2.csv v1.csv --artifact-uri s3://b/v2"),
        ("v1.csv bad.csv", "v2.csv v1.csv v3.csv"),
        ("v1.csv bad.csv", "--champion v1 v2.csv v3.csv"),
        ("v1.csv bad.csv", "--table later/wide.csv v2"),
    ],
)
def test_a_rerun_after_the_promotion_changes_nothing(submit, record, earlier, line):
    if earlier:
        submit(earlier, status=1)
    first = submit(f"{line} --promote", GITHUB_SHA="first")
    before = record()
    assert before[1][-1]["champion"] == first["winner"] != "v1"
    assert submit(f"{line} --promote", GITHUB_SHA="second") == first
    assert record() == before


def test_a_stale_first_fit_never_becomes_a_challenger(submit, record):
    submit("v1.csv v2.csv --promote")
    before = record()
    # On the later rows the deposed champion's file would win.
    stale = "v1=later/v3.csv later/v2.csv --observed later/obs.csv --promote"
    assert "already_champion" in submit(stale, status=2)
    assert "champion_mismatch" in submit("v1.csv v3.csv --promote", status=2)
    assert "champion_mismatch" in submit("v3.csv bad.csv --promote", status=2)
    assert "already_champion" in submit("v1.csv v2.csv v3.csv --promote", status=2)
    assert "champion_mismatch" in submit("--champion v1.csv v3.csv", status=2)
    assert record() == before


def test_a_deposed_champion_may_challenge_on_new_rows_when_it_stands_second(submit):
    submit("v1.csv v2.csv --promote")
    answer = submit("later/v2.csv v1=later/v3.csv --observed later/obs.csv --promote")
    assert (roles(answer), answer["winner"]) == (["v2", "v1"], "v1")


@pytest.mark.parametrize(
    ("fits", "stay", "worse"),
    [("even.csv", 1, 0), ("bad.csv", 1, 1), ("even.csv bad.csv", 1, 1), ("bad.csv v2.csv", 0, 0)],
)
def test_exit_status(submit, fits, stay, worse):
    submit(f"v1.csv {fits}", status=stay)
    submit(f"v1.csv {fits} --fail-on worse", status=worse)


def test_reports_are_the_services_own(ci, client, name):
    arguments = ["submit", name, "--observed", "obs.csv", "v1.csv", "even.csv", "--fail-on=worse"]
    printed = ci(*arguments, "--save", "junit=out/a.xml", "--save", "json=a.json").stdout
    round_id = json.loads(Path("a.json").read_text())["id"]
    assert printed == client.report(name, round_id, "text", "worse")
    assert ci(*arguments, "--format=markdown").stdout == client.report(name, round_id, "markdown")
    suite = ElementTree.parse("out/a.xml")
    assert suite.findall(".//testcase")
    assert not suite.findall(".//failure")


def test_facts_reach_their_fits_and_the_ledger(submit, client, name):
    answer = submit(
        "old=v1.csv v2.csv --promote --artifact-uri s3://b/run=7?x=1 --artifact-uri old=s3://b/old "
        "--artifact-digest sha256:ab --n-params 4 --n-params v1.csv=2 --train-end -1 "
        '--metadata a=1,b=2 --metadata {"c":[3]} --metadata old=note=x,y --approved-by release',
        GITHUB_SHA="abc",
        GITHUB_SERVER_URL="https://git.example",
        GITHUB_REPOSITORY="org/repo",
        GITHUB_RUN_ID="9",
    )
    shown = ("name", "artifact_uri", "artifact_digest", "n_params", "metadata")
    assert [[fit[field] for field in shown] for fit in answer["fits"]] == [
        ["old", "s3://b/old", None, 2, {"note": "x,y"}],
        ["v2", "s3://b/run=7?x=1", "sha256:ab", 4, {"a": "1", "b": "2", "c": [3]}],
    ]
    entry = list(client.history(name))[-1]
    assert (entry["commit"], entry["approved_by"]) == ("abc", "release")
    assert entry["ci_run_url"] == "https://git.example/org/repo/actions/runs/9"
    answer = submit("v3.csv", CI_COMMIT_SHA="def", CI_JOB_URL="https://git.example/-/jobs/1")
    assert (answer["commit"], answer["ci_run_url"]) == ("def", "https://git.example/-/jobs/1")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("v1.csv v9.csv", "no file 'v9.csv'"),
        ("v1.csv v2.csv --observed nowhere.csv", "no file 'nowhere.csv'"),
        ("v1.csv ./v1.csv", "NAME=FILE"),
        ("v1.csv v2.csv v3.csv --artifact-uri s3://b/x", "FIT=VALUE"),
        ("v1.csv v2.csv --artifact-uri v7=s3://b/x", "'v7', which is no fit"),
        ("v1.csv v2.csv --metadata oops", "JSON object"),
        ("v1.csv v2.csv --n-params many", "n_params"),
        ("v1.csv v2.csv --train-end 30", "train_end"),
        ("v1.csv v2.csv --decimal dot", "decimal"),
        ("v1.csv v2.csv --save pdf=a.pdf", "FORMAT=FILE"),
        ("v1.csv v2.csv --save text=v2.csv", "overwrite"),
        ("v1.csv v2.csv --observed obs.csv --dataset ds_1", "not both"),
        ("a b --hub later", "model-output"),
        ("v1 v7 --observed wide.csv", "v7"),
        ("v1.csv v2.csv --alpha 0.5", "No such option"),
    ],
)
def test_mistakes_exit_2_and_store_nothing(submit, record, line, cause):
    assert cause in submit(line, status=2)
    assert record() == ([], [])


def test_a_refused_promotion_exits_2(submit, sqlite_server, client, name):
    submit("v1.csv v2.csv")
    token = sqlite_server.new_token("submitter")
    assert "promoter" in submit("v2.csv --promote", status=2, DETHRONE_TOKEN=token)
    assert client.champion(name)["name"] == "v1"


def test_json_fits_name_themselves_and_stored_models_meet_new_rows(submit):
    for file, fit, mean in (("a.json", "far", 3), ("b.json", "near", 0)):
        model = {"type": "sarimax", "order": [0, 0, 0], "trend": "c", "params": [mean, 1]}
        Path(file).write_text(json.dumps({"name": fit, "predictions": {"kind": "model", **model}}))
    assert roles(submit("a.json b.json --holdout-after 9")) == ["far", "near"]
    answer = submit("near --observed later/obs.csv --training obs.csv")
    assert (roles(answer), answer["table"][0]["t_score"]) == (["far", "near"], 60)


def test_files_with_one_name_are_called_as_compare_calls_them(submit):
    typed = ["old/fit.csv", "new/fit.csv"]
    for source, path in zip(("v1.csv", "v2.csv"), map(Path, typed), strict=True):
        path.parent.mkdir()
        path.write_bytes(Path(source).read_bytes())
    offline = [fit.name for fit in fit_arguments(typed, hub=False, table=False)]
    assert roles(submit(" ".join(typed))) == offline == ["old/fit", "new/fit"]


@pytest.mark.parametrize("declared", ["--train-end 0", "--held-out sir,seir"])
def test_a_camdl_tsv_can_be_declared_held_out(submit, declared):
    for run, shift in (("sir", -1), ("seir", 0)):
        lines = [f"{t}\t{t}\t{shift * (2 + t % 3) - 1 / t}\t1\t0.5\t100\n" for t in range(1, 21)]
        Path(f"{run}.tsv").write_text("t\ty_obs\tlog_score\tcrps\tpit\tess\n" + "".join(lines))
    Path("obs.csv").write_text("time,y\n" + "".join(f"{t},{t}\n" for t in range(1, 21)))
    (verdict,) = submit(f"sir.tsv seir.tsv {declared}")["verdicts"]
    assert verdict["conditioning"] == "hold_out_declared"


def test_camdl_runs_are_named_after_their_folders(submit, client):
    for run, shift in (("sir", -1), ("seir", 0)):
        steps = [
            {"t": t, "y_obs": t, "log_score": shift * (2 + t % 3) - 1 / t} for t in range(1, 21)
        ]
        held_out = {"hold_out_tail": {"train_end": 0}}
        trace = {"schema_version": 4, "provenance": "plug_in", "conditioning": held_out}
        Path(run).mkdir()
        Path(run, "prequential.json").write_text(json.dumps(trace | {"steps": steps}))
    Path("obs.csv").write_text("time,y\n" + "".join(f"{t},{t}\n" for t in range(1, 21)))
    assert roles(submit("sir seir/prequential.json")) == ["sir", "seir"]
    answer = client.compare(champion=Path("sir/prequential.json"), challengers=[Path("seir")])
    assert roles(answer) == ["sir", "seir"]


def test_a_closed_pipe_stops_neither_the_promotion_nor_the_status(
    sqlite_server, client, name, folder
):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [BIN / "dethrone-ci", "submit", name, "--observed=obs.csv", "v1.csv", "v2.csv"]
    done = subprocess.run(
        [*command, "--promote"], env=sqlite_server.environment, stdout=write_end, stderr=write_end
    )
    os.close(write_end)
    assert (done.returncode, client.champion(name)["name"]) == (0, "v2")


@needs_data
def test_flusight_through_the_command(submit):
    hub = [
        "--hub",
        DATA / "flusight_2024_25",
        "--target",
        "wk inc flu hosp",
        "--horizons",
        "0,1,2,3",
    ]
    answer = submit("FluSight-baseline FluSight-ensemble --fail-on worse", *hub)
    assert [round(row["score"], 3) for row in answer["table"]] == [1030.500, 685.204]
    assert submit("FluSight-ensemble --fail-on worse", *hub) == answer
    assert "FluSight-baseline" in submit("FluSight-nobody", *hub, status=2)


@needs_data
def test_a_hub_without_the_champion_meets_its_stored_trace(submit, client, name):
    client.update_task(name, {"scale": "log", "common_rows": True})
    hub, read = DATA / "flusight_2024_25", ["--target=wk inc flu hosp", "--horizons=0,1,2,3"]
    submit("FluSight-baseline FluSight-ensemble --promote", "--hub", hub, *read)
    for part in ("target-data", "model-output/UMass-flusion"):
        shutil.copytree(hub / part, Path("hub", part))
    stored = submit("UMass-flusion --hub hub", *read, status=1)
    sent = submit("UMass-flusion", "--hub", hub, *read, status=1)
    assert roles(stored) == roles(sent) == ["FluSight-ensemble", "UMass-flusion"]
    for field in ("favored", "delta", "p_value"):
        assert stored["verdicts"][0][field] == sent["verdicts"][0][field]
    assert stored["verdicts"][0]["evidence"]["rows"] == sent["verdicts"][0]["evidence"]["rows"]


@pytest.mark.parametrize(
    ("line", "judged"),
    [
        ("--table lone.csv v3", ["v1", "v3"]),
        ("--table later/wide.csv v3", ["v1", "v3"]),
        ("--observed lone.csv v3", ["v1", "v3"]),
        ("--observed obs.csv v2", ["v1", "v2"]),
        ("--observed obs.csv v1 v2", ["v1", "v2"]),
    ],
)
def test_columns_and_stored_fits_are_told_apart_in_one_upload(submit, proxy, line, judged):
    pd.read_csv("wide.csv")[["time", "y", "v3"]].to_csv("lone.csv", index=False)
    submit("v1.csv v2.csv")
    assert roles(submit(line, DETHRONE_URL=proxy.url)) == judged
    assert [seen.method for seen in proxy.seen].count("POST") == 1


def test_what_is_said_of_the_round_does_not_restate_a_stored_champion(submit):
    pd.read_csv("wide.csv")[["time", "y", "v3"]].to_csv("lone.csv", index=False)
    submit("v1.csv v2.csv")
    (verdict,) = submit("--table lone.csv v3 --train-end -1")["verdicts"]
    assert [each["train_end"] for each in verdict["evidence"]["stamps"].values()] == [None, -1]
