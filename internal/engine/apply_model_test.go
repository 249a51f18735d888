package engine

import (
	"errors"
	"flag"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
	smd "sigs.k8s.io/structured-merge-diff/v4/merge"
	"sigs.k8s.io/structured-merge-diff/v4/typed"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

// The model of server-side apply is compared with the server's own code, structured-merge-diff's Updater.

// smdSchema and modelType describe one type, with every kind of map and list.
const smdSchema = `types:
- name: root
  map:
    fields:
    - {name: name, type: {scalar: string}}
    - {name: spec, type: {namedType: struct}}
- name: struct
  map:
    fields:
    - {name: name, type: {scalar: string}}
    - {name: text, type: {scalar: string}}
    - {name: nested, type: {namedType: struct}}
    - {name: labels, type: {map: {elementType: {scalar: string}}}}
    - {name: structs, type: {map: {elementType: {namedType: struct}}}}
    - {name: selector, type: {map: {elementType: {scalar: string}, elementRelationship: atomic}}}
    - {name: args, type: {list: {elementType: {scalar: string}, elementRelationship: atomic}}}
    - {name: set, type: {list: {elementType: {scalar: string}, elementRelationship: associative}}}
    - {name: items, type: {list: {elementType: {namedType: struct}, elementRelationship: associative, keys: [name]}}}
`

func modelType() *shape.Type {
	text, structType := &shape.Type{Kind: shape.String}, &shape.Type{Kind: shape.Map}
	structType.Fields = map[string]*shape.Type{
		"name": text, "text": text, "nested": structType,
		"labels":   {Kind: shape.Map, Elem: text},
		"structs":  {Kind: shape.Map, Elem: structType},
		"selector": {Kind: shape.Map, Elem: text, Atomic: true},
		"args":     {Kind: shape.List, Elem: text, Atomic: true},
		"set":      {Kind: shape.List, Elem: text},
		"items":    {Kind: shape.List, Elem: structType, Keys: []string{"name"}},
	}
	return &shape.Type{Kind: shape.Map, Fields: map[string]*shape.Type{"name": text, "spec": structType}}
}

func drawValue(t *rapid.T, of *shape.Type, depth int) any {
	letters := rapid.SampledFrom([]string{"a", "b", "c"})
	if of.Kind == shape.String {
		return letters.Draw(t, "text")
	}
	values, items := map[string]any{}, []any{}
	if of.IsStruct() {
		for _, name := range slices.Sorted(maps.Keys(of.Fields)) {
			if name != "name" && depth > 0 && rapid.IntRange(0, 3).Draw(t, name) == 0 {
				values[name] = drawValue(t, of.Fields[name], depth-1)
			}
		}
		return values
	}
	for _, key := range rapid.SliceOfNDistinct(letters, 0, 3, rapid.ID).Draw(t, "keys") {
		values[key] = drawValue(t, of.Elem, depth)
		if item, isStruct := values[key].(map[string]any); isStruct {
			items = append(items, jsonval.With(item, key, "name"))
		} else {
			items = append(items, key)
		}
	}
	if of.Kind == shape.List {
		return items
	}
	return values
}

// oneVersion is the converter of a kind with a single API version.
type oneVersion struct{}

func (oneVersion) Convert(v *typed.TypedValue, _ fieldpath.APIVersion) (*typed.TypedValue, error) {
	return v, nil
}
func (oneVersion) IsMissingVersionError(err error) bool { return errors.Is(err, errors.ErrUnsupported) }

func TestTheModelOfApplyAgreesWithTheUpdater(t *testing.T) {
	// The seed is fixed unless -rapid.seed and -rapid.checks ask for more.
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	checks := strconv.Itoa(testsize.Of(100, 1000))
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.nofailfile": "true"} {
		if !given[name] {
			require.NoError(t, flag.Set(name, value))
		}
	}
	parser, err := typed.NewParser(smdSchema)
	require.NoError(t, err)
	root, updater := modelType(), (&smd.UpdaterBuilder{Converter: oneVersion{}, ReturnInputOnNoop: true}).BuildUpdater()

	rapid.Check(t, func(t *rapid.T) {
		asTyped := func(obj map[string]any) *typed.TypedValue {
			v, err := parser.Type("root").FromUnstructured(obj)
			require.NoError(t, err)
			return v
		}
		live, managers := map[string]any{"name": "n"}, fieldpath.ManagedFields{}
		for range rapid.IntRange(2, 8).Draw(t, "writes") {
			body := map[string]any{"name": "n"}
			if rapid.IntRange(0, 7).Draw(t, "has a spec") > 0 {
				body["spec"] = drawValue(t, root.Fields["spec"], 2)
			}
			manager := rapid.SampledFrom([]string{"alice", "alice", "bob", "updater", "admission"}).Draw(t, "manager")
			if manager == "updater" || manager == "admission" {
				merged, err := asTyped(live).Merge(asTyped(body))
				require.NoError(t, err)
				_, managers, err = updater.Update(asTyped(live), merged, "v1", managers, manager)
				require.NoError(t, err)
				// Nobody owns what admission adds.
				delete(managers, "admission")
				live = merged.AsValue().Unstructured().(map[string]any)
				continue
			}

			t.Logf("%s applies %v to %v, owned as\n%v", manager, body, live, managers)
			predicted, emptied := predictFor(manager, managers, shape.Root(root, body), shape.Root(root, live))
			after, nextManagers, err := updater.Apply(asTyped(live), asTyped(body), "v1", managers, manager, true)
			require.NoError(t, err)
			live, managers = after.AsValue().Unstructured().(map[string]any), nextManagers

			require.True(t, fields.Of(shape.Root(root, body)).Equals(managers[manager].Set()), "the fields of the body")
			leavesNull := jsonval.Contains(live, func(v any) bool { return v == nil })
			require.Equal(t, leavesNull, emptied != nil, "emptied %v in %v", emptied, live)
			if leavesNull {
				// Validation refuses this object.
				return
			}
			require.Equal(t, live, predicted.Value)
		}
	})
}

func predictFor(manager string, managers fieldpath.ManagedFields, body, live *shape.Node) (*shape.Node, fieldpath.Path) {
	last, owned := &fieldpath.Set{}, fields.Of(body)
	for name, entry := range managers {
		if name == manager {
			last = entry.Set()
		} else {
			owned = owned.Union(entry.Set())
		}
	}
	return predictApply(body, live, last, owned)
}
