package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/objpath"
)

// prepare checks the directives and options of an identified object, and asks how its kind is served.
func (c *call) prepare(ctx context.Context, obj Object) error {
	if err := c.parseDirectives(obj); err != nil {
		return err
	}
	if err := c.parseOptions(); err != nil {
		return terminalError{err}
	}
	var err error
	if c.resource, err = c.resources.Get(ctx, c.gvk); err != nil {
		return err
	}
	if err := cmp.Or(c.place(), c.readOwner()); err != nil {
		return terminalError{err}
	}
	ref := c.result.Ref
	for _, part := range []string{c.gvk.Group, ref.Kind, ref.Namespace, ref.Name} {
		c.key = jsonval.Mix(c.key, jsonval.HashString(part))
	}
	return nil
}

func isNil(v any) bool {
	value := reflect.ValueOf(v)
	return !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil()
}

func (c *call) identify(obj Object) error {
	if isNil(obj) {
		return errors.New("it is nil; pass a typed or unstructured object")
	}
	c.passed = obj
	ref := &c.result.Ref
	ref.Name, ref.Namespace = obj.GetName(), cmp.Or(obj.GetNamespace(), c.namespace)
	var err error
	if c.gvk, err = kindOf(obj, c.opts.Scheme); err != nil {
		return err
	}
	ref.APIVersion, ref.Kind = c.gvk.ToAPIVersionAndKind()
	if ref.Name == "" {
		return errors.New("it has no name; set metadata.name to a string (with generateName, every call would make another object)")
	}
	if faults := rest.IsValidPathSegmentName(ref.Name); len(faults) > 0 {
		return fmt.Errorf("its name %s; correct metadata.name", faults[0])
	}
	return nil
}

// The parts of an apiVersion go into URLs.
var apiVersionForm = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*/)?[a-z0-9][a-z0-9-]*$`)

func checkKind(apiVersion, kind string) error {
	if kind == "" || !apiVersionForm.MatchString(apiVersion) {
		return errors.New(`it has no kind or no valid apiVersion; set both, as in kind "Deployment" and apiVersion "apps/v1"`)
	}
	return nil
}

// checkWhole refuses the form of an object that is enough to name it, but not to compare it.
func checkWhole(obj Object) error {
	if _, partial := obj.(*metav1.PartialObjectMetadata); partial {
		return errors.New("it has metadata only; pass the whole object, typed or unstructured")
	}
	return nil
}

// checkBuilt refuses a struct that is no manifest.
func checkBuilt(obj Object) error {
	if _, isUnstructured := obj.(runtime.Unstructured); !isUnstructured && obj.GetResourceVersion() != "" {
		return errors.New("it has a resourceVersion, so it was fetched and not built, and applying it would revert others' edits; " +
			"build a new object with only the fields that you want")
	}
	return checkWhole(obj)
}

func kindOf(obj Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	stated := obj.GetObjectKind().GroupVersionKind()
	switch obj := obj.(type) {
	case *metav1.PartialObjectMetadata:
		return stated, checkKind(obj.APIVersion, obj.Kind)
	case runtime.Unstructured:
		return stated, checkKind(jsonval.String(obj.UnstructuredContent(), "apiVersion"), stated.Kind)
	}
	known, _, err := scheme.ObjectKinds(obj)
	switch {
	case err != nil:
		return stated, fmt.Errorf("the scheme does not know a %T; add its type to Options.Scheme", obj)
	case len(known) == 1:
		return known[0], nil
	case slices.Contains(known, stated):
		return stated, nil
	default:
		return stated, fmt.Errorf("the scheme has a %T under several kinds; set its apiVersion and kind", obj)
	}
}

func (c *call) parseDirectives(obj Object) (err error) {
	own, lent := c.callOptions.directives, map[string]string(nil)
	if !c.ownDirectives {
		if own, err = c.Applier.directives.Read(obj); err != nil {
			return err
		}
	}
	if c.parent != nil {
		if isNil(*c.parent) {
			return terminalf("the parent is nil; pass an object to WithParent, or leave the option out")
		}
		if lent, err = c.Applier.directives.Read(*c.parent); err != nil {
			return fmt.Errorf("on its parent: %w", err)
		}
	}
	c.parsed, err = c.Applier.directives.Parse(own, lent)
	return err
}

func (c *call) parseOptions() error {
	if len(c.ignore) > limits.Paths {
		return fmt.Errorf("WithIgnore: more paths than the limit of %d; cover several with [*] or their parent", limits.Paths)
	}
	for _, text := range c.ignore {
		path, err := objpath.Parse(text)
		if err != nil {
			return fmt.Errorf("WithIgnore: %w", err)
		}
		c.ignored = append(c.ignored, path)
	}
	for _, path := range c.parsed.IgnoreFields {
		c.ignored = append(c.ignored, objpath.Path(path))
	}
	if slices.ContainsFunc(c.adopt, func(manager string) bool { return strings.TrimSpace(manager) == "" }) {
		return errors.New("WithAdopt: a manager's name is empty; give it as it stands in managedFields")
	}
	return nil
}

// place gives the object the namespace that its kind calls for.
func (c *call) place() error {
	ref := &c.result.Ref
	if u, ok := c.passed.(runtime.Unstructured); ok {
		stated := jsonval.Get(u.UnstructuredContent(), "metadata", "namespace")
		if _, isString := stated.(string); !isString && stated != nil {
			return fmt.Errorf("`metadata.namespace` is %s, but must be a string; quote it", jsonval.Describe(stated))
		}
	}
	if !c.resource.Namespaced {
		ref.Namespace = ""
	} else if ref.Namespace == "" {
		return errors.New("it names no namespace; set metadata.namespace, or pass WithNamespace")
	}
	if faults := rest.IsValidPathSegmentName(ref.Namespace); len(faults) > 0 {
		return fmt.Errorf("its namespace %s; correct it", faults[0])
	}
	return nil
}
