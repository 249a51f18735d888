// Apply makes a cluster match manifest files. It is a small, complete program for trying manifests,
// directives and sets:
//
//	go run ./examples/apply -f app.yaml --plan
//
// Its manual is usage.txt, which -h prints along with the flags.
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

	"github.com/kconverge/kconverge/reconcile"
)

const (
	// requestTimeout is longer than the API server's own minute, so that its answer comes first.
	requestTimeout = 90 * time.Second
	// setPoll is shorter than a set's RequeueAfter, which is meant for a controller that also has watches.
	setPoll = time.Second
)

// system is all that run knows of the process.
type system struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	colour         bool
	// progressWidth returns the width of stderr. It is nil unless that is a terminal that can redraw a line.
	progressWidth func() int
	// poll is the time between two calls on a set.
	poll time.Duration
	// connect returns the cluster of a kubeconfig file, and the namespace of its context.
	connect func(kubeconfig string) (*rest.Config, string, error)
}

func (s system) warn(text string) { fmt.Fprintln(s.stderr, "warning:", printable(text)) }

// reporter prints what became of each object.
type reporter interface {
	report(reconcile.Result, error) error
	reportMember(reconcile.MemberResult) error
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	// After the first interrupt a second one kills, even during a read of stdin.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], system{
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
		colour:        wantsColour(term.IsTerminal(int(os.Stdout.Fd())), os.Getenv),
		progressWidth: widthOf(os.Stderr, os.Getenv),
		poll:          setPoll,
		connect:       loadKubeconfig,
	}))
}

func widthOf(file *os.File, getenv func(string) string) func() int {
	if !term.IsTerminal(int(file.Fd())) || getenv("TERM") == "dumb" {
		return nil
	}
	return func() int {
		// A terminal that does not tell its size has the width 0.
		width, _, _ := term.GetSize(int(file.Fd()))
		return cmp.Or(width, 80)
	}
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
	// Requests go one at a time, or for a set a few at a time, which is limit enough.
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
		fmt.Fprintf(sys.stderr, "error: %s; -h lists the flags\n", printable(err.Error()))
		return 2
	}
	if err := applyFiles(ctx, opts, sys); err != nil {
		fmt.Fprintln(sys.stderr, "error:", printable(err.Error()))
		return 1
	}
	return 0
}

func applyFiles(ctx context.Context, opts options, sys system) (err error) {
	var objects []input
	// A set's inventory says what there is to delete.
	if !opts.delete {
		if objects, err = readInputs(opts.files, sys.stdin); err != nil {
			return err
		}
	}
	cfg, namespace, err := sys.connect(opts.kubeconfig)
	if err != nil {
		return err
	}
	opts.namespace = cmp.Or(opts.namespace, namespace)
	members, err := distinct(objects, opts.namespace)
	if err != nil {
		return err
	}
	applier, err := reconcile.NewForConfig(cfg, opts.library)
	if err != nil {
		return err
	}
	var out reporter = textReporter{sys, opts.plan, opts.library.FieldManager}
	if opts.json {
		out = jsonReporter{sys.stdout}
	}
	if opts.set != "" {
		return setRun{applier, opts, out, sys}.run(ctx, members)
	}
	// Without a set, a manifest that stands twice is applied and reported twice.
	return newBatch(applier, opts).run(ctx, objects, out.report)
}
