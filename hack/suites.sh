#!/usr/bin/env bash
# Runs controller-runtime's own envtest suites on the fake, with no etcd or kube-apiserver.
# Arguments go to `go test` in controller-runtime's module; the default is the three suites below.
#
# The suites run unchanged. In a copy of the module, envtest starts the fake in place of its control plane.
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh
trade_memory_for_time

[ $# -gt 0 ] || set -- ./pkg/client ./pkg/cache ./pkg/controller/controllerutil
module=$(go list -m) checkout=$PWD
go mod download sigs.k8s.io/controller-runtime
make_scratch
cp -R "$(go list -m -f '{{.Dir}}' sigs.k8s.io/controller-runtime)/." "$scratch"
chmod -R u+w "$scratch"
cd "$scratch"

sed -i.original 's/^func (te \*Environment) Start(/func (te *Environment) startOnCluster(/' pkg/envtest/server.go
cat >pkg/envtest/fake.go <<GO
package envtest

import (
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"$module/fake"
)

func (te *Environment) Start() (*rest.Config, error) {
	cluster, err := fake.Start(fake.Options{Envtest: true})
	if err != nil {
		return nil, err
	}
	te.UseExistingCluster, te.Config = ptr.To(true), cluster.Config()
	return te.startOnCluster()
}
GO
cat "$checkout/go.sum" >>go.sum
go mod edit -replace "$module=$checkout"
go get "$module@v0.0.0"

unset KUBEBUILDER_ASSETS
# -v prints how many specs ran, along with progress that is not worth reading.
GINKGO_NO_COLOR=true go test -mod=mod -vet=off -count=1 -timeout 20m -v "$@" | grep -Ev '^(=== | *--- PASS|(•)*$)'
