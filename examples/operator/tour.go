package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfake "github.com/kconverge/kconverge/fake"
	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// step is something that a person does, and the kind of the last object that the operator writes for it.
type step struct {
	title string
	do    func() error
	until string
}

func steps(ctx context.Context, person client.Client) []step {
	app := sample()
	patch := func(obj client.Object, body string) func() error {
		return func() error { return person.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(body))) }
	}
	return []step{
		{"Create the sample App", func() error { return person.Create(ctx, app) }, "HorizontalPodAutoscaler"},
		{"Change its image", patch(app, `{"spec":{"image":"nginx:1.28"}}`), "Deployment"},
		{"Expose the Service by hand", patch(service(app), `{"spec":{"externalIPs":["192.0.2.1"]}}`), "Service"},
		{"Switch autoscaling off", patch(app, `{"spec":{"autoscaling":null,"replicas":3}}`), "HorizontalPodAutoscaler"},
		{"Scale the Deployment by hand", patch(deployment(app), `{"spec":{"replicas":9}}`), "Deployment"},
		{"Delete the App", func() error { return person.Delete(ctx, app) }, "Secret"},
	}
}

// tour runs the operator on the fake under its own RBAC, plays a person with kubectl, and prints the writes.
func tour(ctx context.Context, opts options, out io.Writer) error {
	cluster, err := kfake.Start(kfake.Options{Objects: installation(), AutoReady: true})
	if err != nil {
		return err
	}
	defer cluster.Close()
	person, err := client.New(cluster.ConfigAs("kubectl-edit"), client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	writes := make(chan outcome)
	opts.observe = func(_ context.Context, result kreconcile.Result, err error) {
		if isWrite := result.Action != kreconcile.Unchanged && result.Action != kreconcile.Skipped; isWrite && result.Ref.Kind != "App" {
			select {
			case writes <- outcome{result, err}:
			case <-ctx.Done():
			}
		}
	}
	manager, err := newManager(cluster.ConfigForServiceAccount(operatorName, operatorName), opts, newLogger(io.Discard, slog.LevelError))
	if err != nil {
		return err
	}
	played := make(chan error)
	go func() {
		err := play(ctx, person, writes, out)
		stop()
		played <- err
	}()
	err = manager.Start(ctx)
	stop()
	return cmp.Or(err, <-played)
}

// outcome is what became of one member.
type outcome struct {
	kreconcile.Result
	err error
}

func play(ctx context.Context, person client.Client, writes <-chan outcome, out io.Writer) error {
	for _, s := range steps(ctx, person) {
		fmt.Fprintln(out, s.title)
		if err := s.do(); err != nil {
			return err
		}
		for last := ""; last != s.until; {
			select {
			case written := <-writes:
				if written.err != nil {
					return written.err
				}
				fmt.Fprintln(out, " ", written.Result)
				last = written.Ref.Kind
			case <-ctx.Done():
				return errors.New("the tour was interrupted")
			}
		}
	}
	return nil
}
