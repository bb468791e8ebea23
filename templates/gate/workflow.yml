name: Refusal gate

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the observatory
        env:
          # A git URL or a path. It is on no package index, so never install it by name.
          SOURCE: ${{ vars.OBSERVATORY_SOURCE }}
        # Its own environment, since its packages are named app and jobs, as yours may be.
        run: |
          python -m venv "$RUNNER_TEMP/observatory"
          case "$SOURCE" in
            git+* | https://* | . | ./* | ../* | /*) "$RUNNER_TEMP/observatory/bin/pip" install "$SOURCE" ;;
            *) echo "::error::Set the variable OBSERVATORY_SOURCE to git+URL, or to a ./path"; exit 2 ;;
          esac
          mkdir "$RUNNER_TEMP/commands"
          ln -s "$RUNNER_TEMP/observatory/bin/observatory" "$RUNNER_TEMP/commands"
          echo "$RUNNER_TEMP/commands" >> "$GITHUB_PATH"
      - name: Check the refusal contract
        env:
          MODEL_API_KEY: ${{ secrets.MODEL_API_KEY }}
        run: observatory gate --model my-model --baseline refusal-baseline.json
      - name: Show the report
        if: always() && hashFiles('refusal-baseline-report/report.md') != ''
        run: cat refusal-baseline-report/report.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the replies and reports
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: refusal-gate
          path: refusal-baseline-report/
