#!/usr/bin/env bash
# Compares kconverge with bare SSA, Flux's ssa and CreateOrUpdate on a real server, and prints Markdown tables.
# bench/doc.go has the method. Arguments go to `go test`:
#
#   -bench REGEXP           Objects, ClientCPU, Status or Sets; the default is all
#   -rounds N -apps N       the default is 5 rounds of 100 apps, which are 300 objects
#   -set-apps N             the default is 334 apps in one set, which are 1,002 members
#   -cpuprofile cpu.prof    then: go tool pprof -tagfocus 'contender=kconverge..ssa' -tagignore 'phase=create|after|change' cpu.prof
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh

use_servers
make_scratch
go test -C bench -o "$scratch/bench.test" -outputdir "$PWD" -timeout 0 -run '^$' -bench . -benchtime 1x "$@"
