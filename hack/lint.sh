#!/usr/bin/env bash
# Checks format, tidiness, types and lint; the linters include go vet's. Arguments name packages; the
# default is both modules. A failure does not hide those after it.
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh
trade_memory_for_time

if [ $# -gt 0 ]; then
	golangci_lint run "$@"
	exit
fi

check_format() {
	local unformatted
	unformatted=$(gofmt -l .) || return
	[ -z "$unformatted" ] || {
		printf 'run gofmt -w on:\n%s\n' "$unformatted" >&2
		return 1
	}
}

# write_workspace joins both modules, on the library's versions of the dependencies that they share. The
# bench module's own are later, so all of Kubernetes' packages would be compiled and analysed a second time.
# hack/release.sh builds it on its own versions.
write_workspace() {
	local client_go
	client_go=$(go list -m -f '{{.Version}}' k8s.io/client-go)
	grep '^go ' bench/go.mod
	printf 'use "%s"\n' "$PWD" "$PWD/bench"
	awk '/^\t/ { print "replace", $1, "=>", $1, $2 }' go.mod
	# Flux imports these two, which work only with client-go of the same release.
	echo "replace k8s.io/cli-runtime => k8s.io/cli-runtime $client_go"
	echo "replace k8s.io/kubectl => k8s.io/kubectl $client_go"
}

make_scratch
write_workspace >"$scratch/go.work"
status=0
check_format || status=1
go mod tidy -diff || status=1
go mod tidy -C bench -diff || status=1
GOWORK=$scratch/go.work golangci_lint run ./... ./bench/... || status=1
exit $status
