name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # Neither Cordon nor its tests change a host setting. This runner is thrown away, so the workflow does.
      - name: Write cores to files, and allow user namespaces
        run: sudo sysctl kernel.core_pattern=core kernel.apparmor_restrict_unprivileged_userns=0

      - name: Get micromamba, which the tests install Node 22 with
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/micromamba/micromamba
          init-shell: none

      # The container only supplies Debian 12's packages. The tests make namespaces and cgroups, and start
      # a Docker daemon, whose storage in /tmp cannot lie on an overlay.
      - name: Run the suite
        run: >-
          docker run --rm --init --privileged --cgroupns=host --ulimit core=-1 --env CI=true
          --volume "$RUNNER_TEMP/micromamba/micromamba:/usr/local/bin/micromamba:ro"
          --volume /tmp --volume "$PWD:/src" --workdir /src debian:12
          bash -c '.ci/run && tests/run sanitize'

      - name: Keep the evidence
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: evidence
          path: build/evidence.json
          if-no-files-found: error
