#!/usr/bin/env bash
# Runs the library's tests for AArch64 under an emulator, and type-checks the crate for macOS and Windows.
#
# On x86-64 Debian, it needs rustup and: apt-get install qemu-user gcc-aarch64-linux-gnu
set -euo pipefail
cd "$(dirname "$0")/.."

checked=(aarch64-apple-darwin x86_64-apple-darwin x86_64-pc-windows-msvc)
rustup target add aarch64-unknown-linux-gnu "${checked[@]}"

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
QEMU_CPU=neoverse-n1 cargo test --target aarch64-unknown-linux-gnu --lib
# This one has no products of bytes.
QEMU_CPU=cortex-a72 cargo test --target aarch64-unknown-linux-gnu --lib fast::

# Nothing is linked, so the libraries in C are taken as built: compiling them would need each system's own headers.
for target in "${checked[@]}"; do
  prebuilt=()
  for library in zstd mimalloc; do
    prebuilt+=(--config "target.$target.$library.rustc-link-lib=[]")
  done
  cargo clippy --target "$target" "${prebuilt[@]}" -- -D warnings
done
