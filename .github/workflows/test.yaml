name: test
on:
  pull_request:
  push:
    branches: [main]
  workflow_call: # A release runs the tests first.
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Keep the control plane's programs between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/sweeper
          key: programs-${{ hashFiles('tests/harness/binaries.py') }}
      - name: Remove the runner's own Helm and kubectl, so that the tests fetch the pinned ones
        run: type -aP helm kubectl | xargs --no-run-if-empty sudo rm --force
      - run: make test
  image:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --tag sweeper . && docker run --rm sweeper --version
