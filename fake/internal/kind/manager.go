package kind

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
)

// The field manager's parameters have types from structured-merge-diff, whose import path changes
// between releases of client-go. The generic functions here infer those types and never name them.

// Manager returns Kubernetes' own field manager for the resource or one of its subresources.
func (k *Kind) Manager(subresource string) (*managedfields.FieldManager, error) {
	if known, ok := k.managers.Load(subresource); ok {
		return known.(*managedfields.FieldManager), nil
	}
	resets, err := leavesAt(k.resets(subresource)...).ToFieldSet()
	if err != nil {
		return nil, err
	}
	construct := managedfields.NewDefaultFieldManager
	if k.Is(Custom) {
		construct = managedfields.NewDefaultCRDFieldManager
	}
	manager, err := newManager(construct, k, subresource, resets.Leaves())
	if err != nil {
		return nil, err
	}
	k.managers.Store(subresource, manager)
	return manager, nil
}

// resets lists the fields that a write cannot change, and so must not come to own.
func (k *Kind) resets(subresource string) []string {
	switch extra := k.ExtraNamed(subresource); {
	case extra != nil:
		return extra.Resets
	case subresource == "status":
		return k.StatusResets
	case k.Is(FixedSpec):
		return []string{"spec", "status"}
	case k.Is(HasStatus):
		return []string{"status"}
	}
	return nil
}

func newManager[Version ~string, Filter any, Set fieldSet[Set]](
	construct func(managedfields.TypeConverter, runtime.ObjectConvertor, runtime.ObjectDefaulter, runtime.ObjectCreater,
		schema.GroupVersionKind, schema.GroupVersion, string, map[Version]Filter) (*managedfields.FieldManager, error),
	k *Kind, subresource string, resets Set,
) (*managedfields.FieldManager, error) {
	types, err := k.Format.Types()
	if err != nil {
		return nil, err
	}
	filter, ok := any(exclude[Set]{resets}).(Filter)
	if !ok {
		return nil, errors.New("this release of client-go filters fields in an unknown way")
	}
	gv, s := k.GVK.GroupVersion(), formatScheme{k.Format}
	return construct(types, s, k.Format, s, k.GVK, gv, subresource, map[Version]Filter{Version(gv.String()): filter})
}

type fieldSet[Set any] interface{ RecursiveDifference(Set) Set }

type exclude[Set fieldSet[Set]] struct{ fields Set }

func (e exclude[Set]) Filter(set Set) Set { return set.RecursiveDifference(e.fields) }

// leavesAt returns a typed value that has a leaf at each of the dotted paths.
var leavesAt = leafBuilder(managedfields.NewDeducedTypeConverter().ObjectToTyped)

func leafBuilder[Value, Option any](toTyped func(runtime.Object, ...Option) (Value, error)) func(...string) Value {
	return func(paths ...string) Value {
		// Neither call can fail: no path is a prefix of another, and a deduced type fits any value.
		content := map[string]any{}
		for _, path := range paths {
			_ = unstructured.SetNestedField(content, true, strings.Split(path, ".")...)
		}
		value, _ := toTyped(&unstructured.Unstructured{Object: content})
		return value
	}
}

// ScaleHandler moves the ownership of the replicas between obj and its Scale.
func (k *Kind) ScaleHandler(obj Object) (*managedfields.ScaleHandler, error) {
	replicas, err := leavesAt(k.Scale.Spec).ToFieldSet()
	if err != nil {
		return nil, err
	}
	path := onlyPath(replicas.Leaves().Iterate)
	mappings := managedfields.ResourcePathMappings{k.GVK.GroupVersion().String(): path}
	for _, entry := range obj.GetManagedFields() {
		mappings[entry.APIVersion] = path
	}
	return managedfields.NewScaleHandler(obj.GetManagedFields(), k.GVK.GroupVersion(), mappings), nil
}

func onlyPath[Path interface{ Copy() Path }](iterate func(func(Path))) (path Path) {
	iterate(func(p Path) { path = p.Copy() })
	return path
}

// formatScheme gives a Format the parts of a runtime.Scheme that the field manager asks for.
type formatScheme struct{ format Format }

func (s formatScheme) New(schema.GroupVersionKind) (runtime.Object, error) {
	return s.format.New(), nil
}

func (s formatScheme) ConvertToVersion(obj runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	gv, ok := target.(schema.GroupVersion)
	if !ok {
		return nil, fmt.Errorf("cannot convert to %v", target)
	}
	return s.format.Convert(obj, gv)
}

func (formatScheme) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (formatScheme) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}
