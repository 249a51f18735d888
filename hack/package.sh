#!/usr/bin/env bash
# Checks the module as its users get it: what it depends on, and that another module can fetch it,
# from a git repository and from a module zip, and run the quickstart on it.
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/tools.sh
trade_memory_for_time

module=$(go list -m)
controller_runtime='^sigs\.k8s\.io/controller-runtime(/|$)'
server_code='^k8s\.io/(apiextensions-apiserver|apiserver)(/|$)'

fail() {
	echo "$*" >&2
	exit 1
}

# forbid PATTERN PACKAGE... fails if one of the packages imports a match, however indirectly.
forbid() {
	local pattern=$1 pkg deps
	shift
	for pkg; do
		deps=$(go list -deps "$pkg")
		if grep -E "$pattern" <<<"$deps" >&2; then
			fail "$pkg must not depend on the packages above"
		fi
	done
}

check_dependencies() {
	if grep -E '^\s*replace\b' go.mod >&2; then
		fail "go.mod has a replace, which does not hold for the module's users"
	fi
	local listed pkg imports
	listed=$(go list "${library[@]/%//...}")
	for pkg in $listed; do
		case ${pkg#"$module"/} in
		fake | fake/*)
			forbid "$controller_runtime" "$pkg"
			# The fake checks the library, so it must share none of its code, and so none of its faults.
			forbid "^$module/(annotations|cel|merge|reconcile|internal)(/|\$)" "$pkg"
			;;
		reconcile/ctrlruntime)
			# controller-runtime itself links the Go types of a CRD, and nothing else of the server.
			forbid '^k8s\.io/(apiserver/|apiextensions-apiserver/pkg/(apiserver|apis/apiextensions/validation))' "$pkg"
			imports=$(go list -f '{{join .Imports "\n"}}' "$pkg")
			if grep -E "$server_code" <<<"$imports" >&2; then
				fail "$pkg must not import the packages above"
			fi
			;;
		*) forbid "$controller_runtime|$server_code" "$pkg" ;;
		esac
	done
	echo "ok: dependencies"
}

# snapshot commits the work tree, uncommitted changes too, to a repository of its own.
snapshot() (
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
	git init --quiet --bare "$repository"
	export GIT_DIR=$repository GIT_WORK_TREE=$PWD
	git add --all
	git -c user.name=check -c user.email=check@example.invalid commit --quiet --message snapshot
	git tag "$git_version"
)

build_zip() {
	local dir=$scratch/proxy/$module/@v
	mkdir -p "$dir"
	cp go.mod "$dir/$zip_version.mod"
	echo "{\"Version\": \"$zip_version\"}" >"$dir/$zip_version.info"
	# A module zip holds no other module.
	git -C "$repository" archive --prefix "$module@$zip_version/" --output "$dir/$zip_version.zip" HEAD -- . ':!bench'
}

# isolate keeps the made-up versions out of the user's module cache, which still supplies the dependencies.
isolate() {
	GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
	GONOSUMDB=$module,$(go env GONOSUMDB)
	# With -trimpath, the build cache serves a later run in another directory.
	GOFLAGS="$(go env GOFLAGS) -modcacherw -trimpath"
	export GOPROXY GONOSUMDB GOFLAGS GOMODCACHE=$scratch/modules GOWORK=off
}

# consume VERSION VARIABLE=VALUE... fetches the module with these settings, and runs its quickstart as another module's code,
# with every public package linked in.
consume() (
	local version=$1 checkout=$PWD fetched
	shift
	mkdir "$scratch/$version"
	cd "$scratch/$version"
	printf 'module consumer\n\ngo 1.24.0\n\nrequire %s %s\n' "$module" "$version" >go.mod
	cp "$checkout/go.sum" .
	env "$@" go mod download "$module"
	fetched=$GOMODCACHE/$module@$version/examples/quickstart
	cp "$fetched"/*.go .
	rm -f ./*_test.go
	# The quickstart does not use every package.
	{
		echo 'package main'
		printf 'import _ "%s"\n' "${library[@]/#./$module}"
	} >library.go
	go mod tidy
	go run . | diff -u "$fetched/testdata/output.txt" -
)

check_dependencies

make_scratch
repository=$scratch/repository.git git_version=v0.0.1 zip_version=v0.0.2
snapshot
build_zip
isolate
compile_without_optimising

consume "$git_version" GONOPROXY="$module" GIT_ALLOW_PROTOCOL=file \
	GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$repository.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
echo "ok: the quickstart runs on the module from git"

consume "$zip_version" GONOPROXY=none GOPROXY="file://$scratch/proxy"
echo "ok: the quickstart runs on the module from a zip"
