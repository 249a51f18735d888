package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/testenv/testfiles"
	"github.com/kconverge/kconverge/merge"
)

// Annotated returns a copy with a directive.
func Annotated(u *unstructured.Unstructured, directive, value string) *unstructured.Unstructured {
	return With(u, value, "metadata", "annotations", "eno.azure.io/"+directive)
}

// With returns a copy with a value at the keys.
func With(u *unstructured.Unstructured, value any, keys ...string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: jsonval.With(u.Object, value, keys...)}
}

// ReadScenarioFile returns a file of testdata/scenarios.
func ReadScenarioFile(t Tester, name string) string {
	text, err := os.ReadFile(testfiles.InModule(t, "testdata/scenarios/"+name))
	require.NoError(t, err)
	return string(text)
}

// Parse reads YAML as a client reads JSON, with whole numbers as int64.
func Parse(t Tester, text string) (obj Object) {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	require.NoError(t, utiljson.Unmarshal(asJSON, &obj))
	return obj
}

var lastName atomic.Int64

// FreshName returns a name that no other test of the package uses.
func FreshName() string { return fmt.Sprint("object-", lastName.Add(1)) }

// Manifest lays YAML over the scenarios' starting object of a kind, under a fresh name.
func (c *Cluster) Manifest(kind, text string) *unstructured.Unstructured {
	c.T.Helper()
	return c.Named(FreshName(), kind, Parse(c.T, text))
}

// Edit lays YAML over the starting object that a manifest was made from.
func (c *Cluster) Edit(u *unstructured.Unstructured, text string) *unstructured.Unstructured {
	c.T.Helper()
	return c.Named(u.GetName(), u.GetKind(), Parse(c.T, text))
}

// startingObjects are parsed once, and never changed.
var startingObjects struct {
	sync.Once
	byKind Object
}

// Named lays top over the scenarios' starting object of a kind.
func (c *Cluster) Named(name, kind string, top Object) *unstructured.Unstructured {
	startingObjects.Do(func() {
		startingObjects.byKind = Parse(c.T, ReadScenarioFile(c.T, "objects.yaml")+ReadScenarioFile(c.T, "more-objects.yaml"))
	})
	u := &unstructured.Unstructured{Object: layOver(jsonval.Map(startingObjects.byKind, kind), top)}
	u.SetName(name)
	if r, err := c.Resources.Get(c.T.Context(), u.GroupVersionKind()); err != nil || r.Namespaced {
		u.SetNamespace(c.Namespace)
	}
	return u
}

// layOver merges maps, lets lists and nulls stand, and expands pod and container.
func layOver(base, top Object) Object {
	out := jsonval.Copy(Overlay(base, jsonval.Without(top, "pod", "container")))
	if pod, ok := top["pod"].(Object); ok {
		out = Overlay(out, jsonval.With(nil, jsonval.Copy(pod), "spec", "template", "spec"))
	}
	if container, ok := top["container"].(Object); ok {
		containers := jsonval.Get(out, "spec", "template", "spec", "containers").([]any)
		containers[0] = Overlay(containers[0].(Object), container)
	}
	return out
}

// Overlay merges the maps of top into those of base, and changes neither.
func Overlay(base, top Object) Object {
	out := jsonval.Without(base)
	for key, v := range top {
		if below, isMap := out[key].(Object); isMap {
			if above, isMap := v.(Object); isMap {
				v = Overlay(below, above)
			}
		}
		out[key] = v
	}
	return out
}

// Owner creates an object that can own others.
func (c *Cluster) Owner() *unstructured.Unstructured {
	return c.Create(c.Manifest("Scaler", `{}`), "user")
}

// PartOf lays YAML over nothing but an object's name.
func (c *Cluster) PartOf(u *unstructured.Unstructured, text string) *unstructured.Unstructured {
	named := Object{"apiVersion": u.GetAPIVersion(), "kind": u.GetKind(), "metadata": Object{"name": u.GetName(), "namespace": u.GetNamespace()}}
	return &unstructured.Unstructured{Object: Overlay(named, Parse(c.T, text))}
}

// PathOf parses a path that is known to be valid.
func PathOf(text string) merge.Path {
	path, err := merge.ParsePath(text)
	if err != nil {
		panic(err)
	}
	return path
}

// Recreatable returns a copy that may be recreated.
func Recreatable(u *unstructured.Unstructured) *unstructured.Unstructured {
	return Annotated(u, "recreate", "true")
}

// Encode returns a value as a Secret's data holds it.
func Encode(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

// InNamespace reads a whole manifest, and gives it a fresh name.
func (c *Cluster) InNamespace(text string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: Parse(c.T, text)}
	u.SetName(FreshName())
	u.SetNamespace(c.Namespace)
	return u
}

// ControllerPatch makes an object the only owner, and the controller, of another.
func ControllerPatch(owner *unstructured.Unstructured) string {
	return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]}",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// WithStatus returns a copy whose status is the YAML.
func (c *Cluster) WithStatus(u *unstructured.Unstructured, text string) *unstructured.Unstructured {
	return With(u, Parse(c.T, text), "status")
}
