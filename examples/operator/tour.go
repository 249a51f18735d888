package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfake "github.com/kconverge/kconverge/fake"
)

// step is something that a person does, and part of the last Event that it causes.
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

// tour runs the operator on the fake under its own RBAC, plays a person with kubectl, and prints the Events.
func tour(ctx context.Context, opts options, out io.Writer) error {
	cluster, err := kfake.Start(kfake.Options{Objects: installation(), AutoReady: true})
	if err != nil {
		return err
	}
	defer cluster.Close()
	person, err := client.NewWithWatch(cluster.ConfigAs("kubectl-edit"), client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	// Failures show as Events.
	manager, err := newManager(cluster.ConfigForServiceAccount(operatorName, operatorName), opts, newLogger(io.Discard, slog.LevelError))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	played := make(chan error)
	go func() {
		err := play(ctx, person, out)
		stop()
		played <- err
	}()
	err = manager.Start(ctx)
	stop()
	return cmp.Or(err, <-played)
}

func play(ctx context.Context, person client.WithWatch, out io.Writer) error {
	events, err := person.Watch(ctx, &corev1.EventList{})
	if err != nil {
		return err
	}
	defer events.Stop()
	for _, s := range steps(ctx, person) {
		fmt.Fprintln(out, s.title)
		if err := s.do(); err != nil {
			return err
		}
		if err := printEvents(events, s.until, out); err != nil {
			return err
		}
	}
	return nil
}

func printEvents(events watch.Interface, until string, out io.Writer) error {
	for item := range events.ResultChan() {
		if event, ok := item.Object.(*corev1.Event); ok {
			// The recorder adds this prefix from the tenth Event with one reason.
			fmt.Fprintf(out, "  %-8s  %s\n", event.Reason, strings.TrimPrefix(event.Message, "(combined from similar events): "))
			if strings.Contains(event.Message, until) {
				return nil
			}
		}
	}
	return errors.New("the tour was interrupted")
}
