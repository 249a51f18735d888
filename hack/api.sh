#!/usr/bin/env bash
# Compares the library's exported API with the listings in hack/api, and fails on an incompatible change.
# `hack/api.sh update` rewrites the listings.
#
# A listing is Go source without bodies, so a person can review it and any Go release can compile it.
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh

case ${1:-} in
'') ;;
update) go run ./hack/apilist hack/api "${library[@]}" ;;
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
	cp "hack/api/${pkg##*/}.txt" "$scratch/$pkg/api.go"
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
elif [ -n "$added" ]; then
	echo "The API has grown. To promise the additions above, run hack/api.sh update and commit hack/api."
else
	echo "ok: the API is as hack/api lists it"
fi
