#!/usr/bin/env bash
# Checks the library against releases other than the ones that go.mod and hack/test.sh name.
#
#   hack/compat.sh client     test, without servers, on the recent client-go and controller-runtime that bench/go.mod names
#   hack/compat.sh client-go  build the library and test the fake, for a user who raises client-go and nothing else
#   hack/compat.sh next       build the library and run its main tests on the newest client-go, with the Go that it needs
#   hack/compat.sh server     run the scenarios on an old kube-apiserver; further arguments go to `go test`
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh
trade_memory_for_time

# copy_go_mod makes later go commands use a copy of go.mod, and no real server.
copy_go_mod() {
	make_scratch
	cp go.mod go.sum "$scratch"
	GOFLAGS="$(go env GOFLAGS) -modfile=$scratch/go.mod"
	export GOFLAGS
	unset KUBEBUILDER_ASSETS KCONVERGE_NO_SSA_ASSETS KCONVERGE_KUBECTL KCONVERGE_REQUIRE_SERVERS
}

# upgrade MODULE@VERSION...
upgrade() {
	copy_go_mod
	go get "$@"
	go mod tidy
	go list -m k8s.io/client-go sigs.k8s.io/controller-runtime
}

# port_fake_client makes controller-runtime's fake client, which our tests link, compile with client-go v0.38.
# That has moved to structured-merge-diff/v7, and no release of controller-runtime has followed yet.
port_fake_client() {
	local copy=$scratch/controller-runtime
	cp -R "$(go list -m -f '{{.Dir}}' sigs.k8s.io/controller-runtime)" "$copy"
	chmod -R u+w "$copy"
	sed -i.original 's|structured-merge-diff/v6|structured-merge-diff/v7|' "$copy/pkg/client/fake/typeconverter.go"
	go mod edit -replace "sigs.k8s.io/controller-runtime=$copy"
}

case ${1:-} in
client)
	# With every version as the bench module has it, the two share their compiled dependencies.
	# shellcheck disable=SC2046
	upgrade $(awk -v own="$(go list -m)" '/^\t/ && $1 != own { print $1 "@" $2 }' bench/go.mod)
	# The planner's search uses no client.
	go test -vet=off -timeout 30m -skip '^Test(TheInvariantsHold|EachGuardIsNeeded)' ./...
	;;
client-go)
	# The fake links packages of the API server, which then stay at the release that go.mod names.
	copy_go_mod
	compile_without_optimising
	go get k8s.io/client-go@v0.37.2
	for pkg in "${library[@]}"; do
		# Whoever uses controller-runtime has to raise that too.
		[ "$pkg" = ./reconcile/ctrlruntime ] || go build -mod=mod "$pkg"
	done
	go list -m k8s.io/client-go k8s.io/apiextensions-apiserver k8s.io/apiserver
	go test -vet=off -mod=mod ./fake/internal/{server,webhook} ./examples/quickstart
	;;
next)
	export GOTOOLCHAIN=go1.27.3
	upgrade k8s.io/{api,apiextensions-apiserver,apimachinery,client-go}@v0.38.0 sigs.k8s.io/controller-runtime@v0.25.3
	go build "${library[@]}"
	echo "the library builds with $(go env GOVERSION)"
	go test -vet=off -timeout 30m ./merge ./fake ./fake/internal/{server,webhook}
	port_fake_client
	go test -vet=off -timeout 30m ./reconcile/{ctrlruntime,manifest}
	go test -vet=off -timeout 30m ./internal/e2e/scenarios -run '^TestScenarios$/fake'
	;;
server)
	KUBEBUILDER_ASSETS=$(server_bin 1.30.3)
	export KUBEBUILDER_ASSETS
	"$KUBEBUILDER_ASSETS/kube-apiserver" --version
	# Before 1.31, a pod's resource claim has other fields than that scenario sets.
	hack/test.sh ./internal/e2e/scenarios -run '^TestScenarios$/real' -skip TestScenarios/real/exclusive/a-resource-claim-changes-its-source "${@:2}"
	;;
*)
	echo "usage: hack/compat.sh client|client-go|next|server" >&2
	exit 2
	;;
esac
