# shellcheck shell=bash
# Installs the pinned programs that tests and checks need, into a cache outside the checkout.
# Source it from the root of the repository.

cache=${KCONVERGE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kconverge}

# The release of kube-apiserver and kubectl that the tests run on.
kubernetes=1.34.3

# The packages that users import. hack/package.sh checks that none is missing.
library=(./annotations ./cel ./fake ./fake/explore ./merge ./reconcile ./reconcile/ctrlruntime ./reconcile/manifest)

# make_scratch sets $scratch to a directory that goes when the script ends.
make_scratch() {
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
}

has_conda() { command -v micromamba >/dev/null; }
install_conda='install micromamba (https://mamba.readthedocs.io) on the PATH'

# conda_bin NAME PACKAGE... prints the directory that holds the packages' programs.
conda_bin() {
	local prefix=$cache/$1
	shift
	# The marker keeps an interrupted install from passing as a whole one.
	if [ ! -e "$prefix/.complete" ]; then
		rm -rf "$prefix"
		micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return
		touch "$prefix/.complete"
	fi
	echo "$prefix/bin"
}

# go_bin PACKAGE VERSION prints the path of a Go program.
go_bin() {
	local dir=$cache/go/${1##*/}-$2
	# These programs need a later Go than the library does, which the go command then fetches.
	[ -x "$dir/${1##*/}" ] || GOBIN=$dir GOTOOLCHAIN=auto go install "$1@$2" >&2 || return
	echo "$dir/${1##*/}"
}

# server_bin VERSION prints the directory that holds etcd and that kube-apiserver.
server_bin() {
	if has_conda; then
		conda_bin "kubernetes-$1" "kubernetes-server=$1" etcd=3.4.16
		return
	fi
	# setup-envtest has only some patch releases of each minor.
	local setup minor=${1%.*}
	if ! { setup=$(go_bin sigs.k8s.io/controller-runtime/tools/setup-envtest v0.25.3) &&
		"$setup" use "$minor.x" --bin-dir "$cache/envtest" --print path; }; then
		cat >&2 <<TEXT

setup-envtest could not install etcd and kube-apiserver $minor, which it downloads from GitHub. Do one of these, and run this again:
  - $install_conda, so that they come from conda-forge
  - put etcd, kube-apiserver and kubectl in $cache/envtest/k8s/$1-$(go env GOOS)-$(go env GOARCH)
Without any server, \`go test ./...\` runs the tests that need none.
TEXT
		return 1
	fi
}

# use_servers exports the variables by which tests find their servers.
use_servers() {
	KUBEBUILDER_ASSETS=${KUBEBUILDER_ASSETS:-$(server_bin $kubernetes)} || return
	export KUBEBUILDER_ASSETS
	# setup-envtest brings kubectl with the server, and conda-forge has it in a package of its own.
	KCONVERGE_KUBECTL=${KCONVERGE_KUBECTL:-$KUBEBUILDER_ASSETS/kubectl}
	if [ ! -x "$KCONVERGE_KUBECTL" ] && has_conda; then
		KCONVERGE_KUBECTL=$(conda_bin kubectl-$kubernetes kubernetes-client=$kubernetes)/kubectl || return
	fi
	export KCONVERGE_KUBECTL
	# Only conda-forge has a server without server-side apply, and kube-controller-manager.
	if has_conda; then
		KCONVERGE_NO_SSA_ASSETS=${KCONVERGE_NO_SSA_ASSETS:-$(server_bin 1.21.2)} || return
		export KCONVERGE_NO_SSA_ASSETS
		if [ ! -x "$KUBEBUILDER_ASSETS/kube-controller-manager" ]; then
			KCONVERGE_CONTROLLER_MANAGER=${KCONVERGE_CONTROLLER_MANAGER:-$(server_bin $kubernetes)/kube-controller-manager}
			export KCONVERGE_CONTROLLER_MANAGER
		fi
	elif [ -z "${KCONVERGE_NO_SSA_ASSETS:-}" ]; then
		echo "Some tests need kube-controller-manager, or a server without server-side apply. To run those, $install_conda." >&2
	fi
}

golangci_lint() {
	local bin version=2.12.2
	if has_conda; then
		bin=$(conda_bin golangci-lint-$version golangci-lint=$version)/golangci-lint || return
	elif ! bin=$(go_bin github.com/golangci/golangci-lint/v2/cmd/golangci-lint v$version); then
		echo "golangci-lint $version could not be built. Mend the error above, or $install_conda, so that it comes from conda-forge." >&2
		return 1
	fi
	"$bin" "$@"
}
