package converge

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/redact"
)

// server sends the requests for one object, and tells the observer of each write. Neither its refusals
// nor its warnings hold a Secret's values.
type server struct {
	*cluster.Cluster
	at      cluster.Address
	intent  *intent.Intent
	subject observe.Subject
	// storesNothing makes each write a dry run.
	storesNothing bool
	// desired is the object that is being written, whose values a refusal may quote.
	desired map[string]any
	// outcome gets the server's warnings.
	outcome *Outcome
}

// write is one request for the object, or for its /status.
type write struct {
	request  engine.Request
	toStatus bool
	// plan is nil for a request that is sure to change the object, and target is then what it should give.
	plan   *engine.Plan
	target map[string]any
	// previewed is the reply to a dry run of this request, if one was made.
	previewed map[string]any
}

func (w write) predict() map[string]any {
	if w.plan != nil {
		return w.plan.Target()
	}
	return w.target
}

func (w write) alters(reply map[string]any) bool { return w.plan == nil || w.plan.Review(reply).Alters }

// write returns the object after a write. changed is false if the server found nothing to store.
func (s *server) write(ctx context.Context, live *observe.Snapshot, w write) (after *observe.Snapshot, changed bool, _ *cluster.Refusal) {
	if s.storesNothing {
		reply, refusal := s.pretend(ctx, live, w)
		return observe.OnServer(reply), refusal == nil && w.alters(reply), refusal
	}
	reply, refusal := s.send(ctx, live, w, false)
	hasRevisions := s.Capabilities().Revisions
	if refusal != nil {
		s.subject.NoteUnknownOutcome(live)
		// controller-runtime's fake answers the removal of the last finalizer by deleting the object,
		// and then failing to find it.
		if !hasRevisions && live.Terminating() && refusal.IsNotFound() && !w.toStatus {
			return observe.OnServer(w.predict()), true, nil
		}
		return nil, false, refusal
	}
	after = observe.OnServer(reply)
	if s.intent.Purpose == intent.ApplyStatus && w.plan != nil {
		s.subject.NoteStatusWrite(live, after)
	} else {
		s.subject.NoteWrite(live, after)
	}
	// A write that removes the last finalizer deletes the object, and does not move its resourceVersion.
	// See deleteWithoutFinalizers in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go
	version := after.Metadata().GetResourceVersion()
	if version == "" || !hasRevisions || (live.Terminating() && !after.HasFinalizers()) {
		return after, w.alters(reply), nil
	}
	return after, version != live.Metadata().GetResourceVersion(), nil
}

// pretend asks the server's dry run where there is one, and otherwise goes by the engine's prediction.
func (s *server) pretend(ctx context.Context, live *observe.Snapshot, w write) (map[string]any, *cluster.Refusal) {
	// The server still has the object that a recreate would have deleted, and would refuse its successor.
	followsDelete := s.outcome.Action == Deleted
	switch can, refusal := s.Probe(ctx, s.at); {
	case refusal != nil, w.previewed != nil:
		return w.previewed, refusal
	case !can.DryRuns, followsDelete:
		return w.predict(), nil
	default:
		return s.send(ctx, live, w, true)
	}
}

// send makes one request, and tells the observer nothing.
func (s *server) send(ctx context.Context, live *observe.Snapshot, w write, dryRun bool) (map[string]any, *cluster.Refusal) {
	at := s.at
	if w.toStatus {
		at = at.Sub("status")
	}
	creates := !live.Exists() || w.request.Method == engine.Create
	reply, refusal := s.Write(ctx, at, cluster.Write{Request: w.request, Manager: s.intent.Manager, Creates: creates, DryRun: dryRun})
	if refusal != nil {
		return nil, s.redacted(ctx, live, refusal)
	}
	for _, warning := range reply.Warnings {
		s.outcome.Warn(s.redactor(live.Object(), reply.Object).Text(warning))
	}
	return reply.Object, nil
}

// delete deletes the very revision that was judged.
func (s *server) delete(ctx context.Context, live *observe.Snapshot, propagation metav1.DeletionPropagation) *cluster.Refusal {
	if s.storesNothing {
		return nil
	}
	refusal := s.Delete(ctx, s.at, cluster.Revision{UID: live.UID(), ResourceVersion: live.Metadata().GetResourceVersion()}, propagation)
	s.subject.NoteUnknownOutcome(live)
	if refusal != nil {
		return s.redacted(ctx, live, refusal)
	}
	return nil
}

// redactor masks the values of a Secret, as the manifest and the given versions of it have them.
func (s *server) redactor(versions ...map[string]any) redact.Redactor {
	if s.at.Kind.GroupKind() != kinds.Secret {
		return redact.New()
	}
	manifest, _ := s.intent.Manifest()
	return redact.New(append(versions, s.desired, manifest)...)
}

// redacted takes a Secret's values out of a refusal.
func (s *server) redacted(ctx context.Context, live *observe.Snapshot, refusal *cluster.Refusal) *cluster.Refusal {
	// Admission sees the stored object before the server compares the resourceVersion. So it may
	// quote a value that was written after we read the object.
	// See Store.Update in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go
	mayQuoteStored := refusal.FromServer() && (refusal.Reason == cluster.Denied || refusal.Reason == cluster.Malformed || refusal.Reason == cluster.Other)
	var stored map[string]any
	if s.at.Kind.GroupKind() == kinds.Secret && mayQuoteStored {
		var failed *cluster.Refusal
		if stored, failed = s.Get(ctx, s.at); failed != nil && !failed.IsNotFound() {
			return refusal.WithMessage("the server's message is withheld, because it may quote values that could not be read for masking")
		}
	}
	refusal.Err = s.redactor(live.Object(), stored).Error(refusal.Err)
	return refusal
}
