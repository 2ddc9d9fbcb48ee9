#!/bin/sh
# Builds the release archives and SHA256SUMS into dist/, or DIST_DIR.
# DIST_TARGETS chooses the systems, as in DIST_TARGETS='linux/amd64 windows/amd64'.
set -eu
cd "$(dirname "$0")/.."

targets=${DIST_TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}
version=$(sed -n 's/^const Version = "\(.*\)"$/\1/p' internal/release/release.go)
: "${version:?internal/release/release.go names no Version}"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/dist"
# Only what git tracks, since deploy/ may also hold secrets.
git archive -o "$stage/manual.tar" HEAD README.md CHANGELOG.md openapi.yaml docs examples deploy

for target in $targets; do
	os=${target%/*} arch=${target#*/}
	name=certd-$version-$os-$arch
	echo "Building $name" >&2
	mkdir "$stage/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch "${GO:-go}" build -trimpath -ldflags='-s -w' -o "$stage/$name/" ./cmd/certd
	tar -xf "$stage/manual.tar" -C "$stage/$name"
	case $os in
	windows) (cd "$stage" && zip -qrX "dist/$name.zip" "$name") ;;
	*) tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$stage/dist/$name.tar.gz" "$name" ;;
	esac
done

(cd "$stage/dist" && sha256sum certd-* >SHA256SUMS)
mkdir -p "${DIST_DIR:=dist}"
mv "$stage"/dist/* "$DIST_DIR"
cat "$DIST_DIR/SHA256SUMS"
