//go:build linux

// Package process is the main function of each operator. It gives them all the same manager and
// workers, and lets the benchmark steer and measure them over standard input and output.
package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kconverge/kconverge/bench/internal/shop"
)

// Workers is the number of parents that an operator works on at once.
const Workers = 4

// Verb is what a Command asks for.
type Verb string

// Each is answered with a Usage, once it is done.
const (
	// Hold keeps passes from starting, until Release.
	Hold    Verb = "hold"
	Release Verb = "release"
	// Resync queues every parent that has had a pass.
	Resync Verb = "resync"
	// AwaitChecked waits until Command.Parents different ones have had a pass since the last Measure.
	AwaitChecked Verb = "await-checked"
	// Measure waits until the operator rests. Only its answer is filled in.
	Measure Verb = "measure"
)

// Command is one line of standard input.
type Command struct {
	Verb    Verb
	Parents int
	// Profile is for Measure. It starts the names of the files for the profiles, if those are on.
	Profile string
}

// ProfileVar switches profiles on, unless it is empty.
const ProfileVar = "BENCH_PROFILE"

// Main runs an operator on the cluster of $KUBECONFIG, until standard input ends.
func Main(opts ctrl.Options, setUp func(ctrl.Manager, *builder.Builder) error) {
	if err := run(opts, setUp); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(opts ctrl.Options, setUp func(ctrl.Manager, *builder.Builder) error) error {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	m, err := newMeter(os.Getenv(ProfileVar) != "")
	if err != nil {
		return err
	}
	cfg, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	cfg.QPS = -1
	cfg.Wrap(m.counting)
	opts.Scheme, opts.Metrics = shop.Scheme(), metrics.Options{BindAddress: "0"}
	mgr, err := ctrl.NewManager(cfg, opts)
	if err != nil {
		return err
	}
	q := newQueue()
	if err := setUp(mgr, ctrl.NewControllerManagedBy(mgr).WithOptions(controller.Options{MaxConcurrentReconciles: Workers, NewQueue: q.start})); err != nil {
		return err
	}
	// It has no state to save, so the first to end ends the process.
	ended := make(chan error, 2)
	go func() { ended <- mgr.Start(context.Background()) }()
	go func() { ended <- obey(q, m) }()
	return <-ended
}

func obey(q *queue, m *meter) error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var command Command
		var usage Usage
		err := in.Decode(&command)
		if errors.Is(err, io.EOF) {
			return nil
		}
		switch command.Verb {
		case Hold:
			q.gate.Lock()
		case Release:
			q.gate.Unlock()
		case Resync:
			q.resync()
		case AwaitChecked:
			q.awaitChecked(command.Parents)
		case Measure:
			q.awaitRest(m.requestCount)
			usage, err = m.take(command.Profile)
			usage.Passes = q.takePasses()
		default:
			err = errors.Join(err, fmt.Errorf("unknown command %q", command.Verb))
		}
		if err := errors.Join(err, out.Encode(usage)); err != nil {
			return err
		}
	}
}
