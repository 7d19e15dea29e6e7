#!/usr/bin/env bash
# The body of action.yml. It needs jq, and go unless everyarch is on PATH.
set -euo pipefail

case $INPUT_COMMAND in
verify | release) args=() ;;
*)
  echo "::error::the input command must be verify or release"
  exit 2
  ;;
esac

work=$(mktemp -d "$RUNNER_TEMP/everyarch.XXXXXX")
trap 'rm -f "$work/cosign.key"' EXIT

if ! program=$(command -v everyarch); then
  program=$work/everyarch
  env -u GOOS -u GOARCH GOTOOLCHAIN=auto GOWORK=off GOFLAGS= CGO_ENABLED=0 \
    go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$program" ./cmd/everyarch
fi

# add PREFIX TEXT makes one argument of each line of TEXT.
add() {
  local line
  while read -r line; do
    if [ -n "$line" ]; then args+=("$1$line"); fi
  done <<<"${2//$'\r'/}"
}

add --file= "$INPUT_MANIFESTS"
add --platform= "$INPUT_PLATFORMS"
add --registry= "$INPUT_REGISTRY"
add --tag= "$INPUT_TAGS"
add --keyless= "$INPUT_KEYLESS"
add --public-key= "$INPUT_PUBLIC_KEY"
add "" "$INPUT_FLAGS"
if [ -n "$INPUT_KEY" ]; then
  (umask 077 && printenv INPUT_KEY >"$work/cosign.key")
  args+=("--key=$work/cosign.key")
  export COSIGN_PASSWORD=${INPUT_PASSWORD:-${COSIGN_PASSWORD:-}}
fi
unset INPUT_KEY INPUT_PASSWORD
args+=(--)
add "" "${INPUT_IMAGES//[[:blank:]]/$'\n'}"

if [ "$INPUT_COMMAND" = release ]; then
  # release writes the job summary, and ends with a blank line and then the references.
  "$program" release --format=text "${args[@]}" | tee "$work/output"
  digests=$(awk '{ last = $0 == "" ? "" : last $0 "\n" } END { printf "%s", last }' "$work/output")
else
  # The first run writes annotations and the job summary. The second finds its layers in the cache.
  "$program" verify --format=github "${args[@]}"
  digests=$("$program" verify --format=json "${args[@]}" |
    jq -r '.images[] | select(.digest) | (.ref | sub("@sha256:.*$"; "") | sub(":[^:/]*$"; "") | gsub("[[:cntrl:]]"; "")) + "@" + .digest')
fi

first=${digests%%$'\n'*}
printf 'digest=%s\ndigests<<END\n%s\nEND\n' "${first##*@}" "$digests" >>"$GITHUB_OUTPUT"
