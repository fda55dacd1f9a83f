name: Release
on:
  push:
    tags: ["v*"]

jobs:
  build:
    strategy:
      matrix:
        os: [macos-latest, windows-latest, ubuntu-24.04]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable
      - run: cargo install --path . --locked --root dist
      - run: cargo install --path app --locked --root dist
      - run: pipx run maturin build --release --out dist/bin
      - uses: actions/upload-artifact@v7
        with:
          name: unsmear-${{ runner.os }}-${{ runner.arch }}
          path: dist/bin
