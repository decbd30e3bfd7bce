# Copy to .github/workflows/tagger.yml, and set the variables below.
# requirements.txt pins tagforge: the path of a wheel, or a git URL with a commit.
name: Tagger firmware

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  TAGGER: tagger/model.json
  DATA: tagger/jets.parquet
  BUILD_OPTIONS: --budget-ns 100 --clock-mhz 360
  BASELINE: tagger/baseline.json
  VITIS_SETTINGS: /tools/Xilinx/Vitis/2024.1/settings64.sh

jobs:
  licence-free:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install
        run: pip install -r requirements.txt
      - name: Build, and check every bit and the budget
        run: |
          read -ra options <<< "$BUILD_OPTIONS"
          tagforge build "$TAGGER" --data "$DATA" "${options[@]}" -o build/core
      - name: Compare with the accepted report
        run: |
          set -o pipefail
          tagforge report build/core --baseline "$BASELINE" 2>&1 | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Summary
        if: ${{ !cancelled() && hashFiles('build/core/summary.md') != '' }}
        run: cat build/core/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: core
          path: build/core

  vitis:
    needs: licence-free
    # A pull request may come from a fork, whose code must not run on your machine.
    if: github.event_name != 'pull_request'
    runs-on: [self-hosted, linux]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: core
          path: build/core
      - name: Install
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install -r requirements.txt
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Synthesise and co-simulate
        run: |
          # shellcheck source=/dev/null
          source "$VITIS_SETTINGS"
          tagforge synth build/core --design hls --through cosim --require cosim --require hls_budget
      - name: Summary
        if: ${{ !cancelled() && hashFiles('build/core/summary.md') != '' }}
        run: cat build/core/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: vitis-reports
          path: |
            build/core/report.*
            build/core/junit.xml
            build/core/synth/*.log
