"""The GitHub Action's script and the GitLab recipe's lines, run against a live service."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.server import ADMIN_TOKEN, clean_environment
from tests.support.shared import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
GITHUB, GITLAB = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)


def bash(script, environment):
    return subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
        env=clean_environment() | environment,
        capture_output=True,
        text=True,
    )


def read_outputs(text):
    """As the runner reads them: NAME=VALUE, or NAME<<END, lines, END."""
    outputs, lines = [], iter(text.splitlines())
    for line in lines:
        name, sign, rest = re.split("(<<|=)", line, maxsplit=1)
        outputs.append((name, rest if sign == "=" else "\n".join(iter(lines.__next__, rest))))
    return outputs


@pytest.fixture
def action(sqlite_server, name, folder):
    def run(**given):
        inputs = {key: spec.get("default") for key, spec in ACTION["inputs"].items()}
        inputs |= {"url": sqlite_server.url, "token": ADMIN_TOKEN, "task": name}
        inputs |= {"observed": "obs.csv"} | {k.replace("_", "-"): v for k, v in given.items()}
        context = {f"${{{{ inputs.{key} }}}}": value for key, value in inputs.items()}
        context["${{ steps.install.outputs.python }}"] = sys.executable
        step = ACTION["runs"]["steps"][-1]
        files = {each: folder / each for each in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        runner = files | {"GITHUB_ACTION_PATH": ROOT, "RUNNER_TEMP": folder}
        done = bash(step["run"], runner | {k: context[v] for k, v in step["env"].items()})

        outputs = read_outputs(files["GITHUB_OUTPUT"].read_text())
        assert [key for key, _ in outputs] == list(ACTION["outputs"]), done.stderr
        first, *log, last = done.stdout.splitlines()
        marker = first.removeprefix("::stop-commands::")
        assert (last, done.stderr) == (f"::{marker}::", "")
        summary = files["GITHUB_STEP_SUMMARY"].read_text()
        assert ADMIN_TOKEN not in done.stdout + summary
        return SimpleNamespace(
            status=done.returncode, outputs=dict(outputs), summary=summary, log="\n".join(log)
        )

    return run


def test_the_action_reports_each_decision(action, client, name):
    tie = action(fits="v1.csv\n\neven.csv\n")
    assert (tie.status, tie.outputs["decision"], tie.outputs["winner"]) == (1, "stays", "")
    assert tie.summary == client.report(name, tie.outputs["round-id"], "markdown")
    assert action(fits="even.csv", fail_on="worse").status == 0

    check = action(fits="v2.csv", artifact_uri="s3://b/v2", arguments="--metadata 'by=a b'")
    assert (check.status, check.outputs["decision"]) == (0, "passed")
    assert client.fit(name, "v2")["metadata"] == {"by": "a b"}
    merged = action(fits="v2.csv", promote="true")
    assert (merged.outputs["promoted"], merged.outputs["artifact-uri"]) == ("true", "s3://b/v2")
    assert client.champion(name)["verdict_id"] == merged.outputs["verdict-id"]
    assert Path(merged.outputs["report"]).read_text() in merged.summary


def test_a_refused_promotion_is_an_error_with_its_report(action, sqlite_server, ci, name):
    ci("submit", name, "--observed=obs.csv", "v1.csv", "v2.csv")
    done = action(fits="v2.csv", promote="true", token=sqlite_server.new_token("submitter"))
    assert (done.status, done.outputs["decision"], done.outputs["promoted"]) == (
        2,
        "error",
        "false",
    )
    assert "promoter" in done.summary
    assert "beats" in done.summary


def test_users_text_stays_text(action):
    Path("httpx.py").write_text("raise SystemExit('The workspace was imported.')")
    odd = "--promote ::error::$(touch ran) `touch ran` <<EOF"
    done = action(fits=f"v1.csv\n{odd}=v2.csv", arguments='--metadata "k=$(touch ran)"')
    assert (done.outputs["winner"], done.outputs["decision"]) == (odd, "passed")
    assert not Path("ran").exists()
    broken = action(fits="<img>.csv", task="a\npromoted=true\n::warning::x")
    assert (broken.status, broken.outputs["promoted"]) == (2, "false")
    assert "&lt;img&gt;.csv" in broken.summary


@pytest.mark.parametrize(
    "mistake",
    [
        {"promote": "yes"},
        {"arguments": "'"},
        {"arguments": "--promote"},
        {"command": "judge"},
        {"fits": ""},
        {"token": ""},
    ],
)
def test_a_bad_input_is_named(action, mistake):
    done = action(**{"fits": "v1.csv\nv2.csv"} | mistake)
    assert (done.status, done.outputs["decision"]) == (2, "error")
    assert f"`{next(iter(mistake))}`" in done.summary


def test_no_expression_is_pasted_into_a_script():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_the_action_and_the_documented_workflow(tmp_path):
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    (workflows / "docs.yml").write_text(GITHUB.replace("OWNER/dethrone@REF", "./"))
    # actionlint checks a composite action's metadata only, so its steps go into a workflow too.
    outputs = {key: spec["value"] for key, spec in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"], "outputs": outputs}
    call = {"inputs": {key: {"type": "string"} for key in ACTION["inputs"]}}
    steps = {"on": {"workflow_call": call}, "jobs": {"steps": job}}
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("check-jsonschema"), reason="check-jsonschema is not on PATH")
def test_the_gitlab_recipe_follows_gitlabs_schema(tmp_path):
    (recipe := tmp_path / "gitlab-ci.yml").write_text(GITLAB)
    schema = ["--builtin-schema", "vendor.gitlab-ci", "--regex-variant", "nonunicode"]
    done = subprocess.run(["check-jsonschema", *schema, recipe], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def new_rows(ci, name):
    """A task with a champion, and a checkout whose `make` predicts rows that it has not met."""
    ci("submit", name, "--observed=obs.csv", "v1.csv", "bad.csv", "--artifact-uri=v1=v1", status=1)
    shutil.copy("later/obs.csv", "observed.csv")
    Path("Makefile").write_text(
        ".PHONY: predictions.csv champion.csv\n"
        "predictions.csv:\n\tcp later/$(FIT).csv $@\n"
        "champion.csv:\n\tcp later/$(if $(filter s3:%,$(CHAMPION_URI)),v2,$(CHAMPION_URI)).csv $@\n"
    )


# The job, its fit and commit, and the champion afterwards. The last is a pipeline run again.
PIPELINES = [
    ("judge", "even", "aaaaaaaa", "v1"),
    ("promote", "even", "aaaaaaaa", "v1"),
    ("judge", "v2", "12345678", "v1"),
    ("promote", "v2", "12345678", "12345678"),
    ("promote", "v2", "12345678", "12345678"),
]


def test_the_github_recipe(sqlite_server, action, client, name, new_rows):
    jobs = yaml.safe_load(GITHUB)["jobs"]
    assert "PROMOTER" not in yaml.safe_dump(jobs["judge"])
    assert jobs["promote"]["environment"]
    context = {
        "vars.DETHRONE_URL": sqlite_server.url,
        "secrets.DETHRONE_TOKEN": sqlite_server.new_token("submitter"),
        "secrets.DETHRONE_PROMOTER_TOKEN": sqlite_server.new_token("promoter"),
    }

    def filled(fields):
        expression = re.compile(r"\$\{\{ (\S+) }}")
        return {k: expression.sub(lambda m: context[m[1]], str(v)) for k, v in fields.items()}

    for job, fit, commit, champion in PIPELINES:
        context["github.sha"] = commit
        for step in jobs[job]["steps"][1:4]:
            if "run" in step:
                assert bash(step["run"], filled(step["env"]) | {"FIT": fit}).returncode == 0
                continue
            done = action(**filled(step["with"]) | {"task": name})
            assert done.status == 0, done.log
            context |= {f"steps.{step['id']}.outputs.{k}": v for k, v in done.outputs.items()}
        assert client.champion(name)["name"] == champion


def test_a_task_with_no_champion_is_an_error_to_look_up(action):
    done = action(command="champion")
    assert (done.status, done.outputs["decision"], done.outputs["champion"]) == (2, "error", "")


def test_the_gitlab_recipe(sqlite_server, client, name, new_rows):
    variables = {
        "TASK": name,
        "DETHRONE_URL": sqlite_server.url,
        "DETHRONE_TOKEN": sqlite_server.new_token("submitter"),
        "DETHRONE_PROMOTER_TOKEN": sqlite_server.new_token("promoter"),
    }
    recipe = yaml.safe_load(GITLAB)
    assert recipe["predict"]["rules"] == recipe["judge"]["rules"] + recipe["promote"]["rules"]
    report = recipe[".submit"]["artifacts"]["reports"]["junit"]
    for job, fit, commit, champion in PIPELINES:
        run = variables | {"CI_COMMIT_SHA": f"{commit}22", "CI_COMMIT_SHORT_SHA": commit}
        assert bash("\n".join(recipe["predict"]["script"]), run | {"FIT": fit}).returncode == 0
        done = bash("\n".join(recipe[job]["script"]), run)
        status = int((job, fit) == ("promote", "even"))
        assert done.returncode == status, done.stderr
        assert len(ElementTree.parse(report).findall(".//failure")) == status
        assert client.champion(name)["name"] == champion
    assert list(client.history(name))[-1]["commit"] == "1234567822"
