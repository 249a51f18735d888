package set

import (
	"context"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/observe"
)

var jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}

// applyMember takes one member the same way as a single object, and judges its readiness.
func (p *pass) applyMember(ctx context.Context, m *member, beforeWrite func(context.Context, *member, converge.MemberWrite) error) {
	if !m.isListable {
		m.result.fail(m.outOfReach)
		return
	}
	opts := converge.Options{
		DryRun: p.spec.DryRun, NeedsObject: p.spec.NeedsObjects,
		BeforeWrite: func(ctx context.Context, w converge.MemberWrite) error { return beforeWrite(ctx, m, w) },
		Admit:       func(live *observe.Snapshot) (string, error) { return p.admitMember(m, live) },
	}
	outcome, err := p.converger.Run(ctx, m.draft, opts)
	judged := false
	if err == nil {
		judged, err = p.judge(ctx, m, outcome)
	}
	if err == nil && !judged {
		opts.SkipCache = true
		if outcome, err = p.converger.Run(ctx, m.draft, opts); err == nil {
			_, err = p.judge(ctx, m, outcome)
		}
	}
	m.result.Outcome = outcome
	if err != nil {
		p.explainFailure(m, err)
		return
	}
	if m.entry.GroupKind() == jobKind && m.hasTTL() {
		m.result.Outcome.Warn("the Job has a TTL (ttlSecondsAfterFinished), so Kubernetes deletes it once it has finished, " +
			"and the set then creates and runs it again; remove the TTL")
	}
}

// admitMember refuses an object that is another set's.
func (p *pass) admitMember(m *member, live *observe.Snapshot) (warning string, err error) {
	if !live.Exists() {
		return "", nil
	}
	marker, err := inventory.ReadMarker(live.Annotation(fields.MarkerKey), m.entry.Key)
	switch {
	case err != nil:
		return "", err
	case marker.Set == "":
		return "the object existed outside any set; it becomes a member, and will be pruned or deleted like one", nil
	case !p.isAnotherSet(marker.Set), slices.Contains(m.takeOver, marker.Set):
		return "", nil
	}
	other := "another set (" + string(marker.Set) + ")"
	if marker.Parent.Name != "" {
		other += " of " + Describe(marker.Parent)
	}
	return "", fmt.Errorf("it is a member of %s; use another name, drop it from that set first, or name that set in WithTakeOver", other)
}

// isAnotherSet reports whether the id in a member's marker is another set's. It is empty without a marker.
func (p *pass) isAnotherSet(id inventory.ID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return id != "" && !p.isOurs(id, &p.stored.header)
}

// isMarkedByAnotherSet is isAnotherSet for a live object. A marker that cannot be read counts as none.
func (p *pass) isMarkedByAnotherSet(m *member, live *observe.Snapshot) bool {
	marker, _ := inventory.ReadMarker(live.Annotation(fields.MarkerKey), m.entry.Key)
	return p.isAnotherSet(marker.Set)
}

// explainFailure tells a member that has failed from one that cannot be written or checked yet.
func (p *pass) explainFailure(m *member, err error) {
	var refusal *cluster.Refusal
	lacksNamespace := errors.As(err, &refusal) && refusal.Reason == cluster.NamespaceNotFound
	lacksKind := meta.IsNoMatchError(err) && m.definitionServesIt()
	// The server has checked it against the schema that the dry run has not replaced.
	hasOldSchema := m.definition != nil && m.definition.result.Outcome.Action == converge.Updated && isAboutSchema(err)
	switch {
	case errors.Is(err, errStopped):
	case p.spec.DryRun && lacksNamespace:
		m.leaveUnverified(converge.Created, "its namespace does not exist yet")
	case p.spec.DryRun && lacksKind:
		m.leaveUnverified(converge.Created, "its CRD does not serve it yet")
	case p.spec.DryRun && hasOldSchema:
		m.leaveUnverified(actionIfWritten(refusal), "its CRD is not upgraded yet")
	case lacksKind:
		m.result.State, m.result.Message = Waiting, "its CRD is not in discovery yet"
	default:
		m.result.fail(err)
	}
}

func isAboutSchema(err error) bool {
	var refusal *cluster.Refusal
	var immutable *converge.ImmutableError
	return errors.As(err, &refusal) && refusal.MayBeNewerThanSchema() && !errors.As(err, &immutable)
}

func actionIfWritten(refusal *cluster.Refusal) converge.Action {
	if refusal.Verb == "create" {
		return converge.Created
	}
	return converge.Updated
}

func (m *member) leaveUnverified(action converge.Action, why string) {
	m.isApplied, m.result.State, m.result.Message = true, Waiting, "unverified, because "+why
	m.result.Outcome.Action = action
	m.result.Outcome.Warn(m.result.Message)
}

// hasTTL builds no manifest for the usual forms of a Job, since it is asked in every pass.
func (m *member) hasTTL() bool {
	var job map[string]any
	switch given := m.object.(type) {
	case *batchv1.Job:
		return given.Spec.TTLSecondsAfterFinished != nil
	case runtime.Unstructured:
		job = given.UnstructuredContent()
	default:
		job, _ = m.intent.Manifest()
	}
	return jsonval.Get(job, "spec", "ttlSecondsAfterFinished") != nil
}
