#!/usr/bin/env bash
# Compares the library's exported API with the listings in hack/api, and fails on an incompatible change.
# `hack/api.sh update` then adds to the listings, so they always hold all that any release has promised.
#
# A listing is Go source without bodies, so a person can review it and any Go release can compile it.
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh

case ${1:-} in
'' | update) ;;
*)
	echo "usage: hack/api.sh [update]" >&2
	exit 2
	;;
esac

apidiff=$(go_bin golang.org/x/exp/cmd/apidiff v0.0.0-20261121134650-e1094eeca1b5)
make_scratch
cp go.mod go.sum "$scratch"
for pkg in "${library[@]}"; do
	mkdir -p "$scratch/$pkg"
	if [ -e "hack/api/${pkg##*/}.txt" ]; then
		cp "hack/api/${pkg##*/}.txt" "$scratch/$pkg/api.go"
	else
		echo "package ${pkg##*/}" >"$scratch/$pkg/api.go"
	fi
	# Only a package with an assembly file may declare functions without bodies.
	touch "$scratch/$pkg/api.s"
done

broken='' added=''
for pkg in "${library[@]}"; do
	(cd "$scratch" && "$apidiff" -w "$pkg/export" "$pkg")
	report=$("$apidiff" "$scratch/$pkg/export" "$pkg")
	[ -z "$report" ] || printf '%s\n%s\n\n' "$pkg" "$report"
	case $report in
	*'Incompatible changes:'*) broken=1 ;;
	?*) added=1 ;;
	esac
done

if [ -n "$broken" ]; then
	echo "The incompatible changes above would break users' code. Keep the old form beside the new one." >&2
	exit 1
elif [ "${1:-}" = update ]; then
	go run ./hack/apilist hack/api "${library[@]}"
elif [ -n "$added" ]; then
	echo "The API has grown. To promise the additions above, run hack/api.sh update and commit hack/api."
else
	echo "ok: the API is as hack/api lists it"
fi
