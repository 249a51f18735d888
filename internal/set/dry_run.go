package set

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// dryRunner stores nothing. It shows the planner a cluster in which each change has its effect at once,
// and nothing has to be waited for.
type dryRunner struct{ *runner }

func (d dryRunner) read(ctx context.Context, target plan.Target, how plan.Freshness) reading {
	// A caller may ask what a parent would do before it is stored.
	for _, owner := range []*intent.Owner{d.want.Parent, d.want.Owner} {
		if owner != nil && target.Key == inventory.KeyOf(owner.Identity) && !d.want.Teardown {
			asPassed := d.want.Passed
			asPassed.Exists, asPassed.UID = true, owner.UID
			return reading{Fact: plan.Fact[plan.Object]{Value: asPassed, Source: plan.Server}}
		}
	}
	found := d.runner.read(ctx, target, how)
	if i, isMember := d.want.Position(target.Key); isMember && d.members[i].outcome.Action.IsWrite() {
		// Its rollout would end first.
		found.Value.Usage.KeepsOldPods = false
	}
	return found
}

// list leaves out what the pass would have deleted.
func (d dryRunner) list(ctx context.Context, query plan.List) ([]map[string]any, error) {
	query.Limit = 0
	items, err := d.runner.list(ctx, query)
	return slices.DeleteFunc(items, func(item map[string]any) bool {
		id := intent.Identity{Kind: query.Kind, Namespace: jsonval.String(item, "metadata", "namespace"), Name: jsonval.String(item, "metadata", "name")}
		return d.view.Attempts[inventory.KeyOf(id)].Verb == plan.Delete
	}), err
}

func (d dryRunner) change(_ context.Context, change plan.Change, from reading) (reading, error) {
	var err error
	switch change.Verb {
	case plan.Store:
		_, err = change.To.Inventory.Encode()
	case plan.Delete:
		// It is reported as terminating if it would be, but holds nothing back.
		lingers := len(change.To.Finalizers) > 0 || change.Propagation == metav1.DeletePropagationForeground
		from.Value = plan.Object{Terminating: lingers, Finalizers: change.To.Finalizers}
	case plan.EditMetadata:
	}
	return from, err
}

// settle lets a member pass that the server cannot check, because what it needs is not stored.
func (d dryRunner) settle(m *member, progress plan.Progress) plan.Progress {
	var refusal *cluster.Refusal
	var immutable *converge.ImmutableError
	isRefused := errors.As(progress.Err, &refusal)
	action, why := converge.Created, ""
	switch {
	case isRefused && refusal.Reason == cluster.NamespaceNotFound:
		why = "its namespace does not exist yet"
	case progress.Message == notInDiscovery:
		why = "its CRD does not serve it yet"
	case isRefused && refusal.MayBeNewerThanSchema() && !errors.As(progress.Err, &immutable) &&
		m.definition != nil && m.definition.outcome.Action == converge.Updated:
		// The server has checked it against the schema that the dry run has not replaced.
		if why = "its CRD is not upgraded yet"; refusal.Verb != "create" {
			action = converge.Updated
		}
	}
	if why != "" {
		progress.Verdict, progress.IsApplied = plan.Verdict{State: plan.Waiting, Message: "unverified, because " + why}, true
		m.outcome.Action = action
		m.outcome.Warn(progress.Message)
	}
	progress.LetsOthersGo = progress.Err == nil
	return progress
}
