package converge

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/printable"
)

// warnOfPlan says where an update goes otherwise than the caller may think.
func (p *pass) warnOfPlan(plan *engine.Plan) {
	in, policy := p.call.intent, p.call.converger.Policy
	p.outcome.Warn(plan.Warnings...)
	p.outcome.Warn(p.possibleReplicas(plan))
	if !plan.HasManagedFields && !p.live.Cached() {
		if policy.Fails != nil || policy.Yields != nil {
			p.outcome.Warn(`the object has no managedFields, so the conflict policy sees only fields outside our record, as owned by "unknown"`)
		}
		// A fake client's objects, which have no uid, never have any. A test could not mend that.
		if len(in.Adopt) > 0 && p.live.UID() != "" {
			p.outcome.Warn("the object has no managedFields, so only the records of the managers to adopt tell their fields")
		}
	}
	byManager := map[string][]string{}
	for _, c := range plan.Yielded {
		byManager[c.Manager] = append(byManager[c.Manager], c.Path)
	}
	for _, manager := range slices.Sorted(maps.Keys(byManager)) {
		p.outcome.Warn(fmt.Sprintf("yielded %s to %q", printable.Paths(byManager[manager]), manager))
	}
}

func (p *pass) warnOfLoop(changes []engine.Change) {
	var paths, managers []string
	for _, change := range changes {
		paths = append(paths, change.Path)
		if change.Manager != "" && change.Manager != p.call.intent.Manager {
			managers = append(managers, strconv.Quote(change.Manager))
		}
	}
	cause := "the desired value differs from call to call, or a webhook rewrites it; make it steady, or use WithSetIfAbsent or WithIgnore"
	if slices.Sort(managers); len(managers) > 0 {
		cause = printable.List(slices.Compact(managers)) + " sets another value; ignore the field, yield to that manager, or stop it"
	}
	p.outcome.Warn(fmt.Sprintf("this looks like a write loop, as %s changed in each of %d writes within a minute: %s",
		printable.Paths(paths), observe.LoopWrites, cause))
}

// warnOfPaths names the paths that may be misspelt, before a write that they would fail to stop is refused.
func (p *pass) warnOfPaths(input engine.Input) {
	const wayOut = `check its spelling, and write a key that has a dot as in data["tls.key"]`
	warn := func(role string, path objpath.Path, where string) {
		p.outcome.Warn(fmt.Sprintf("the %s path `%s` matches nothing %s; %s", role, path, where, wayOut))
	}
	inKind := "that a " + input.Kind.Kind + " can have"
	for _, path := range input.Ignore {
		if input.Type.RulesOut(path.Steps()) {
			warn("ignored", path, inKind)
		}
	}
	for _, path := range input.SetIfAbsent {
		switch {
		case input.Type.RulesOut(path.Steps()):
			warn("set-if-absent", path, inKind)
		case len(path.Get(input.Desired)) == 0 && len(path.Get(input.Live)) == 0:
			// No schema knows the keys of a Secret.
			warn("set-if-absent", path, "in the desired or the live object")
		}
	}
}

// warnOfStrandedDependents is for keep-dependents. A workload adopts only what its selector matches.
func (p *pass) warnOfStrandedDependents(successor map[string]any) {
	var stated metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(jsonval.Map(successor, "spec", "selector"), &stated) != nil {
		// A custom kind's selector may have any form.
		return
	}
	podLabels, hasPods, _ := unstructured.NestedStringMap(p.live.Object(), "spec", "template", "metadata", "labels")
	if selector, err := metav1.LabelSelectorAsSelector(&stated); err == nil && hasPods && !selector.Matches(labels.Set(podLabels)) {
		p.outcome.Warn("the new selector does not match the old pods, so they keep running and nothing adopts them; " +
			"delete them, and their ReplicaSets if they have any")
	}
}
