package converge

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/internal/restart"
	"github.com/kconverge/kconverge/internal/shape"
)

// sources finds the digests of the ConfigMaps and Secrets in WithRestartOn, for one call.
//
// A cached source is believed only while it agrees with the digest that the workload has. The workload's
// resourceVersion cannot catch a stale source, so any other digest must come from the server.
type sources struct {
	converger *Converger
	isDryRun  bool
	// workload is the intent without the digests.
	workload *intent.Intent
	all      []source
}

type source struct {
	restart.Source
	id intent.Identity
	// passed is nil for a member of the workload's set, whose live data counts.
	passed map[string]any
	// isCached is true if the Digest rests on a cached reading.
	isCached bool
}

// AppliedSource is a source that is a member of the workload's set, after its turn.
type AppliedSource struct {
	Identity intent.Identity
	// Live is nil if there is no such object.
	Live  *observe.Snapshot
	Write restart.Write
}

// knownDigest spares a set at rest from hashing a source, and from reading one of which the cache holds
// only the metadata.
type knownDigest struct {
	revision observe.Revision
	digest   string
}

// readSources makes no request for a source that the cache or the set's pass has shown.
func (c *Converger) readSources(ctx context.Context, workload *intent.Intent, opts Options) (sources, error) {
	s := sources{converger: c, isDryRun: opts.DryRun, workload: workload, all: make([]source, len(workload.Sources))}
	for i, given := range workload.Sources {
		src := &s.all[i]
		var err error
		if applied, isMember := opts.Applied[i]; isMember {
			*src = sourceNamed(applied.Identity)
			src.Write = applied.Write
			err = s.learn(ctx, src, applied.Live)
		} else {
			*src = sourceNamed(given.Identity)
			err = s.readPassed(ctx, src, given)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

func sourceNamed(id intent.Identity) source {
	return source{id: id, Source: restart.Source{Reference: kinds.Reference{Kind: id.Kind.Kind, Namespace: id.Namespace, Name: id.Name}}}
}

func (s sources) readPassed(ctx context.Context, src *source, given intent.Source) (err error) {
	if src.passed, err = given.Passed(); err != nil {
		return err
	}
	kind, uid := src.id.Kind.GroupKind(), given.Object.GetUID()
	if kind == kinds.Secret && uid == "" {
		// It was built by the caller, and its digest needs the live one's uid.
		return s.read(ctx, src, Options{})
	}
	src.Digest = restart.Digest(kind, src.passed, uid)
	return nil
}

func (s sources) read(ctx context.Context, src *source, opts Options) error {
	found, err := s.converger.Get(ctx, src.id, opts)
	if err != nil && !apierrors.IsNotFound(err) {
		return intent.SourceError(src.id, err)
	}
	return s.learn(ctx, src, found.Live)
}

// learn sets a source's digest from a reading of it, which is nil if there is no such object.
func (s sources) learn(ctx context.Context, src *source, live *observe.Snapshot) error {
	kind, key := src.id.Kind.GroupKind(), src.id.Hash()
	src.isCached = live != nil && live.Cached()
	known, _ := s.converger.sourceDigests.Get(key, memory.Now())
	switch {
	case live == nil:
		src.Digest = ""
	case src.passed != nil:
		src.Digest = restart.Digest(kind, src.passed, live.UID())
	case live.Cached() && known.revision == live.Revision():
		src.Digest = known.digest
	case live.MetadataOnly():
		return s.read(ctx, src, Options{SkipCache: true})
	default:
		// The snapshot may be shared with other workloads of the set, and only Copy is safe for that.
		src.Digest = restart.Digest(kind, live.Copy(), live.UID())
		// The reply to a dry run has the revision of the object that it has not replaced.
		if !s.isDryRun {
			s.converger.sourceDigests.Put(key, memory.Now(), knownDigest{revision: live.Revision(), digest: src.Digest})
		}
	}
	return nil
}

// confirm reads each cached source from the server whose digest the live workload does not have. It
// reports whether there was one. An error means that the workload must not be written.
func (s sources) confirm(ctx context.Context, workload *observe.Snapshot) (hasRead bool, _ error) {
	for i := range s.all {
		src := &s.all[i]
		if src.passed != nil && src.Digest == "" && !s.isDryRun {
			return hasRead, intent.SourceError(src.id, errSecretIsAbsent)
		}
		stored := restart.ReadDigests(workload.Annotation(kinds.RestartOnKey))
		if src.isCached && src.Digest != stored[restart.Name(src.Reference, s.workload.Namespace)] {
			if err := s.read(ctx, src, Options{SkipCache: true}); err != nil {
				return hasRead, err
			}
			hasRead = true
		}
	}
	if hasRead {
		return true, nil
	}
	return false, s.checkStampIsStored(ctx, workload)
}

// checkStampIsStored comes before a custom workload's first restart. A CRD may prune the metadata of its
// pod template without a word, and the write would then store the new digests and restart nothing.
// See PruneWithOptions in https://github.com/kubernetes/apiextensions-apiserver/blob/v0.34.3/pkg/apiserver/schema/pruning/algorithm.go
func (s sources) checkStampIsStored(ctx context.Context, live *observe.Snapshot) error {
	in, server := s.workload, s.converger.Cluster
	if len(s.all) == 0 || shape.BuiltIn(in.Kind) != nil {
		return nil
	}
	w := restart.Workload{Kind: in.Kind.GroupKind(), Desired: live.Object(), Live: live.Object()}
	if _, causes := w.Stamp(s.found()); len(causes) == 0 || w.LiveStamp() != "" {
		return nil
	}
	resource, err := server.Resources.Get(ctx, in.Kind)
	if err != nil {
		return err
	}
	at := cluster.Address{Kind: in.Kind, Resource: resource.Resource, Namespace: in.Namespace, Name: in.Name}
	if can, refusal := server.Probe(ctx, at); refusal != nil {
		return refusal
	} else if !can.DryRuns {
		return nil
	}
	patch := engine.Request{Method: engine.Patch, Body: restart.TrialStamp(w.Kind)}
	reply, refusal := server.Write(ctx, at, cluster.Write{Request: patch, Manager: in.Manager, DryRun: true})
	w.Live = reply.Object
	// Any other refusal says nothing of the schema, and the write itself will meet it if it matters.
	if isPruned := refusal == nil && w.LiveStamp() == ""; isPruned || (refusal != nil && refusal.Reason == cluster.Malformed) {
		return errors.New("WithRestartOn: its pods cannot be restarted, because its CRD does not store `spec.template.metadata.annotations`; " +
			"add that field to the schema, as controller-gen does with crd:generateEmbeddedObjectMeta=true")
	}
	return nil
}

var (
	errSecretIsAbsent = errors.New("it is not in the cluster, and a Secret's digest needs its uid; apply it before the workload, or add both to one set")
	errOnlyAName      = errors.New("it was passed without data, and its live data does not count; read it with Get first, or add both to one set")
)

func (s sources) found() []restart.Source {
	found := make([]restart.Source, len(s.all))
	for i := range s.all {
		found[i] = s.all[i].Source
	}
	return found
}

// intent returns the workload's, with a digest that changes with the data of any source.
func (s sources) intent() *intent.Intent {
	if len(s.all) == 0 {
		return s.workload
	}
	in := s.workload.WithSourceData(s.found())
	for i, src := range s.all {
		// It may be meant to be empty, so this is no error.
		isOnlyAName := src.passed != nil && !restart.HasData(src.passed) && in.Sources[i].Object.GetResourceVersion() == ""
		if isOnlyAName {
			in.Directives.Warnings = append(slices.Clip(in.Directives.Warnings), intent.SourceError(src.id, errOnlyAName).Error())
		}
	}
	return in
}

// mustCarry reports whether a recreate has to store the digests and the stamp until it creates the new
// object, because that takes over the pods of the old one.
func (s sources) mustCarry(directives annotations.Directives, input engine.Input) bool {
	// Once the option is dropped, a later create looks for stored values only if the kind has replicas.
	hasStampLeft := restart.Workload{Kind: input.Kind, Live: input.Live}.LiveStamp() != "" && engine.ReplicasPath(input) != nil
	return directives.KeepDependents && (len(s.all) > 0 || hasStampLeft)
}

// stamp returns the object to write over a live one, which may be nil, and what to add to the reason.
func (s sources) stamp(desired, live map[string]any) (_ map[string]any, reason string) {
	if s.workload.Purpose != intent.Apply {
		return desired, ""
	}
	desired, causes := restart.Workload{Kind: s.workload.Kind.GroupKind(), Desired: desired, Live: live}.Stamp(s.found())
	if len(causes) > 0 {
		reason = "; its pods restart for the new data of " + printable.List(causes)
	}
	return desired, reason
}
