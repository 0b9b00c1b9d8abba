name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*' # the container's user does not own the checkout
      - run: bash .ci/run

  packaging:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { versions: oldest, python: "3.11" }
          - { versions: newest, python: "3.15" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/packaging ${{ matrix.versions }} --numprocesses=auto --dist=loadfile

  # Without the tests that need LaTeX, Chromium or POSIX signals.
  other-systems:
    runs-on: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python run.py demo --num-trees 100
      - run: python run.py test tests/grf tests/data tests/rules tests/evaluation tests/study tests/policy
