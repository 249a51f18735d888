package reconcile

import (
	"context"

	"github.com/go-logr/logr"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/printable"
)

// report tells the log and Options.Observe of a call's outcome.
func (a *Applier) report(ctx context.Context, result Result, err error) {
	logWrite(ctx, result)
	if a.opts.Observe != nil {
		a.opts.Observe(ctx, result, err)
	}
}

// logWrite logs a write by its paths, and never by its values. Errors are the caller's to log.
func logWrite(ctx context.Context, r Result) {
	// A skipped object has changes if it lost a finalizer of ours.
	if !converge.Action(r.Action).IsWrite() && len(r.Changes) == 0 {
		return
	}
	paths := make([]string, len(r.Changes))
	for i, change := range r.Changes {
		if paths[i] = change.Path; change.Manager != "" {
			paths[i] += " (" + printable.String(change.Manager) + ")"
		}
	}
	logr.FromContextOrDiscard(ctx).Info("Wrote object", "object", r.Ref.String(), "action", r.Action,
		"strategy", r.Strategy, "reason", r.Reason, "changes", printable.List(paths), "warnings", r.Warnings)
}
