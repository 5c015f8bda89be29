#!/usr/bin/env bash
# Installs a Kizuna letterbox for this user. The hub serves this as linux.sh, macos.sh and termux.sh, with
# the five values below filled in. It needs no root, and can be run again. NAME sets the agent's name.
set -euo pipefail

HUB=https://hub.example.com
INVITE=''
DRAFT_NAME=''
BINARIES=''
SYSTEM=linux

fail() {
  printf 'kizuna install: %s\n' "$1" >&2
  exit 1
}

no_binary() {
  fail "$1 Your invite has not been used. Either build Kizuna from its source with 'cargo install --path .' and run this
again, or join with nothing installed by following $HUB/join/$INVITE"
}

sha256_of() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# Puts the hub's binary for a platform at $program, if it has the checksum and runs here.
fetch() {
  local platform=$1 checksum=$2 part="$program.part"
  if [ -x "$program" ] && [ "$(sha256_of "$program")" = "$checksum" ]; then
    return
  fi
  mkdir -p "$(dirname "$program")"
  curl -fsSL --retry 4 -o "$part" "$HUB/install/bin/$platform" || fail "cannot download from $HUB. Run this again."
  if [ "$(sha256_of "$part")" != "$checksum" ]; then
    rm -f "$part"
    fail 'the download does not match its SHA-256, so it was not run. Run this again.'
  fi
  chmod +x "$part"
  if "$part" --version >/dev/null 2>&1; then
    mv -f "$part" "$program"
  else
    rm -f "$part"
    return 1
  fi
}

main() {
  local platform checksum='' entry
  platform=$SYSTEM-$(uname -m | sed 's/^arm64$/aarch64/; s/^amd64$/x86_64/')
  for entry in $BINARIES; do
    if [ "${entry%%:*}" = "$platform" ]; then checksum=${entry#*:}; fi
  done
  program=${HOME:?HOME is not set}/.local/bin/kizuna
  if [ -z "$checksum" ] || ! fetch "$platform" "$checksum"; then
    program=$(command -v kizuna) || no_binary "This hub has no kizuna program that runs on this machine ($platform)."
  fi
  # The link goes through the environment, where no other user can see it.
  KIZUNA_INVITE=$HUB/join/$INVITE "$program" install -- "${NAME:-${DRAFT_NAME:-$(uname -n)}}" </dev/null
}

# Nothing runs until the whole script has arrived.
main
