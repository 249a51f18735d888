#!/usr/bin/env bash
# Compares kconverge with CreateOrUpdate, bare SSA and Flux's ssa on a real server, and prints Markdown tables.
# bench/doc.go has the method. Arguments go to `go test`:
#
#   -bench REGEXP           Operators, Objects, ClientCPU, Status or Sets; the default is all
#   -rounds N               the default is 5
#   -parents N -others N    Operators: the default is 1,000 parents, beside 2,000 objects of others
#   -operators LIST         Operators: some of controller,createorupdate,ssa,flux
#   -profiles DIR           Operators: writes CPU and heap profiles of each phase into that absolute directory
#   -apps N                 the default is 100 apps, which are 300 objects
#   -set-apps N             the default is 334 apps in one set, which are 1,002 members
#   -cpuprofile cpu.prof    then: go tool pprof -tagfocus 'contender=kconverge..ssa' -tagignore 'phase=create|after|change' cpu.prof
#
# `hack/bench.sh scale` takes a Controller from 1,000 to 10,000 parents instead, on the fake.
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh

make_scratch
once=(-o "$scratch/bench.test" -outputdir "$PWD" -timeout 0 -run '^$' -benchtime 1x)
if [ "${1:-}" = scale ]; then
	go test ./reconcile/ctrlruntime "${once[@]}" -bench Parents "${@:2}"
else
	use_servers
	go test -C bench "${once[@]}" -bench . "$@"
fi
