# shellcheck shell=bash
# Where things live, and the few helpers that every script uses.
set -euo pipefail
shopt -s inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/kanidm-restore-operator
CHART=$ROOT/deploy/helm/kanidm-restore-operator
export ROOT CACHE CHART
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$CACHE/target}
export K8S_TOOLS=${K8S_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/k8s-tools}
export CLUSTER_STATE=${CLUSTER_STATE:-${TMPDIR:-/tmp}/kanidm-restore-cluster}
export PATH=$K8S_TOOLS/bin:$PATH:/usr/sbin:/sbin:$HOME/.cargo/bin

say() { echo "==> $*" >&2; }
die() { echo "${0##*/}: $*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script, and exits with the given status.
usage() { sed -n '/^# shellcheck/d; 2,/^[^#]/s/^# \?//p' "$0"; exit "$1"; }

need_root() { [ "$(id -u)" = 0 ] || die "$1 needs root: run it again with sudo -E env \"PATH=\$PATH\""; }
need_cargo() { have cargo || die "cargo is missing: install Rust 1.95 or later, for example with rustup"; }

# Cargo judges sources by their age, so in a shared cache it would take another clone's build for ours.
claim_build_cache() {
  local stamp=$CARGO_TARGET_DIR/checkout
  need_cargo
  if [[ -e $stamp && $(<"$stamp") != "$ROOT" ]]; then
    rm -rf "$CARGO_TARGET_DIR"/*/.fingerprint/kanidm-restore-*
  fi
  mkdir -p "$CARGO_TARGET_DIR"
  echo "$ROOT" >"$stamp"
}

# await WHAT CMD...: retries CMD for up to five minutes.
await() {
  local what=$1 deadline=$((SECONDS + 300))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "timed out waiting for $what"
    sleep 0.5
  done
}

# at_exit CMD...: runs CMD when the script ends, however it ends. The last one added runs first.
EXIT_STEPS=()
at_exit() {
  EXIT_STEPS=("$(printf '%q ' "$@")" "${EXIT_STEPS[@]}")
  trap run_exit_steps EXIT
  trap 'exit 130' INT TERM
}
run_exit_steps() {
  local step
  for step in "${EXIT_STEPS[@]}"; do (eval "$step") || true; done
}

# scratch_dir VARIABLE: names in VARIABLE a folder that goes when the script ends.
scratch_dir() {
  printf -v "$1" %s "$(mktemp -d)"
  at_exit rm -rf "${!1}"
}

cluster() { "$ROOT/scripts/cluster" "$@"; }

# Starts the local cluster for the length of this script. One that was there is left up, and replaced if broken.
borrow_cluster() {
  if [ "$(cluster status)" = down ]; then
    say "Starting the local cluster"
    at_exit cluster down
  fi
  cluster up
  at_exit report_broken_cluster
}

# A dead component explains failures that would look like the product's.
report_broken_cluster() {
  local state
  state=$(cluster status) || say "The local cluster is $state"
}
