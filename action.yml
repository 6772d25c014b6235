name: Dethrone
description: Judges challengers against a task's champion, and promotes the winner if asked to.
branding:
  icon: award
  color: purple

inputs:
  url:
    description: The address of the Dethrone service.
    required: true
  token:
    description: A submitter's token; a promoter's for `promote` and for a task's first round.
    required: true
  task:
    description: The task's name.
    required: true
  command:
    description: Judge `fits` (`submit`), or only look up the task's champion (`champion`).
    default: submit
  fits:
    description: One fit a line, each a FILE, NAME=FILE or name. `submit` needs at least one.
    default: ""
  observed:
    description: The table of observations.
    default: ""
  champion:
    description: The champion's FILE, NAME=FILE or name, to say outright which it is.
    default: ""
  artifact-uri:
    description: Where the challenger is kept; or FIT=URI, one a line.
    default: ""
  promote:
    description: Whether to promote the winner, `true` or `false`.
    default: "false"
  fail-on:
    description: Fail whenever the champion stays (`stay`), or only for a worse fit (`worse`).
    default: stay
  arguments:
    description: More options of `dethrone-ci submit`, quoted as in a shell. Nothing is expanded.
    default: ""
  working-directory:
    description: The folder that file names start from.
    default: "."

outputs:
  decision:
    description: One of `promoted`, `passed` (a winner, not promoted), `stays` and `error`.
    value: ${{ steps.submit.outputs.decision }}
  promoted:
    description: Whether the winner is the champion now, `true` or `false`.
    value: ${{ steps.submit.outputs.promoted }}
  winner:
    description: The winner's name; empty if there is none.
    value: ${{ steps.submit.outputs.winner }}
  artifact-uri:
    description: The winner's artifact.
    value: ${{ steps.submit.outputs.artifact-uri }}
  verdict-id:
    description: The winner's verdict, for `dethrone-ci promote`.
    value: ${{ steps.submit.outputs.verdict-id }}
  round-id:
    description: The stored round.
    value: ${{ steps.submit.outputs.round-id }}
  report:
    description: The path of the Markdown report.
    value: ${{ steps.submit.outputs.report }}
  champion:
    description: The champion's name, from the command `champion`.
    value: ${{ steps.submit.outputs.champion }}
  champion-artifact-uri:
    description: The champion's artifact, from the command `champion`.
    value: ${{ steps.submit.outputs.champion-artifact-uri }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false
    - id: install
      name: Install dethrone-client
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv="$RUNNER_TEMP/dethrone-client"
        "$PYTHON" -I -m venv "$venv"
        python="$venv/bin/python"
        [ -e "$python" ] || python="$venv/Scripts/python.exe"
        "$python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH/client"
        echo "python=$python" >> "$GITHUB_OUTPUT"
    - id: submit
      name: Submit the round
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        DETHRONE_URL: ${{ inputs.url }}
        DETHRONE_TOKEN: ${{ inputs.token }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_FITS: ${{ inputs.fits }}
        INPUT_OBSERVED: ${{ inputs.observed }}
        INPUT_CHAMPION: ${{ inputs.champion }}
        INPUT_ARTIFACT_URI: ${{ inputs.artifact-uri }}
        INPUT_PROMOTE: ${{ inputs.promote }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
      run: |
        "$PYTHON" -I "$GITHUB_ACTION_PATH/action/submit.py"
