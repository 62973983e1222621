name: sweeper
on: pull_request
permissions: {contents: read}
defaults:
  run: {shell: bash}
env:
  SWEEPER_GIT_URL: ${{ vars.SWEEPER_GIT_URL }}
jobs:
  manifests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "git+$SWEEPER_GIT_URL"
      - run: helm template chart | sweeper plan -f - --at +7d -o markdown >> "$GITHUB_STEP_SUMMARY"
  cluster:
    runs-on: ubuntu-latest
    steps:
      - run: pipx install "git+$SWEEPER_GIT_URL"
      - env:
          KUBECONFIG_DATA: ${{ secrets.KUBECONFIG_DATA }}
        run: |
          printenv KUBECONFIG_DATA > "$RUNNER_TEMP/kubeconfig"
          sweeper plan -A --kubeconfig "$RUNNER_TEMP/kubeconfig" -o markdown >> "$GITHUB_STEP_SUMMARY"
