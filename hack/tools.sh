# shellcheck shell=bash
# What the scripts share. It installs the pinned programs that they need, into a cache outside the checkout.
# Source it from the root of the repository, with pipefail set.

cache=${KCONVERGE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kconverge}

# The release of kube-apiserver and kubectl that the tests run on.
kubernetes=1.34.3

# The packages that users import. hack/api.sh checks that none is missing.
library=(./annotations ./cel ./fake ./fake/explore ./merge ./reconcile ./reconcile/ctrlruntime ./reconcile/manifest)

# trade_memory_for_time makes the compiler, the linter, the tests and their servers collect garbage less often.
trade_memory_for_time() { export GOGC=${GOGC:-400} GOMEMLIMIT=${GOMEMLIMIT:-8GiB}; }

# compile_without_optimising is for a check that builds every dependency anew, and runs little.
compile_without_optimising() {
	GOFLAGS="$(go env GOFLAGS) '-gcflags=all=-N -l -dwarf=false'"
	export GOFLAGS
}

# make_scratch sets $scratch to a directory that goes when the script ends.
make_scratch() {
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
}

step_times='' step_status=0

# step NAME COMMAND... runs a command, whose failure does not hide the later steps. A command also fails if
# it gives `go test` a package in which no test matches.
step() {
	local name=$1 start=$SECONDS outcome=passed log line
	shift
	log=$(mktemp)
	echo "==> $name: $*"
	if ! "$@" 2>&1 | tee "$log"; then
		outcome=FAILED
	elif grep -F '[no tests to run]' "$log" >/dev/null; then
		echo "No test matched in a package above." >&2
		outcome=FAILED
	fi
	rm "$log"
	[ $outcome = passed ] || step_status=1
	printf -v line '==> %-9s %s in %4d s\n' "$name" $outcome $((SECONDS - start))
	printf %s "$line"
	step_times+=$line
}

# end_steps prints the outcome and time of each step, and exits.
end_steps() {
	printf '\n%s==> %d s in all\n' "$step_times" $SECONDS
	exit $step_status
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

# go_test ARGUMENT... is `go test` with a summary at the end, which gives the reason for each skipped test.
go_test() {
	local command=(go test) format=standard-quiet argument gotestsum
	if [ "${1:-}" = -C ]; then
		command+=("$1" "$2")
		shift 2
	fi
	# hack/lint.sh does vet's work. A package often waits for its server, so one more runs than there are cores.
	command+=(-timeout 60m -vet off -p $(($(getconf _NPROCESSORS_ONLN) + 1)))
	for argument; do
		case ${argument%%=*} in
		-v) format=standard-verbose ;;
		-bench | -c | -fuzz | -json | -list)
			"${command[@]}" "$@"
			return
			;;
		esac
	done
	gotestsum=$(go_bin gotest.tools/gotestsum v1.13.0) || return
	"$gotestsum" --format $format --raw-command -- "${command[@]}" -json "$@"
}

golangci_lint() {
	local bin version=2.12.2
	if has_conda; then
		bin=$(conda_bin golangci-lint-$version golangci-lint=$version)/golangci-lint || return
	elif ! bin=$(go_bin github.com/golangci/golangci-lint/v2/cmd/golangci-lint v$version); then
		echo "golangci-lint $version could not be built. Mend the error above, or $install_conda, so that it comes from conda-forge." >&2
		return 1
	fi
	# Each checkout has its own cache. A cached finding names its file by an absolute path, from which the
	# linter reads the nolint comments, so one from another checkout is judged by the wrong file or by none.
	GOLANGCI_LINT_CACHE=$cache/lint$PWD "$bin" "$@"
}
