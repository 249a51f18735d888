package intent

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/terminal"
)

// Draft is an Intent that lacks only the scope of its kind. It belongs to one goroutine at a time.
type Draft struct {
	// intent becomes the first result of Place, which spares most calls a copy.
	intent Intent
	// namespace is the one that the caller named.
	namespace string
	// placed is the last result of Place. A set places each member once to list it, and again to apply it.
	placed   *Intent
	placedAs scope
	fault    error
}

type scope struct{ namespaced, unknown bool }

// Identity names the object as the caller did, with a namespace even if its kind has none.
func (d *Draft) Identity() Identity {
	id := d.intent.Identity
	id.Namespace = d.namespace
	return id
}

// Purpose returns what the caller wants done.
func (d *Draft) Purpose() Purpose { return d.intent.Purpose }

// Parse checks an object and the options of a call. Every error is terminal. Beside one, the Draft
// is good only for its Identity.
func (c *Config) Parse(obj Object, purpose Purpose, opts Options) (*Draft, error) {
	draft := &Draft{intent: Intent{
		Purpose: purpose, Adopt: opts.Adopt, AdoptsAnyObject: opts.AdoptsAnyObject, Member: opts.Member, config: c, object: obj,
	}}
	err := draft.intent.parse(opts)
	draft.namespace = draft.intent.Namespace
	return draft, terminal.Mark(err)
}

// Named returns the Draft for revising an object, whose name the caller has checked.
func (c *Config) Named(id Identity, manager string) *Draft {
	return &Draft{intent: Intent{Identity: id, Purpose: Revise, Manager: manager, config: c}, namespace: id.Namespace}
}

func (in *Intent) parse(opts Options) (err error) {
	if in.Identity, err = Identify(in.object, opts.Namespace, in.config.Scheme); err != nil {
		return err
	}
	in.UID, in.ResourceVersion = in.object.GetUID(), in.object.GetResourceVersion()
	// GetUID reads only a plain string, and would let the call reach any object of this name.
	if u, isUnstructured := in.object.(runtime.Unstructured); isUnstructured && in.UID == "" {
		in.UID, _ = jsonval.Get(u.UnstructuredContent(), "metadata", "uid").(types.UID)
	}
	if in.Kind.GroupKind() == enoPatch {
		return errors.New("it is Eno's Patch, which no cluster serves; to set fields of someone else's object, use ApplyFields")
	}
	if err := checkForm(in.object, in.Purpose); err != nil {
		return err
	}
	return in.parseOptions(opts)
}

var enoPatch = schema.GroupKind{Group: "eno.azure.io", Kind: "Patch"}

func (in *Intent) parseOptions(opts Options) (err error) {
	if faults := rest.IsValidPathSegmentName(opts.Namespace); len(faults) > 0 {
		return fmt.Errorf("WithNamespace: its namespace %s; correct it", faults[0])
	}
	if err := in.parseDirectives(opts); err != nil {
		return err
	}
	if err := in.parsePaths(opts); err != nil {
		return err
	}
	if err := in.parseSources(opts.RestartOn); err != nil {
		return err
	}
	if slices.ContainsFunc(in.Adopt, isBlank) {
		return errors.New("WithAdopt: a manager's name is empty; give it as it stands in managedFields")
	}
	if in.Purpose == ReleaseFields && len(in.Adopt) > 0 {
		in.AdoptFinalizers = in.object.GetFinalizers()
	}
	if in.Manager, err = in.config.ManagerFor(in.Purpose, opts); err != nil {
		return err
	}
	// An owner reference is no part of a status, nor of an object that we let go of.
	if opts.Owner != nil && in.Purpose != ApplyStatus && in.Purpose != ReleaseFields {
		in.Owner, err = in.config.OwnerOf(*opts.Owner)
	}
	return err
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// checkForm refuses an object that can name its live counterpart, but cannot say what is wanted of it.
func checkForm(obj Object, purpose Purpose) error {
	if purpose == Delete || purpose == ReleaseFields {
		return nil
	}
	_, isUnstructured := obj.(runtime.Unstructured)
	_, isMetadataOnly := obj.(*metav1.PartialObjectMetadata)
	isStructFromCluster := !isUnstructured && obj.GetResourceVersion() != ""
	switch {
	case isStructFromCluster && purpose != ApplyStatus:
		return errors.New("it has a resourceVersion, so it was read from the cluster, and applying it would revert others' edits; " +
			"build a new object with only the fields that you want")
	case isMetadataOnly && purpose != ApplyFields:
		return errors.New("it has metadata only; pass the whole object, typed or unstructured")
	case purpose == ApplyStatus && !isUnstructured && !hasStatusField(obj):
		return fmt.Errorf("a %T has no status; use Apply for its other fields", obj)
	default:
		return nil
	}
}

func hasStatusField(obj Object) bool {
	fields := jsonval.GoFields(reflect.Indirect(reflect.ValueOf(obj)).Type())
	marshalsItself := len(fields) == 0
	return marshalsItself || slices.ContainsFunc(fields, func(f jsonval.GoField) bool { return f.Name == "status" })
}

func (in *Intent) parsePaths(opts Options) error {
	ignore, err := parsePathOption("WithIgnore", opts.Ignore)
	if err != nil {
		return err
	}
	for _, path := range in.Directives.IgnoreFields {
		ignore = append(ignore, objpath.Path(path))
	}
	setIfAbsent, err := parsePathOption("WithSetIfAbsent", opts.SetIfAbsent)
	if err != nil {
		return err
	}
	in.Ignore = engine.StoredPaths(in.Kind.GroupKind(), ignore, in.values)
	in.SetIfAbsent = engine.StoredPaths(in.Kind.GroupKind(), setIfAbsent, in.values)
	in.shared = opts.Shared
	if in.reads.desired && len(in.Ignore)+len(in.SetIfAbsent) > 0 {
		// Digest leaves out the values at these paths, but an expression can read them.
		in.ExpressionDigest, in.ReadinessDigest = 0, 0
	}
	return nil
}

func parsePathOption(option string, texts []string) ([]objpath.Path, error) {
	if len(texts) > limits.Paths {
		return nil, fmt.Errorf("%s: more paths than the limit of %d; cover several with [*] or their parent", option, limits.Paths)
	}
	var paths []objpath.Path
	for _, text := range texts {
		path, err := objpath.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", option, err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}
