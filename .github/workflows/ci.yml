name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: debian:12
      # The tests trace processes, open perf events, and make namespaces and mounts.
      options: --privileged --init
    steps:
      - run: apt-get update && apt-get install -y git ca-certificates curl bzip2 nodejs npm
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  static-binaries:
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      matrix:
        architecture: [amd64, arm64, armhf, armel]
    steps:
      - uses: actions/checkout@v4
      - run: cmd/install/static ${{ matrix.architecture }}
      - uses: actions/upload-artifact@v4
        with:
          name: unspool-${{ matrix.architecture }}
          path: build/static-${{ matrix.architecture }}/unspool

  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: tests/macos/check
