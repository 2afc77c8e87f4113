# shellcheck shell=bash
# Builds the operator and the server under test, and loads their images into the local cluster.

OPERATOR=kanidm-restore-operator

# compile_operator DIR: puts the static binary in DIR. IMAGE_PROFILE is release (default) or dev.
compile_operator() {
  local profile binary
  claim_build_cache
  case ${IMAGE_PROFILE:-release} in
    release) profile=release ;;
    # The same code as dev, but with the features that tests turn on, so nothing is compiled twice.
    dev) profile="test" ;;
    *) die "IMAGE_PROFILE is '$IMAGE_PROFILE': it must be release or dev" ;;
  esac
  # Flags after -- apply to the final link alone, so every library is reused.
  binary=$(cargo rustc --locked --manifest-path "$ROOT/Cargo.toml" --profile "$profile" -p $OPERATOR --bin $OPERATOR \
    --message-format json-render-diagnostics -- -C target-feature=+crt-static -C strip=symbols |
    jq -r '.executable // empty')
  install -m 755 "$binary" "$1/$OPERATOR"
  if readelf --program-headers "$1/$OPERATOR" | grep -q INTERP; then die "the operator was not linked statically"; fi
}

# archive_operator DIR NAME FILE: builds the Dockerfile's last stage around the binary in DIR.
archive_operator() {
  local store
  have buildah || die "buildah is missing: run scripts/setup"
  scratch_dir store
  buildah --root "${store:?}/root" --runroot "$store/run" --storage-driver vfs \
    build --quiet --isolation chroot --timestamp 0 --build-context "build=$1" \
    --file "$ROOT/Dockerfile" --tag "docker-archive:$store/image.tar:$2" "$1" >/dev/null
  mv "$store/image.tar" "$3"
}

# Images are tagged by content, so that one cluster can hold several builds and load each once.
content_tag() { cat "$@" | cksum | { read -r sum size && printf 'b%08x%x' "$sum" "$size"; }; }

# Sets OPERATOR_IMAGE, and OPERATOR_BINARY to the binary in it.
load_operator_image() {
  local dir
  say "Building the operator"
  scratch_dir dir
  IMAGE_PROFILE=${IMAGE_PROFILE:-dev} compile_operator "${dir:?}"
  export OPERATOR_BINARY=$dir/$OPERATOR
  OPERATOR_IMAGE=localhost/$OPERATOR:$(content_tag "$OPERATOR_BINARY" "$ROOT/Dockerfile")
  export OPERATOR_IMAGE
  if cluster has "$OPERATOR_IMAGE"; then return; fi
  archive_operator "$dir" "$OPERATOR_IMAGE" "$dir/image.tar"
  cluster load "$dir/image.tar"
}

# Builds the stand-in unless KANIDMD names a real server. Sets KANIDMD and SERVER_NAME.
choose_server_binary() {
  if [ -n "${KANIDMD:-}" ]; then
    [[ -f $KANIDMD && -x $KANIDMD ]] || die "KANIDMD is '$KANIDMD', which is not a program"
    [ -d "${KANIDM_UI:-}" ] || die "set KANIDM_UI to the web folder of that kanidmd (server/core/static in its source)"
    KANIDMD=$(realpath "$KANIDMD")
    SERVER_NAME="the real kanidmd at $KANIDMD"
  else
    say "Building the stand-in server (several minutes the first time)"
    CARGO_TARGET_DIR=$CACHE/stand-in cargo build --locked --manifest-path "$ROOT/tests/stand-in/Cargo.toml"
    KANIDMD=$CACHE/stand-in/debug/kanidmd
    KANIDM_UI=
    SERVER_NAME="the stand-in (Kanidm's own database and replication engine; set KANIDMD or KANIDM_IMAGE for the real server)"
  fi
  export KANIDMD SERVER_NAME
}

# Sets SERVER_IMAGE and SERVER_NAME, from KANIDM_IMAGE, else KANIDMD, else the stand-in.
load_server_image() {
  if [ -n "${KANIDM_IMAGE:-}" ]; then load_published_server; else load_server_binary; fi
  export SERVER_IMAGE SERVER_NAME
}

load_published_server() {
  local id dir
  SERVER_NAME="the image $KANIDM_IMAGE"
  id=$(buildah pull --quiet --policy missing "$KANIDM_IMAGE") ||
    die "cannot pull KANIDM_IMAGE '$KANIDM_IMAGE': give its full name, registry included"
  SERVER_IMAGE=localhost/kanidm:b${id:0:16}
  if cluster has "$SERVER_IMAGE"; then return; fi
  scratch_dir dir
  buildah push --quiet "$id" "docker-archive:$dir/image.tar:$SERVER_IMAGE"
  cluster load "$dir/image.tar"
}

