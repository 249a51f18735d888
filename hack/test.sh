#!/usr/bin/env bash
# Runs the tests against a real etcd and kube-apiserver on loopback, and ends with a summary of those
# that were skipped or failed. Arguments go to `go test`; the default is ./...
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh

trade_memory_for_time
use_servers
# A test's etcd need not survive a power cut.
export ETCD_UNSAFE_NO_FSYNC=true
if [ -n "${CI:-}" ]; then
	export KCONVERGE_REQUIRE_SERVERS=1
fi
go_test "${@:-./...}"
