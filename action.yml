name: Handrail check
description: Say what each file of an OpenHands configuration will really do.
branding:
  icon: shield
  color: green
inputs:
  directory:
    description: The project, plugin or marketplace to check.
    default: "."
  fail-on:
    description: "error, warning, note or never. Default: as in .handrail/check.yaml, or warning."
    default: ""
  sarif:
    description: Also write the findings to this file, as SARIF.
    default: ""
  test:
    description: With "true", also run the cases in .handrail/tests. That executes the hooks.
    default: "false"
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install Handrail
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/handrail"
        "$RUNNER_TEMP/handrail/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Check
      shell: bash
      # Inputs arrive as variables, so that none can become part of the script.
      env:
        DIRECTORY: ${{ inputs.directory }}
        FAIL_ON: ${{ inputs.fail-on }}
        SARIF: ${{ inputs.sarif }}
        TEST: ${{ inputs.test }}
      run: |
        handrail="$RUNNER_TEMP/handrail/bin/handrail"
        if [ -n "$SARIF" ]; then
          "$handrail" check --format sarif --fail-on never -- "$DIRECTORY" > "$SARIF"
        fi
        "$handrail" check --format github ${FAIL_ON:+--fail-on "$FAIL_ON"} -- "$DIRECTORY"
        if [ "$TEST" = true ]; then
          "$handrail" test --trust -- "$DIRECTORY"
        fi