# copy_libraries PROGRAM DIR: copies its shared libraries to the same paths under DIR. A static one has none.
copy_libraries() {
  { ldd "$1" || true; } | { grep -o '/[^ ]* (0x' || true; } | cut -d' ' -f1 | xargs -r cp --parents -L -t "$2"
}

# Laid out like Kanidm's own image: the binary, its libraries, the web folder, and no shell.
load_server_binary() {
  [ -n "${SERVER_NAME:-}" ] || choose_server_binary
  SERVER_IMAGE=localhost/kanidm:$(content_tag "$KANIDMD")
  load_kanidmd "$KANIDMD" "$SERVER_IMAGE"
}

# Sets EARLIER_SERVER_IMAGE to a server of the series before, if there is one.
load_earlier_server() {
  if [ -n "${KANIDMD_EARLIER:-}" ]; then
    export EARLIER_SERVER_IMAGE
    EARLIER_SERVER_IMAGE=localhost/kanidm:$(content_tag "$KANIDMD_EARLIER")
    load_kanidmd "$KANIDMD_EARLIER" "$EARLIER_SERVER_IMAGE"
  elif [[ $SERVER_NAME = "the stand-in"* ]]; then
    export EARLIER_SERVER_IMAGE=$SERVER_IMAGE-earlier
    load_kanidmd "$KANIDMD" "$EARLIER_SERVER_IMAGE" '{"Env": ["STAND_IN_RELEASE=earlier"]}'
  fi
}

# load_kanidmd PROGRAM IMAGE [CONFIG]
load_kanidmd() {
  local dir
  if cluster has "$2"; then return; fi
  scratch_dir dir
  chmod 755 "$dir"
  mkdir "$dir/sbin" "$dir/hpkg"
  strip -o "$dir/sbin/kanidmd" "$1"
  copy_libraries "$1" "$dir"
  [ -z "${KANIDM_UI:-}" ] || cp -rL "$KANIDM_UI/." "$dir/hpkg"
  cluster image "$2" "$dir" "${@:3}"
}

# add_program FILE NAME DIR: puts a program and its libraries into the image folder DIR.
add_program() {
  mkdir -p "$3/sbin" "$3/tmp"
  chmod 755 "$3"
  strip -o "$3/sbin/$2" "$1"
  copy_libraries "$1" "$3"
}

# Kaniop's restore needs a shell in the server's image, and gives kanidmd no origin and no TLS files.
load_kaniop() {
  local operator server
  [[ -x $KANIOP && -f ${KANIOP_CRDS:-} && -n ${KANIDM_UI:-} ]] ||
    die "KANIOP must be a program, KANIOP_CRDS a file, and the server a real kanidmd"
  export KANIOP_IMAGE KANIOP_SERVER_IMAGE=$SERVER_IMAGE-shell
  KANIOP_IMAGE=localhost/kaniop:$(content_tag "$KANIOP")
  if ! cluster has "$KANIOP_IMAGE"; then
    scratch_dir operator
    add_program "$KANIOP" kaniop "${operator:?}"
    cluster image "$KANIOP_IMAGE" "$operator"
  fi
  if ! cluster has "$KANIOP_SERVER_IMAGE"; then
    scratch_dir server
    add_program "$KANIDMD" kanidmd "${server:?}"
    cp -rL "$KANIDM_UI" "$server/hpkg"
    install -D /bin/busybox "$server/bin/sh"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=idm.example.com \
      -keyout "$server/key.pem" -out "$server/chain.pem" 2>/dev/null
    install -D /dev/stdin "$server/usr/sbin/kanidmd" <<'END'
#!/bin/sh
export KANIDM_ORIGIN="${KANIDM_ORIGIN:-https://idm.example.com}"
export KANIDM_TLS_CHAIN="${KANIDM_TLS_CHAIN:-/chain.pem}" KANIDM_TLS_KEY="${KANIDM_TLS_KEY:-/key.pem}"
exec /sbin/kanidmd "$@"
END
    cluster image "$KANIOP_SERVER_IMAGE" "$server"
  fi
  at_exit cluster run kubectl delete --wait=false -f "$KANIOP_CRDS"
  cluster run kubectl apply --server-side --force-conflicts -f "$KANIOP_CRDS" >/dev/null
}
