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

# lint_bench checks the bench module on the library's versions of the dependencies that they share. Its
# own are later, so all of Kubernetes' packages would be compiled and analysed a second time.
# hack/release.sh builds it on its own versions.
lint_bench() {
	local modfile=$scratch/go.mod client_go
	client_go=$(go list -m -f '{{.Version}}' k8s.io/client-go) || return
	cat go.sum bench/go.sum >"$scratch/go.sum"
	{
		cat bench/go.mod
		awk '/^\t/ { print "replace", $1, "=>", $1, $2 }' go.mod
		# Flux imports these two, which work only with client-go of the same release.
		echo "replace k8s.io/cli-runtime => k8s.io/cli-runtime $client_go"
		echo "replace k8s.io/kubectl => k8s.io/kubectl $client_go"
	} >"$modfile"
	(cd bench && GOFLAGS="$(go env GOFLAGS) -mod=mod -modfile=$modfile" golangci_lint run ./...)
}

make_scratch
status=0
check_format || status=1
go mod tidy -diff || status=1
go mod tidy -C bench -diff || status=1
golangci_lint run ./... || status=1
lint_bench || status=1
exit $status
