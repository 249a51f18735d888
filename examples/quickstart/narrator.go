package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kconverge/kconverge/reconcile"
)

// narrator carries out the story's steps and prints them. After an error it does nothing more.
type narrator struct {
	out        io.Writer
	configMaps corev1client.ConfigMapInterface
	desired    *corev1.ConfigMap
	steps      int
	err        error
}

func (n *narrator) step(text string) {
	if n.err == nil {
		n.steps++
		fmt.Fprintf(n.out, "\n%d. %s\n", n.steps, text)
	}
}

// someoneSets writes a key as another field manager.
func (n *narrator) someoneSets(ctx context.Context, key, value string) {
	if n.err == nil {
		patch := fmt.Appendf(nil, `{"data": {%q: %q}}`, key, value)
		_, n.err = n.configMaps.Patch(ctx, n.desired.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "someone"})
	}
}

func (n *narrator) apply(ctx context.Context, applier *reconcile.Applier) {
	if n.err != nil {
		return
	}
	result, err := applier.Apply(ctx, n.desired)
	if err != nil {
		n.err = err
		return
	}
	n.line("result", "%s: %s", result, result.Reason)
	for _, c := range result.Changes {
		n.line("change", "%s: %s -> %s, owned by %s", c.Path, show(c.From), show(c.To), cmp.Or(c.Manager, "no one"))
	}
	for _, warning := range result.Warnings {
		n.line("warning", "%s", warning)
	}
	n.live(ctx)
}

func (n *narrator) applyAndFail(ctx context.Context, applier *reconcile.Applier, want error) {
	if n.err != nil {
		return
	}
	_, err := applier.Apply(ctx, n.desired)
	if !errors.Is(err, want) {
		n.err = cmp.Or(err, fmt.Errorf("the apply succeeded, though %w", want))
		return
	}
	n.line("error", "%s", err)
	n.live(ctx)
}

// live reads past the library, to show what the server really holds.
func (n *narrator) live(ctx context.Context) {
	live, err := n.configMaps.Get(ctx, n.desired.Name, metav1.GetOptions{})
	if err != nil {
		n.err = err
		return
	}
	n.line("live", "%s", show(live.Data))
}

func (n *narrator) line(label, format string, args ...any) {
	fmt.Fprintf(n.out, "   %-7s %s\n", label, fmt.Sprintf(format, args...))
}

func show(value any) string {
	if value == nil {
		return "(none)"
	}
	text, _ := json.Marshal(value) // It came from JSON.
	return string(text)
}
