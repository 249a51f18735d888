#!/usr/bin/env bash
# Checks format, tidiness, types and lint. Arguments name packages; the default is every module.
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh

if [ $# -gt 0 ]; then
	golangci_lint run "$@"
	exit
fi

unformatted=$(gofmt -l .)
if [ -n "$unformatted" ]; then
	printf 'run gofmt -w on:\n%s\n' "$unformatted" >&2
	exit 1
fi
for mod in $(git ls-files --cached --others --exclude-standard go.mod '*/go.mod'); do
	(cd "$(dirname "$mod")" && go mod tidy -diff && go vet ./... && golangci_lint run ./...)
done
