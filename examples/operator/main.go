// Operator is a controller-runtime operator to copy from. For each App it keeps a Secret, a Service,
// a Job, a Deployment and, if asked, a HorizontalPodAutoscaler, as one set. Start with controller.go.
//
// With no flag it plays a short tour on an in-memory cluster, and touches no other:
//
//	go run ./examples/operator
//
// On a cluster it runs until it is interrupted. config/rbac.yaml has the least that it needs.
//
//	kubectl apply -f examples/operator/config/crd.yaml
//	kubectl wait --for condition=Established crd/apps.demo.example.com
//	kubectl apply -f examples/operator/config/sample.yaml
//	go run ./examples/operator --kubeconfig ~/.kube/config
//
// The App's condition Converged is true once the Job is complete and the Deployment has rolled out.
//
// To upgrade from an earlier version, apply config/rbac.yaml first. Existing Apps keep their
// objects, and no pod restarts.
//
// Members are written by server-side apply, or with --disable-ssa by a three-way merge. The
// annotation eno.azure.io/replace: "true" on an App asks for full updates, except of the Service,
// which has a condition of its own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"

	kreconcile "github.com/kconverge/kconverge/reconcile"
)

type options struct {
	kubeconfig, namespace string
	metricsPort           uint
	disableSSA            bool
	// observe is for the tour and the tests.
	observe func(context.Context, kreconcile.Result, error)
}

func main() {
	ctrl.SetLogger(newLogger(os.Stderr, slog.LevelError))
	if err := run(ctrl.SetupSignalHandler(), os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	opts, err := parseFlags(args, out)
	if err != nil {
		return err
	}
	if opts.kubeconfig == "" {
		return tour(ctx, opts, out)
	}
	cfg, err := clientcmd.BuildConfigFromFlags("", opts.kubeconfig)
	if err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	// The server's priority and fairness limits the rate. client-go's own default is 5 a second.
	cfg.QPS = -1
	manager, err := newManager(cfg, opts, newLogger(out, slog.LevelInfo))
	if err != nil {
		return err
	}
	if _, err := manager.GetClient().IsObjectNamespaced(&App{}); meta.IsNoMatchError(err) {
		return fmt.Errorf("%w; apply config/crd.yaml first", err)
	}
	return manager.Start(ctx)
}

func parseFlags(args []string, out io.Writer) (opts options, err error) {
	flags := flag.NewFlagSet("operator", flag.ContinueOnError)
	flags.SetOutput(out)
	flags.StringVar(&opts.kubeconfig, "kubeconfig", "", "the `file` that names the cluster; without it, a tour runs in memory")
	flags.StringVar(&opts.namespace, "namespace", "", "with --kubeconfig, watch only this namespace")
	flags.UintVar(&opts.metricsPort, "metrics-port", 0, "serve /metrics on this `port` of 127.0.0.1")
	flags.BoolVar(&opts.disableSSA, "disable-ssa", false, "use a three-way merge instead of server-side apply")
	switch err := flags.Parse(args); {
	case err != nil:
		return opts, err
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q; -h lists the flags", flags.Arg(0))
	case opts.metricsPort > math.MaxUint16:
		return opts, fmt.Errorf("--metrics-port is %d; choose a port up to 65535", opts.metricsPort)
	case opts.namespace != "" && opts.kubeconfig == "":
		return opts, errors.New("--namespace is for a real cluster; pass --kubeconfig too")
	}
	return opts, nil
}

func newLogger(out io.Writer, level slog.Level) logr.Logger {
	return logr.FromSlogHandler(slog.NewTextHandler(out, &slog.HandlerOptions{Level: level}))
}
