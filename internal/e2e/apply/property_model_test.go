package apply

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

// slot is one field that manifests and other managers may set.
type slot struct {
	// list and item name a list item that holds the field, and are empty for any other.
	list, item string
	field      string
	// member is true if the field is a set, and the slot is the presence of its one value in it.
	member bool
	values []any
	// unset is what the server shows when nobody sets the field.
	unset any
}

const webContainer = `spec.template.spec.containers[name="web"]`

var (
	texts   = []any{"x", "y", "z"}
	numbers = []any{int64(0), int64(1), int64(2)}
)

var slots = map[string][]slot{
	"ConfigMap": {
		{field: "data.a", values: []any{"", "y", "z"}}, {field: "data.b", values: texts}, {field: `data["c.d"]`, values: texts},
		{field: "metadata.labels.a", values: texts}, {field: `metadata.annotations["a.example/b"]`, values: []any{"", "y"}},
	},
	"Scaler": {
		{field: "spec.budget", values: numbers}, {field: "spec.cooldownPeriod", values: numbers, unset: int64(300)},
		{field: "spec.fallback.replicas", values: numbers}, {field: "spec.values.a", values: texts},
		{field: "spec.values.b", values: []any{[]any{"x"}, []any{"y", "x"}}}, {field: "metadata.labels.a", values: texts},
		{list: "spec.triggers", item: "a", field: "threshold", values: numbers},
		{list: "spec.triggers", item: "b", field: "threshold", values: numbers},
	},
	"Gadget": {
		{field: "spec.budget", values: numbers}, {field: "spec.limits.burst", values: numbers, unset: int64(5)},
		{field: "spec.limits.rate", values: numbers}, {field: "spec.listener.host", values: texts}, {field: "spec.listener.open", values: texts},
		{field: "spec.zones", member: true, values: []any{"x"}}, {field: "spec.zones", member: true, values: []any{"y"}},
		{list: "spec.parts", item: "a", field: "weight", values: numbers},
		{list: "spec.parts", item: "b", field: "weight", values: numbers},
	},
	"Deployment": {
		{field: "spec.revisionHistoryLimit", values: numbers, unset: int64(10)},
		{field: "spec.template.metadata.annotations.a", values: texts},
		{field: "spec.template.spec.nodeSelector", values: []any{e2e.Object{"a": "x"}, e2e.Object{"b": "x"}}},
		{field: webContainer + ".args", values: []any{[]any{"x", "y"}, []any{"y", "x"}}},
		{field: webContainer + ".resources.requests.cpu", values: []any{"1", "500m"}},
		{field: webContainer + ".securityContext.runAsUser", values: numbers},
		{list: webContainer + ".env", item: "A", field: "value", values: texts},
		{list: webContainer + ".env", item: "B", field: "value", values: texts},
		{list: webContainer + ".env", item: "C", field: "value", values: texts},
	},
}

var typedKinds = map[string]reconcile.Object{"ConfigMap": &corev1.ConfigMap{}, "Deployment": &appsv1.Deployment{}}

// whole is the path of the item, or of the field where there is none.
func (s slot) whole() string {
	if s.list == "" {
		return s.field
	}
	return fmt.Sprintf("%s[name=%q]", s.list, s.item)
}

func (s slot) path() merge.Path {
	if s.list == "" {
		return e2e.PathOf(s.field)
	}
	return e2e.PathOf(s.whole() + "." + s.field)
}

func (s slot) in(u *unstructured.Unstructured) any {
	if u != nil {
		for _, v := range s.path().Get(u.Object) {
			if !s.member {
				return v
			}
			if slices.Contains(v.([]any), s.values[0]) {
				return s.values[0]
			}
		}
	}
	return s.unset
}

// set gives the slot a value, or with nil removes it.
func (s slot) set(t e2e.Tester, u *unstructured.Unstructured, v any) {
	switch {
	case s.member && v == s.in(u):
	case s.member:
		items := slices.DeleteFunc(itemsAt(u, s.field), func(item any) bool { return item == s.values[0] })
		if v != nil {
			items = append(items, v)
		}
		require.NoError(t, s.path().Set(u.Object, items))
	case v == nil:
		e2e.PathOf(s.whole()).Remove(u.Object)
	case s.list != "" && len(e2e.PathOf(s.whole()).Get(u.Object)) == 0:
		require.NoError(t, e2e.PathOf(s.list).Set(u.Object, append(itemsAt(u, s.list), e2e.Object{"name": s.item, s.field: v})))
	default:
		require.NoError(t, s.path().Set(u.Object, v))
	}
}

