// Addon installs, upgrades and uninstalls a cluster add-on from manifests that it embeds. addon.go
// does all three as a command, with one set. operator.go does them as a controller, which also mends drift.
//
// With no argument it plays all three on an in-memory cluster, and touches no other:
//
//	go run ./examples/addon
//
// On a cluster it needs an administrator, because it creates a CRD and a ClusterRole:
//
//	go run ./examples/addon --kubeconfig ~/.kube/config install v1
//	go run ./examples/addon --kubeconfig ~/.kube/config install v2
//	go run ./examples/addon --kubeconfig ~/.kube/config uninstall
//
// Or leave it to the operator, which runs until it is interrupted. To upgrade, change the ConfigMap, and to
// uninstall, delete it. The operator refuses objects that the install command has made.
//
//	kubectl -n kube-system create configmap greeter --from-literal release=v1
//	go run ./examples/addon --kubeconfig ~/.kube/config operate
//
// busybox stands in for the add-on's own image. The order of the files does not matter, since each
// readiness group is applied once the one before is ready:
//
//	-100  the Namespace, the CRD, the RBAC and the ConfigMap, by default
//	   0  the migration Job, by default
//	   1  the Deployment
//	   2  a Greeting, which is an instance of the CRD
//
// If the migration fails, the old Deployment and its ConfigMap stay as they are. Delete the Job and
// install again to retry. An uninstall goes through the groups backwards. It leaves the Namespace, and
// also the CRD if users have Greetings of their own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/kconverge/kconverge/fake"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("addon [flags] install RELEASE|uninstall|operate", flag.ContinueOnError)
	flags.SetOutput(out)
	kubeconfig := flags.String("kubeconfig", "", "the `file` that names the cluster; without it, a tour runs in memory")
	timeout := flags.Duration("timeout", 5*time.Minute, "how long to wait in all; operate has no limit")
	if err := flags.Parse(args); err != nil {
		return err
	}
	untilInterrupted := ctx
	ctx, cancel := context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("--timeout %s has passed", *timeout))
	defer cancel()

	words := flags.Args()
	isInstall := len(words) == 2 && words[0] == "install" && slices.Contains(releases, words[1])
	isUninstall := slices.Equal(words, []string{"uninstall"})
	isOperate := slices.Equal(words, []string{"operate"})
	switch {
	case *timeout <= 0:
		return fmt.Errorf("--timeout is %s; give a time above zero, such as 5m", *timeout)
	case *kubeconfig == "" && len(words) == 0:
		return tour(ctx, out)
	case !isInstall && !isUninstall && !isOperate:
		return fmt.Errorf("%q is not a command; after the flags, write install %s, uninstall or operate", strings.Join(words, " "), strings.Join(releases, "|"))
	case *kubeconfig == "":
		return fmt.Errorf("%s is for a real cluster; pass --kubeconfig before it", words[0])
	}

	cfg, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	cfg.QPS = -1 // a set bounds its own requests
	if isOperate {
		ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(out, nil)))
		return operate(untilInterrupted, cfg)
	}
	addon, err := newInstaller(cfg, out)
	switch {
	case err != nil:
		return err
	case isInstall:
		return addon.install(ctx, words[1])
	default:
		return addon.uninstall(ctx)
	}
}

// tour runs on the fake, where every Job completes and every Deployment rolls out at once.
func tour(ctx context.Context, out io.Writer) error {
	cluster, err := fake.Start(fake.Options{AutoReady: true})
	if err != nil {
		return err
	}
	defer cluster.Close()
	addon, err := newInstaller(cluster.Config(), out)
	if err != nil {
		return err
	}
	addon.after = func(time.Duration) <-chan time.Time { return time.After(0) }
	for _, release := range releases {
		fmt.Fprintln(out, "install", release)
		if err := addon.install(ctx, release); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "uninstall")
	return addon.uninstall(ctx)
}
