#!/usr/bin/env bash
# Fails unless the library's exported API is exactly what hack/api lists. `hack/api.sh update` records it there.
# Both say what has changed, and which changes would break users' code.
#
# A listing is Go source without bodies, so a person can review it and any Go release can compile it.
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh
trade_memory_for_time

case ${1:-} in
'' | update) ;;
*)
	echo "usage: hack/api.sh [update]" >&2
	exit 2
	;;
esac

# check_library fails if the list in hack/tools.sh lacks a public package, whose names would then be
# recorded nowhere. The root package has only documentation.
check_library() {
	local module public
	module=$(go list -m)
	public=$(go list -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... | grep -Ev "^$module\$|/internal(/|\$)")
	if ! diff <(printf '%s\n' "${library[@]/#./$module}" | sort) <(sort <<<"$public") >&2; then
		echo "The list 'library' in hack/tools.sh must name exactly the packages that users can import." >&2
		exit 1
	fi
}

# classify prints which changes from the listings are compatible, and which are not.
classify() {
	local apidiff pkg listing report recorded=$scratch/recorded
	apidiff=$(go_bin golang.org/x/exp/cmd/apidiff v0.0.0-20261121134650-e1094eeca1b5) || return
	mkdir "$recorded"
	cp go.mod go.sum "$recorded"
	for pkg in "${library[@]}"; do
		listing=hack/api/${pkg##*/}.txt
		mkdir -p "$recorded/$pkg"
		if [ -e "$listing" ]; then
			cp "$listing" "$recorded/$pkg/api.go"
		else
			echo "package ${pkg##*/}" >"$recorded/$pkg/api.go"
		fi
		# Only a package with an assembly file may declare functions without bodies.
		touch "$recorded/$pkg/api.s"
	done
	for pkg in "${library[@]}"; do
		(cd "$recorded" && "$apidiff" -w "$pkg/export" "$pkg") || return
		report=$("$apidiff" "$recorded/$pkg/export" "$pkg") || return
		[ -z "$report" ] || printf '\n%s\n%s\n' "$pkg" "$report"
	done
}

check_library
make_scratch
mkdir "$scratch/api"
go run ./hack/apilist "$scratch/api" "${library[@]}"
if diff -uN hack/api "$scratch/api"; then
	echo "ok: the API is as hack/api lists it"
	exit
fi

changes=$(classify)
printf '%s\n\n' "$changes"
if [[ $changes == *'Incompatible changes:'* ]]; then
	echo "An incompatible change breaks users' code. It is allowed only where users gain, with the upgrade step in CHANGELOG.md." >&2
fi
if [ "${1:-}" != update ]; then
	echo "The API is not as hack/api lists it. If the changes above are meant, run hack/api.sh update and commit hack/api." >&2
	exit 1
fi
rm hack/api/*.txt
cp "$scratch"/api/*.txt hack/api
echo "recorded the changes above in hack/api"
