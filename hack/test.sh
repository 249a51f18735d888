#!/usr/bin/env bash
# Runs the tests against a real etcd and kube-apiserver on loopback.
# Arguments go to `go test`; the default is ./...
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh

use_servers
if [ -n "${CI:-}" ]; then
	export KCONVERGE_REQUIRE_SERVERS=1
fi
# As a default in GOFLAGS, the timeout leaves the first place to -C.
GOFLAGS="-timeout=60m $(go env GOFLAGS)" exec go test "${@:-./...}"
