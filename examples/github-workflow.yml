# SPDX-License-Identifier: GPL-2.0-only
#
# A GitHub Actions workflow for a project that has vhfi as a submodule in
# ./vhfi. Copy it into .github/workflows/, and run your own job in place of ci.sh.

name: RDMA tests
on: [push, pull_request]

jobs:
  rdma:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    env:
      XDG_CACHE_HOME: /cache
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git libibverbs-dev make zstd
      - uses: actions/checkout@v4
        with:
          submodules: true
      # Keeps QEMU and the guests' disk, which take minutes to build.
      - uses: actions/cache@v4
        with:
          path: /cache/vhfi
          key: vhfi-${{ hashFiles('vhfi/VERSION', 'vhfi/tools/build/**') }}
      - run: make -C vhfi install
      - run: /usr/local/share/vhfi/examples/ci.sh
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: capture
          path: ci-output/lab.pcap
