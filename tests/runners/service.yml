# A service's pipeline: a matrix, a server, a composite action, a report to upload and a release.
on: push
env:
  STAGE: job
jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        flavour: [one, two]
    steps:
      - uses: actions/checkout@v4
      - uses: ./action
        with:
          env: NPM_TOKEN
          options: |
            --timeout 5m
      - name: Start the server
        id: server
        run: |
          test ! -e ~/flavour
          echo "${{ matrix.flavour }}" > ~/flavour
          python3 -u -m http.server 0 --bind 127.0.0.1 --directory ~ > "$RUNNER_TEMP/server.log" 2>&1 &
          for _ in $(seq 600); do grep -qs port "$RUNNER_TEMP/server.log" && break; sleep 0.1; done
          echo "port=$(grep -o 'port [0-9]*' "$RUNNER_TEMP/server.log" | cut -c6-)" >> "$GITHUB_OUTPUT"
          echo "STAGE=written" >> "$GITHUB_ENV"
      - uses: ./.github/actions/tool
      - name: Test
        id: test
        shell: bash
        working-directory: .github
        run: |
          test "$(curl -s 127.0.0.1:${{ steps.server.outputs.port }}/flavour)" = "${{ matrix.flavour }}"
          mkdir "${{ runner.temp }}/reports"
          tool "$STAGE" > "${{ runner.temp }}/reports/result"
          echo "reports=$RUNNER_TEMP/reports" >> "$GITHUB_OUTPUT"
          echo "::set-env name=STAGE::printed" || true
        continue-on-error: true
      - shell: python
        run: |
          import json, os
          json.load(open(os.environ["GITHUB_EVENT_PATH"]))
          print("python in", os.environ["SBX_SANDBOX"], os.environ["STAGE"])
        env:
          STAGE: step
      - shell: sh -eu {0}
        run: echo "sh in $SBX_SANDBOX"
      - name: Release
        run: test ! -e ~/flavour && echo "released with ${#NPM_TOKEN} letters"
        env:
          NPM_TOKEN: hunter2
      - run: echo "escaped to [$SBX_SANDBOX]"
        shell: /bin/bash -e {0}
      - uses: ./.github/actions/upload
        with:
          path: ${{ steps.test.outputs.reports }}
