// Apply makes a cluster match manifest files. It is a small, complete program on the library's public
// API, for trying manifests and directives:
//
//	go run ./examples/apply -f app.yaml --plan
//
// It reads every file before it writes anything, applies Namespaces and CRDs first, and goes on after
// an object fails. It exits 1 if a file or an object failed, and 2 on a bad flag. -h lists the flags.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/term"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/reconcile"
)

// requestTimeout is longer than the API server's own minute, so that its answer comes first.
const requestTimeout = 90 * time.Second

// system is all that run knows of the process.
type system struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	colour         bool
	// connect returns the cluster of a kubeconfig file, and the namespace of its context.
	connect func(kubeconfig string) (*rest.Config, string, error)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	// After the first interrupt a second one kills, even during a read of stdin.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], system{
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
		colour:  wantsColour(term.IsTerminal(int(os.Stdout.Fd())), os.Getenv),
		connect: loadKubeconfig,
	}))
}

func wantsColour(terminal bool, getenv func(string) string) bool {
	return terminal && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
}

func loadKubeconfig(path string) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	cfg, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured; pass --kubeconfig or set KUBECONFIG")
	}
	if err != nil {
		return nil, "", err
	}
	// Requests go one at a time, which is limit enough.
	cfg.QPS, cfg.Timeout = -1, requestTimeout
	namespace, _, err := loader.Namespace()
	return cfg, namespace, err
}

// run returns the exit code.
func run(ctx context.Context, args []string, sys system) int {
	opts, err := parseFlags(args, sys.stdout)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		fmt.Fprintf(sys.stderr, "error: %s; -h lists the flags\n", printable.String(err.Error()))
		return 2
	}
	if err := applyFiles(ctx, opts, sys); err != nil {
		fmt.Fprintln(sys.stderr, "error:", printable.String(err.Error()))
		return 1
	}
	return 0
}

func applyFiles(ctx context.Context, opts options, sys system) error {
	objects, err := readInputs(opts.files, sys.stdin)
	if err != nil {
		return err
	}
	cfg, namespace, err := sys.connect(opts.kubeconfig)
	if err != nil {
		return err
	}
	opts.namespace = cmp.Or(opts.namespace, namespace)
	if err := checkDistinct(objects, opts.namespace); err != nil {
		return err
	}
	applier, err := reconcile.NewForConfig(cfg, opts.library)
	if err != nil {
		return err
	}
	report := textReporter{sys, opts.plan, opts.library.FieldManager}.report
	if opts.json {
		report = jsonReporter{sys.stdout}.report
	}
	return newBatch(applier, opts).run(ctx, objects, report)
}
