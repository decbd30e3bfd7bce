# Copy to .gitlab-ci.yml, and set the variables below.
# requirements.txt pins tagforge: the path of a wheel, or a git URL with a commit.
variables:
  TAGGER: tagger/model.json
  DATA: tagger/jets.parquet
  BUILD_OPTIONS: --budget-ns 100 --clock-mhz 360
  BASELINE: tagger/baseline.json
  VITIS_SETTINGS: /tools/Xilinx/Vitis/2024.1/settings64.sh

default:
  before_script:
    - python3 -m venv .venv
    - source .venv/bin/activate
    - pip install -r requirements.txt

licence-free:
  image: python:3.11  # has g++, unlike the slim image
  timeout: 30 minutes
  script:
    - tagforge build "$TAGGER" --data "$DATA" $BUILD_OPTIONS -o build/core
    - tagforge report build/core --baseline "$BASELINE"
  artifacts:
    when: always
    paths: [build/core]
    reports:
      junit: build/core/junit.xml

vitis:
  needs: [licence-free]
  tags: [vitis]
  resource_group: vitis-licence
  timeout: 4 hours
  script:
    - source "$VITIS_SETTINGS"
    - tagforge synth build/core --design hls --through cosim --require cosim --require hls_budget
  artifacts:
    when: always
    paths:
      - build/core/report.*
      - build/core/summary.md
      - build/core/synth/*.log
    reports:
      junit: build/core/junit.xml