func itemsAt(u *unstructured.Unstructured, list string) (items []any) {
	for _, v := range e2e.PathOf(list).Get(u.Object) {
		items, _ = v.([]any)
	}
	return items
}

// wish is a manifest, as the values of slots by index and the order in which they are written.
type wish struct {
	values map[int]any
	order  []int
}

func drawWish(t *rapid.T, kind string) wish {
	w := wish{values: map[int]any{}}
	for i, s := range slots[kind] {
		if rapid.Bool().Draw(t, s.whole()) {
			w.values[i] = rapid.SampledFrom(s.values).Draw(t, "value")
		}
	}
	w.order = rapid.Permutation(slices.Sorted(maps.Keys(w.values))).Draw(t, "order")
	return w
}

func render(c *e2e.Cluster, name, kind string, w wish) *unstructured.Unstructured {
	// The server tracks no managers on an object that starts with no field at all.
	enabled := e2e.Object{"spec": e2e.Object{"enabled": true}}
	u := c.Named(name, kind, map[string]e2e.Object{"Scaler": enabled, "Gadget": enabled, "ConfigMap": {"immutable": false}}[kind])
	for _, i := range w.order {
		if v, wanted := w.values[i]; wanted {
			slots[kind][i].set(c.T, u, v)
		}
	}
	return u
}

// meddle sets or removes one slot as another manager.
func meddle(c *e2e.Cluster, u *unstructured.Unstructured, s slot, v any, by string) {
	live := c.Get(u)
	s.set(c.T, live, v)
	_, err := c.Endpoint(u).Update(c.T.Context(), live, metav1.UpdateOptions{FieldManager: by})
	require.NoError(c.T, err)
}

// drawCache returns no cache, or one of some form that shows what s does.
func drawCache(t *rapid.T, s *e2e.Snapshot) reconcile.Cache {
	s.Transform = nil
	if rapid.IntRange(0, 2).Draw(t, "cache strips managedFields") == 0 {
		s.Transform = func(u *unstructured.Unstructured) { u.SetManagedFields(nil) }
	}
	s.Sync()
	switch form, typed := rapid.SampledFrom([]string{"none", "unstructured", "typed"}).Draw(t, "cache"), typedKinds[s.Of.GetKind()]; {
	case form == "none":
		return reconcile.Cache{}
	case form == "typed" && typed != nil:
		return s.As(typed)
	default:
		return s.As(s.Of)
	}
}

// essence is an object as JSON, without what servers and the library keep for themselves, and
// without empty maps and lists.
func essence(u *unstructured.Unstructured) string {
	annotations := jsonval.Without(jsonval.Map(u.Object, "metadata", "annotations"))
	maps.DeleteFunc(annotations, func(key string, _ any) bool { return strings.HasPrefix(key, "kconverge/") })
	obj := jsonval.Without(u.Object, "status")
	obj["metadata"] = e2e.Object{"labels": jsonval.Get(u.Object, "metadata", "labels"), "annotations": annotations}
	text, _ := json.MarshalIndent(withoutEmpty(obj), "", " ")
	return string(text)
}

func withoutEmpty(v any) any {
	switch v := v.(type) {
	case e2e.Object:
		out := e2e.Object{}
		for key, child := range v {
			if child = withoutEmpty(child); child != nil {
				out[key] = child
			}
		}
		if len(out) == 0 {
			return nil
		}
		return out
	case []any:
		var out []any
		for _, item := range v {
			out = append(out, withoutEmpty(item))
		}
		if out == nil {
			return nil
		}
		return out
	default:
		return v
	}
}

// othersHoldItem reports whether another manager created the slot's list item, which is held apart
// from the field in it.
func (s slot) othersHoldItem(live *unstructured.Unstructured) bool {
	if live == nil || s.list == "" {
		return false
	}
	member := fmt.Sprintf(`"k:{\"name\":\"%s\"}":{".":{}`, s.item)
	return slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		text, _ := e.FieldsV1.MarshalJSON()
		return e.Manager != e2e.Manager && strings.Contains(string(text), member)
	})
}
