#!/usr/bin/env bash
# Builds release archives and their checksums. Needs Go, git and tar.
set -euo pipefail

usage() {
	cat >&2 <<'END'
usage: release.sh [OS/ARCH...]    by default Linux and macOS (darwin), on amd64 and arm64

VERSION      what "weir version" prints (git describe)
RELEASE_DIR  where the archives go (dist in the checkout)
END
	exit 2
}

targets=("$@")
(($#)) || targets=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)
for target in "${targets[@]}"; do
	[[ $target =~ ^(linux|darwin)/[a-z0-9]+$ ]] || usage
done

checkout=$(cd "$(dirname "$0")/.." && pwd)
version=${VERSION:-$(git -C "$checkout" describe --tags --always --dirty)}
if [[ ! $version =~ ^[A-Za-z0-9][A-Za-z0-9._+-]*$ ]]; then
	echo "release.sh: the version '$version' must be letters, digits, '.', '_', '+' and '-'" >&2
	exit 2
fi
out=${RELEASE_DIR:-$checkout/dist}
mkdir -p "$out"
out=$(cd "$out" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$checkout"

archives=()
for target in "${targets[@]}"; do
	name=weir_${version}_${target/\//_}
	mkdir -p "$work/$name"
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath -o "$work/$name/weir" \
		-ldflags "-s -w -X $(go list -m)/internal/service/cli.release=$version" ./cmd/weir
	# Only tracked files, so that nothing private that lies in these folders is shipped.
	git ls-files -z README.md 'LICENSE*' docs examples ':!*_test.go' | tar -cf - --null -T - | tar -xf - -C "$work/$name"
	COPYFILE_DISABLE=1 tar -czf "$out/$name.tar.gz" --owner=0 --group=0 -C "$work" "$name"
	archives+=("$name.tar.gz")
	echo "$out/$name.tar.gz"
done

cd "$out"
if command -v sha256sum >/dev/null; then checksum=(sha256sum); else checksum=(shasum -a 256); fi
"${checksum[@]}" "${archives[@]}" >"weir_${version}_checksums.txt"
