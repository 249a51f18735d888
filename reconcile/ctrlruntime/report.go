package ctrlruntime

import (
	"context"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/internal/set"
	"github.com/kconverge/kconverge/reconcile"
)

// These are registered once for the process, however many managers it starts.
var (
	writesMetric = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "kconverge_writes_total",
		Help: "Objects that were written or deleted.",
	}, []string{"kind", "action", "strategy"})
	setsMetric = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "kconverge_sets",
		Help: "Sets, by the kind of their parent and the reason of their condition.",
	}, []string{"kind", "state"})
)

// countingWrites returns an Options.Observe that also calls the user's own, which may be nil.
func countingWrites(own func(context.Context, reconcile.Result, error)) func(context.Context, reconcile.Result, error) {
	return func(ctx context.Context, result reconcile.Result, err error) {
		if converge.Action(result.Action).IsWrite() {
			writesMetric.WithLabelValues(result.Ref.Kind, string(result.Action), string(result.Strategy)).Inc()
		}
		if own != nil {
			own(ctx, result, err)
		}
	}
}

// notice is an Event that is yet to be recorded.
type notice struct{ eventType, reason, message string }

// report is what has been said of one set, so that a cause that lasts is said once.
type report struct {
	parentKind string
	state      string
	failure    string
	// warnings are the latest few. Most come only with a write, so their absence does not show that they have ended.
	warnings []string
	// footprint is what to free when the parent is gone.
	footprint set.Footprint
}

// setState moves the set in its gauge. The empty state takes it out.
func (r *report) setState(state string) {
	if r.state == state {
		return
	}
	if r.state != "" {
		setsMetric.WithLabelValues(r.parentKind, r.state).Dec()
	}
	if r.state = state; state != "" {
		setsMetric.WithLabelValues(r.parentKind, state).Inc()
	}
}

// setFailure returns the Event for a failure that is new. The empty message is none.
func (r *report) setFailure(message string) []notice {
	isNew := message != "" && message != r.failure
	if r.failure = message; !isNew {
		return nil
	}
	return []notice{{corev1.EventTypeWarning, "Failed", message}}
}

// update returns the Events of a pass. It has at most one of each reason, since client-go drops an
// object's Events after a burst of 25. managers are the set's own.
// See defaultSpamBurst in https://github.com/kubernetes/client-go/blob/v0.34.3/tools/record/events_cache.go
func (r *report) update(result *set.Result, managers []string) (notices []notice) {
	var deleted, recreated, reverted, warnings []string
	for i, member := range slices.Concat(result.Members, result.Removed) {
		outcome := &member.Outcome
		if !outcome.Action.IsWrite() && len(outcome.Warnings) == 0 {
			continue
		}
		name := inventory.KeyOf(outcome.Identity).String()
		switch isFormer := i >= len(result.Members); {
		case outcome.Action == converge.Deleted && isFormer:
			deleted = append(deleted, name)
		case outcome.Action == converge.Deleted, outcome.Action == converge.Recreated:
			recreated = append(recreated, name)
		}
		if edits := othersEdits(outcome, managers); len(edits) > 0 {
			reverted = append(reverted, name+": "+printable.List(edits))
		}
		for _, warning := range outcome.Warnings {
			warnings = append(warnings, name+": "+warning)
		}
	}
	add := func(eventType, reason string, causes []string) {
		if len(causes) > 0 {
			notices = append(notices, notice{eventType, reason, set.Bounded(causes)})
		}
	}
	add(corev1.EventTypeNormal, "Deleted", deleted)
	add(corev1.EventTypeNormal, "Recreated", recreated)
	add(corev1.EventTypeWarning, "Reverted", reverted)
	add(corev1.EventTypeWarning, "Warning", r.newAmong(warnings))

	r.setState(strings.ToLower(result.Reason))
	if result.Reason != set.ReasonFailed {
		return append(notices, r.setFailure("")...)
	}
	return append(notices, r.setFailure(result.Message)...)
}

// newAmong returns the warnings that have not been said, and remembers them all.
func (r *report) newAmong(warnings []string) (unsaid []string) {
	const mostEarlier = 16
	for _, warning := range warnings {
		if !slices.Contains(r.warnings, warning) {
			unsaid = append(unsaid, warning)
		}
	}
	earlier := slices.DeleteFunc(r.warnings, func(warning string) bool { return slices.Contains(warnings, warning) })
	r.warnings = slices.Concat(earlier[max(0, len(earlier)-mostEarlier):], warnings)
	return unsaid
}

// othersEdits names the fields that a write has taken from other managers, and never their values.
func othersEdits(outcome *converge.Outcome, managers []string) (edits []string) {
	for _, change := range outcome.Changes {
		if change.Manager != "" && !slices.Contains(managers, change.Manager) {
			edits = append(edits, change.Path+" was set by "+change.Manager)
		}
	}
	return edits
}
