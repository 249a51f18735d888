package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// outcomes is registered once for the process, however many managers it starts.
var outcomes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "app_operator_outcomes_total",
	Help: "Outcomes for the members of Apps, by what was done.",
}, []string{"namespace", "kind", "action", "strategy"})

type appKey struct{}

// withApp tells the observer which App its Events belong to.
func withApp(ctx context.Context, app *App) context.Context {
	return context.WithValue(ctx, appKey{}, app)
}

type observer struct{ events record.EventRecorder }

func (o observer) observe(ctx context.Context, result kreconcile.Result, err error) {
	if errors.Is(err, context.Canceled) {
		return // the operator is stopping
	}
	if result.Ref.Kind == "App" {
		return // its own status, whose errors Reconcile returns
	}
	action := string(result.Action)
	if err != nil {
		action = "failed"
	}
	outcomes.WithLabelValues(result.Ref.Namespace, result.Ref.Kind, action, string(result.Strategy)).Inc()
	for _, warning := range result.Warnings {
		ctrl.LoggerFrom(ctx).Info(warning, "object", result.Ref.String())
	}
	if app, ok := ctx.Value(appKey{}).(*App); ok {
		o.record(app, result, err)
	}
}

func (o observer) record(app *App, result kreconcile.Result, err error) {
	switch edits := othersEdits(result); {
	case err != nil:
		o.events.Event(app, corev1.EventTypeWarning, "Failed", err.Error())
	case len(edits) > 0:
		o.events.Eventf(app, corev1.EventTypeWarning, "Reverted", "%s: %s", result, strings.Join(edits, ", "))
	case result.Action != kreconcile.Unchanged && result.Action != kreconcile.Skipped:
		o.events.Event(app, corev1.EventTypeNormal, "Written", result.String())
	}
}

// othersEdits names the fields that a write took from other managers.
func othersEdits(result kreconcile.Result) (edits []string) {
	for _, change := range result.Changes {
		if change.Manager != "" && change.Manager != operatorName {
			edits = append(edits, fmt.Sprintf("%s was set by %s", change.Path, change.Manager))
		}
	}
	return edits
}
