package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/manifest"
)

//go:embed manifests
var manifests embed.FS

// releases each have a directory in manifests.
var releases = []string{"v1", "v2"}

func manifestsOf(release string) ([]*unstructured.Unstructured, error) {
	return manifest.ReadFS(manifests, "manifests/common", "manifests/"+release)
}

// greeter names the add-on's set, and has no members yet. Its Namespace holds the inventory, and so
// outlives an uninstall.
var greeter = reconcile.Set{
	Name:      "greeter",
	Namespace: "greeter",
	// Even so, the CRD stays while there is a Greeting that is not the add-on's own.
	AllowDelete: []schema.GroupKind{{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}},
}

// installer keeps no state. The inventory in the cluster says what is installed, so a run that was
// interrupted can be repeated, or followed by any other.
type installer struct {
	applier *reconcile.Applier
	out     io.Writer
	// after is time.After, except on an in-memory cluster, where nothing takes time.
	after func(time.Duration) <-chan time.Time
}

func newInstaller(cfg *rest.Config, out io.Writer) (*installer, error) {
	applier, err := reconcile.NewForConfig(cfg, reconcile.Options{FieldManager: "greeter-installer"})
	return &installer{applier: applier, out: out, after: time.After}, err
}

// install is also the upgrade: what only another release had is pruned.
func (i *installer) install(ctx context.Context, release string) error {
	objects, err := manifestsOf(release)
	if err != nil {
		return err
	}
	set := greeter
	for _, obj := range objects {
		set.Add(obj)
	}
	return i.untilDone(ctx, func() (reconcile.SetResult, error) { return i.applier.ApplySet(ctx, set) })
}

// uninstall needs no manifest, and so removes any release.
func (i *installer) uninstall(ctx context.Context) error {
	return i.untilDone(ctx, func() (reconcile.SetResult, error) { return i.applier.DeleteSet(ctx, greeter) })
}

// untilDone repeats a call, since a set never waits. A controller would return RequeueAfter instead.
func (i *installer) untilDone(ctx context.Context, call func() (reconcile.SetResult, error)) error {
	for lastMessage := ""; ; {
		result, err := call()
		i.printWrites(result)
		switch {
		case err != nil, result.Done:
			return err
		case result.Condition("Ready").Reason == "Failed":
			// A Job that has failed is no error of the call, but waiting would not help.
			return fmt.Errorf("%s; mend the cause, and run this again", result.Message)
		case result.Message != lastMessage:
			lastMessage = result.Message
			fmt.Fprintln(i.out, " ", result.Message)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w while %s; run this again to go on", context.Cause(ctx), result.Message)
		case <-i.after(result.RequeueAfter):
		}
	}
}

func (i *installer) printWrites(result reconcile.SetResult) {
	for _, member := range slices.Concat(result.Members, result.Removed) {
		switch {
		case member.State == reconcile.StateReleased:
			fmt.Fprintf(i.out, "  %s stays: %s\n", member.Ref, member.Message)
		case member.Action != "" && member.Action != reconcile.Unchanged:
			fmt.Fprintln(i.out, " ", member.Result)
		}
	}
}
