# SPDX-License-Identifier: GPL-2.0-only
#
# A GitHub Actions workflow for a project that has vhfi as a submodule in
# ./vhfi. Copy it into .github/workflows/, and run your own job in place of ci.sh.
# It builds vhfi's bundle once for each version of the submodule.

name: RDMA tests
on: [push, pull_request]

jobs:
  rdma:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - id: vhfi
        run: echo "key=vhfi-$(git -C vhfi rev-parse HEAD)" >>"$GITHUB_OUTPUT"
      - id: bundle
        uses: actions/cache/restore@v4
        with:
          path: vhfi/build
          key: ${{ steps.vhfi.outputs.key }}
      - if: steps.bundle.outputs.cache-hit != 'true'
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          make -C vhfi bundle
      # Saved now, so that a failing test does not lose it.
      - if: steps.bundle.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: vhfi/build
          key: ${{ steps.vhfi.outputs.key }}
      - run: |
          mkdir ~/vhfi
          tar -xf vhfi/build/vhfi-*-x86_64.tar.xz -C ~/vhfi --strip-components=1
          echo ~/vhfi/bin >>"$GITHUB_PATH"
      # Ubuntu 24.04's libraries are older than the guests', so its own compiler will do.
      - run: sudo apt-get update && sudo apt-get install -y libibverbs-dev
      - run: CC=cc ~/vhfi/share/vhfi/examples/ci.sh
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: capture
          path: ci-output/lab.pcap
