package intent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/internal/restart"
	"github.com/kconverge/kconverge/internal/terminal"
)

// Source is a ConfigMap or a Secret in WithRestartOn. If it names no namespace, it has the workload's.
type Source struct {
	Identity
	Object Object
	// Passed returns the Object as JSON values, with its data as the server would store it. An error is terminal.
	Passed func() (map[string]any, error)
}

func (in *Intent) parseSources(objects []Object) error {
	if len(objects) > 0 && in.Purpose != Apply {
		return errors.New("WithRestartOn is for a workload that you apply whole; use Apply or a set, or leave the option out")
	}
	for i, obj := range objects {
		id, err := Identify(obj, in.Namespace, in.config.Scheme)
		if err != nil {
			return fmt.Errorf("WithRestartOn: source number %d: %w", i+1, err)
		}
		if kind := id.Kind.GroupKind(); kind != kinds.ConfigMap && kind != kinds.Secret {
			return fmt.Errorf("WithRestartOn: %s %s has no data for a pod to read; pass only ConfigMaps and Secrets", id.Kind.Kind, id.Name)
		}
		passed := sync.OnceValues(func() (map[string]any, error) {
			values, err := convertSource(id, obj)
			if err != nil {
				return nil, terminal.Mark(SourceError(id, err))
			}
			return values, nil
		})
		in.Sources = append(in.Sources, Source{Identity: id, Object: obj, Passed: passed})
	}
	return nil
}

// checkRestarts refuses a workload with sources whose pods cannot be restarted.
func (in *Intent) checkRestarts(manifest map[string]any) error {
	if len(in.Sources) == 0 {
		return nil
	}
	err := restart.Check(in.Kind.GroupKind(), manifest, slices.Concat(in.Ignore, in.SetIfAbsent))
	mayBeRecreated := in.Directives.Recreate || in.Directives.HasOverrides() || in.manifest.hadTTL
	if in.Kind.GroupKind() == kinds.Job && !mayBeRecreated {
		err = cmp.Or(err, fmt.Errorf(`a Job's pod template is immutable; set %s: "true" to run it again`, in.DirectiveKey(annotations.KeyRecreate)))
	}
	if err != nil {
		return fmt.Errorf("WithRestartOn: %w", err)
	}
	return nil
}

// SourceError says which source an error is about.
func SourceError(source Identity, err error) error {
	return fmt.Errorf("WithRestartOn: %s: %w", printable.Object(source.Kind.Kind, source.Namespace, source.Name), err)
}

func convertSource(id Identity, source Object) (map[string]any, error) {
	if _, isMetadataOnly := source.(*metav1.PartialObjectMetadata); isMetadataOnly {
		return nil, errors.New("it has metadata only; pass the whole object, as Get reads it")
	}
	obj, err := jsonval.FromBuilt(Content(source))
	if err == nil {
		err = engine.Normalize(id.Kind.GroupKind(), obj)
	}
	return obj, cmp.Or(err, restart.CheckData(obj))
}

// WithSourceData returns a copy whose Digest also covers what the sources were found to hold.
func (in *Intent) WithSourceData(found []restart.Source) *Intent {
	copied := *in
	for _, source := range found {
		copied.Digest = hashStrings(copied.Digest, source.Kind, source.Namespace, source.Name, source.Digest)
	}
	return &copied
}
