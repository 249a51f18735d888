package apply

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// installRenaming installs a Widget whose fields old and oldTheirs of v1 are new and newTheirs in v2.
func installRenaming(t *testing.T, c *e2e.Cluster) (v1, v2 *unstructured.Unstructured) {
	clientConfig := serveOnLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		var review e2e.Object
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		request := jsonval.Map(review, "request")
		from, to := "old", "new"
		if strings.HasSuffix(jsonval.String(request, "desiredAPIVersion"), "v1") {
			from, to = to, from
		}
		for _, item := range request["objects"].([]any) {
			obj, renamed := item.(e2e.Object), e2e.Object{}
			for name, value := range jsonval.Map(obj, "spec") {
				renamed[strings.Replace(name, from, to, 1)] = value
			}
			if obj["apiVersion"] = request["desiredAPIVersion"]; obj["spec"] != nil {
				obj["spec"] = renamed
			}
		}
		review["response"] = e2e.Object{"uid": request["uid"], "convertedObjects": request["objects"], "result": e2e.Object{"status": "Success"}}
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	})
	group := e2e.FreshName() + ".example"
	webhook := e2e.Object{"conversionReviewVersions": []any{"v1"}, "clientConfig": clientConfig}
	crd := jsonval.With(e2e.CustomKind(group, "v1", "v2"), e2e.Object{"strategy": "Webhook", "webhook": webhook}, "spec", "conversion")
	for version, name := range map[string]string{"v1": "old", "v2": "new"} {
		schema := e2e.Parse(t, specWith(`same: {type: string}, `+name+`: {type: string}, `+name+`Theirs: {type: string}`))
		require.NoError(t, e2e.PathOf(`spec.versions[name="`+version+`"].schema.openAPIV3Schema`).Set(crd, schema))
	}
	c.Install(crd)
	// The shared server must not be left with a webhook that is gone.
	t.Cleanup(func() {
		definition := &unstructured.Unstructured{Object: crd}
		_, err := c.Endpoint(definition).Patch(context.Background(), definition.GetName(), types.MergePatchType,
			[]byte(`{"spec": {"conversion": null}}`), metav1.PatchOptions{})
		assert.NoError(t, err)
	})
	return c.Widget(group + "/v1"), c.Widget(group + "/v2")
}

func TestAFieldThatIsDroppedUnderAnotherNameGoes(t *testing.T) {
	c := e2e.OnReal(t)
	v1, v2 := installRenaming(t, c)
	for _, s := range e2e.Strategies {
		for _, stages := range [][]string{{`{same: a}`}, {`{same: a, new: ours}`, `{same: a}`}} {
			name, cache := e2e.FreshName(), c.Snapshot(v2)
			restarted := func() *e2e.Applier { return c.Applier(s.Options(reconcile.Options{Cache: cache.As(v2)})) }
			first := s.Mark(c.WithSpec(v1, name, `{same: a, old: ours}`))
			restarted().Must(reconcile.Created, first)
			c.Patch(first, "on-call", `spec: {oldTheirs: theirs}`)
			var desired *unstructured.Unstructured
			for _, spec := range stages {
				desired = s.Mark(c.WithSpec(v2, name, spec))
				cache.Of = desired
				cache.Sync()
				result, err := restarted().Apply(t.Context(), desired)
				require.NoError(t, err)
				assert.Empty(t, result.Warnings)
			}
			c.Wants(desired, `spec: {same: a, new: null}`)
			if s != "replace" {
				c.Wants(desired, `spec: {newTheirs: theirs}`)
			}
			cache.Sync()
			a := restarted()
			a.Must(reconcile.Unchanged, desired)
			a.Requests()
			a.Must(reconcile.Unchanged, desired)
			assert.Empty(t, a.Requests())
		}
	}
}

func TestNothingIsWrittenUntilTheEarlierVersionCanBeRead(t *testing.T) {
	c := e2e.OnReal(t)
	v1, v2 := installRenaming(t, c)
	a := c.Applier(reconcile.Options{DisableSSA: true})
	a.Must(reconcile.Created, c.WithSpec(v1, "one", `{same: a, old: ours}`))
	a.Requests()
	a.Around = outage{"/v1/namespaces", apierrors.NewServiceUnavailable("down")}.around
	assert.False(t, reconcile.IsTerminal(a.Refuses(c.WithSpec(v2, "one", `{same: b}`), e2e.Words("last applied as"))))
	assert.Empty(t, a.Writes())
}
