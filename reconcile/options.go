package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/openapi"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
)

// Options configures an [Applier]. Only FieldManager is required.
type Options struct {
	// FieldManager names the writer in managedFields and in the record. Keep it the same from
	// release to release, since pruning goes by it. [WithAdopt] takes over from an earlier name.
	FieldManager string
	// Scheme decides the kind of a typed object. The default is client-go's.
	Scheme *runtime.Scheme

	// DisableSSA uses the three-way merge instead of server-side apply for every kind. Without it, the merge is
	// used on a fake client that keeps no managedFields, and for ten minutes after a server has answered an apply
	// of that kind with 415 Unsupported Media Type. No other error causes that fallback.
	DisableSSA bool
	// DisableSSAFor does so for these kinds.
	DisableSSAFor []schema.GroupKind

	// OnBothReplace says what it means when replace and replace-when both have a value.
	OnBothReplace annotations.OnBothReplace
	// AllowOverrides admits the overrides directive, which lets whoever writes the desired
	// object's annotations edit its other fields. Without it, that directive is an error.
	AllowOverrides bool
	// AnnotationPrefix is the prefix of the directives. The default is "eno.azure.io". Annotations under any
	// other prefix, Eno's included, are applied like ordinary ones.
	AnnotationPrefix string

	// Conflicts says what to do about a field that another manager owns.
	Conflicts ConflictPolicy
	// Cache is read before the server, so that finding nothing to do costs no request.
	Cache Cache
	// OpenAPI gives the schemas of custom resources. [NewForConfig] needs none. Without schemas,
	// a merge takes the lists of a custom resource as atomic, unless its managedFields show their keys.
	//
	// Pass the OpenAPIV3 of an uncached discovery client. client-go's memory-cached one keeps its first answer
	// for ever, even an error, and so never shows a later CRD.
	OpenAPI openapi.Client

	// Observe is for metrics and events. It gets the outcome of every call before that returns, and
	// for a set that of each member, one at a time. A dry run does not call it.
	Observe func(context.Context, Result, error)
	// OmitObject leaves Result.Object nil, which saves converting the live object. [Result.Into] still
	// works, unless the cache holds only the object's metadata.
	OmitObject bool
}

func (o Options) directives() annotations.Config {
	return annotations.Config{Prefix: o.AnnotationPrefix, OnBothReplace: o.OnBothReplace, AllowOverrides: o.AllowOverrides}
}

func (o Options) policy() converge.Policy {
	disabledFor := slices.Clone(o.DisableSSAFor)
	return converge.Policy{
		DisablesSSA: func(kind schema.GroupKind) bool { return o.DisableSSA || slices.Contains(disabledFor, kind) },
		Fails:       o.Conflicts.choosing(Fail),
		Yields:      o.Conflicts.choosing(Yield),
		// With another default, only the exceptions are left that choose Force.
		ForcesByName: ConflictPolicy{Default: Fail, ByManager: o.Conflicts.ByManager}.choosing(Force),
	}
}

func (o Options) validate() error {
	if err := intent.CheckManager("Options.FieldManager", o.FieldManager); err != nil {
		return err
	}
	if strings.TrimSuffix(o.AnnotationPrefix, "/") == fields.RecordPrefix {
		return fmt.Errorf("Options.AnnotationPrefix: %q is the prefix of records; choose another", o.AnnotationPrefix)
	}
	return errors.Join(o.directives().Validate(), o.Conflicts.validate())
}
