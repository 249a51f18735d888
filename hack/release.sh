#!/usr/bin/env bash
# Runs the long checks, which a release needs besides .ci/run. A failure does not hide the later steps.
# Arguments name the steps to run; the default is all of them.
#
#   package    install the library from a local git URL and from a zip, and run the quickstart outside the checkout
#   server     the scenarios on an old kube-apiserver
#   suites     controller-runtime's own suites on the fake
#   bench      the tests of the bench module
#   client     the tests on a recent client-go and controller-runtime
#   client-go  the library and the fake, where only client-go is recent
#   next       the main tests on the newest client-go, with the Go that it needs
#   race       the tests under the race detector, with a sample of the slow ones
#   search     the search of the set planner, with one more disturbance than the tests allow
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh
export CI=true

all=(package server suites bench client client-go next race search)
[ $# -gt 0 ] || set -- "${all[@]}"
for name; do
	if [[ $name == *' '* || " ${all[*]} " != *" $name "* ]]; then
		echo "usage: hack/release.sh [STEP...], where a step is one of: ${all[*]}" >&2
		exit 2
	fi
done

for name; do
	case $name in
	package) step "$name" hack/package.sh ;;
	suites) step "$name" hack/suites.sh ;;
	bench) step "$name" hack/test.sh -C bench ./... ;;
	server | client | client-go | next) step "$name" hack/compat.sh "$name" ;;
	race) step "$name" hack/test.sh -race ./... ;;
	search) step "$name" go test ./internal/set/plan -run Invariants -v -timeout 0 -disturbances 3 ;;
	esac
done
end_steps
