package apply

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// The property of this file: if nobody else writes, an object's history does not matter. After any
// manifests, strategies, restarts and caches it is what a create from the last manifest gives, and it
// stays so without another write.

// ownHistory plays random calls on one object. adapt may turn each manifest into another form of it.
func ownHistory(t *rapid.T, c *e2e.Cluster, kind string, adapt func(*unstructured.Unstructured)) {
	name := e2e.FreshName()
	var a *e2e.Applier
	var cache *e2e.Snapshot
	for range rapid.IntRange(2, 6).Draw(t, "rounds") {
		desired := render(c, name, kind, drawWish(t, kind))
		adapt(desired)
		var opts []reconcile.Option
		if rapid.IntRange(0, 3).Draw(t, "replace") == 0 {
			opts = append(opts, reconcile.WithDirectives(map[string]string{"replace": "true"}))
		}
		if a == nil || rapid.Bool().Draw(t, "restart") || cache.Of.GetAPIVersion() != desired.GetAPIVersion() {
			cache = c.Snapshot(desired)
			a = c.Applier(reconcile.Options{DisableSSA: rapid.Bool().Draw(t, "disable ssa"), Cache: drawCache(t, cache)})
		}

		result, err := a.Apply(t.Context(), desired, opts...)
		t.Logf("%v %v: %+v %v", desired.Object, result, result.Changes, result.Warnings)
		require.NoError(t, err)
		live := c.Get(desired)
		require.Equal(t, unstamped(freshFrom(c, desired)), unstamped(live))

		a.Must(reconcile.Unchanged, desired, opts...)
		c.Applier(reconcile.Options{DisableSSA: result.Strategy == "merge"}).Must(reconcile.Unchanged, desired, opts...)
		require.Equal(t, live, c.Get(desired))
		if rapid.Bool().Draw(t, "cache catches up") {
			cache.Sync()
		}
	}
}

// freshFrom returns what a create from the manifest would store.
func freshFrom(c *e2e.Cluster, desired *unstructured.Unstructured) *unstructured.Unstructured {
	fresh, err := c.Endpoint(desired).Create(c.T.Context(), e2e.With(desired, e2e.FreshName(), "metadata", "name"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(c.T, err)
	return fresh
}

func unstamped(u *unstructured.Unstructured) string {
	return essence(e2e.With(u, nil, "metadata", "annotations", "stamp"))
}

func TestHistoryDoesNotMatter(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		check(t, c, func(t *rapid.T, c *e2e.Cluster, kind string) {
			ownHistory(t, c, kind, func(*unstructured.Unstructured) {})
		})
	})
}

// shout rewrites some of the values that manifests have.
func shout(value any) any {
	switch value := value.(type) {
	case e2e.Object:
		for key, child := range value {
			value[key] = shout(child)
		}
	case []any:
		for i, item := range value {
			value[i] = shout(item)
		}
	case string:
		if value == "z" || value == "web:1" {
			return strings.ToUpper(value)
		}
	}
	return value
}

func TestHistoryDoesNotMatterUnderAWebhookThatRewritesAndStamps(t *testing.T) {
	c := e2e.OnRealWithWebhooks(t)
	mutates(t, c, "CREATE, UPDATE", "configmaps, deployments, gadgets, scalers", func(obj *unstructured.Unstructured) error {
		shout(obj.Object)
		return e2e.PathOf("metadata.annotations.stamp").Set(obj.Object, e2e.FreshName())
	})
	check(t, c, func(t *rapid.T, c *e2e.Cluster, kind string) {
		ownHistory(t, c, kind, func(*unstructured.Unstructured) {})
	})
}

// renamedInV2 are the fields of a Gadget's spec that have another name in v2.
var renamedInV2 = map[string]string{"budget": "allowance", "zones": "areas", "parts": "pieces", "listener": "endpoint"}

// rename gives a Gadget's spec, or the properties of its schema, the names of a version.
func rename(spec e2e.Object, toV2 bool) {
	for from, to := range renamedInV2 {
		if !toV2 {
			from, to = to, from
		}
		if v, exists := spec[from]; exists {
			spec[to] = v
			delete(spec, from)
		}
	}
}

func convertGadget(gadget e2e.Object, apiVersion string) {
	gadget["apiVersion"] = apiVersion
	rename(jsonval.Map(gadget, "spec"), strings.HasSuffix(apiVersion, "/v2"))
}

// installConvertedGadgets installs Gadgets in another group, with a v2 and a conversion webhook.
func installConvertedGadgets(t *testing.T, c *e2e.Cluster) (group string) {
	clientConfig := serveOnLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		var review e2e.Object
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		request := jsonval.Map(review, "request")
		for _, gadget := range request["objects"].([]any) {
			convertGadget(gadget.(e2e.Object), jsonval.String(request, "desiredAPIVersion"))
		}
		review["response"] = e2e.Object{"uid": request["uid"], "result": e2e.Object{"status": "Success"}, "convertedObjects": request["objects"]}
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	})
	crd, group := readGadgets(t), e2e.FreshName()+".properties.example"
	spec := jsonval.Map(crd, "spec")
	v1 := spec["versions"].([]any)[0].(e2e.Object)
	v2 := jsonval.Copy(v1)
	v2["name"], v2["storage"] = "v2", false
	rename(jsonval.Map(v2, "schema", "openAPIV3Schema", "properties", "spec", "properties"), true)
	crd["metadata"], spec["group"], spec["versions"] = e2e.Object{"name": "gadgets." + group}, group, []any{v1, v2}
	spec["conversion"] = e2e.Object{"strategy": "Webhook", "webhook": e2e.Object{"conversionReviewVersions": []any{"v1"}, "clientConfig": clientConfig}}
	c.Install(crd)
	for _, version := range []string{"/v1", "/v2"} {
		awaitSchema(c, c.Manifest("Gadget", "apiVersion: "+group+version))
	}
	return group
}

func TestHistoryDoesNotMatterAcrossAPIVersions(t *testing.T) {
	c := e2e.OnReal(t)
	c.Install(readGadgets(t))
	group := installConvertedGadgets(t, c)
	checkKinds(t, c, []string{"Gadget"}, func(t *rapid.T, c *e2e.Cluster, kind string) {
		ownHistory(t, c, kind, func(desired *unstructured.Unstructured) {
			convertGadget(desired.Object, fmt.Sprint(group, "/v", rapid.IntRange(1, 2).Draw(t, "version")))
		})
	})
}
