package reconcile_test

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

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// installRenaming installs a Widget whose fields old and oldTheirs of v1 are new and newTheirs in v2.
func (c *cluster) installRenaming(t *testing.T) (v1, v2 *unstructured.Unstructured) {
	clientConfig := serveOnLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		var review object
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		request := jsonval.Map(review, "request")
		from, to := "old", "new"
		if strings.HasSuffix(jsonval.String(request, "desiredAPIVersion"), "v1") {
			from, to = to, from
		}
		for _, item := range request["objects"].([]any) {
			obj, renamed := item.(object), object{}
			for name, value := range jsonval.Map(obj, "spec") {
				renamed[strings.Replace(name, from, to, 1)] = value
			}
			if obj["apiVersion"] = request["desiredAPIVersion"]; obj["spec"] != nil {
				obj["spec"] = renamed
			}
		}
		review["response"] = object{"uid": request["uid"], "convertedObjects": request["objects"], "result": object{"status": "Success"}}
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	})
	group := freshName() + ".example"
	webhook := object{"conversionReviewVersions": []any{"v1"}, "clientConfig": clientConfig}
	crd := jsonval.With(customKind(group, "v1", "v2"), object{"strategy": "Webhook", "webhook": webhook}, "spec", "conversion")
	for version, name := range map[string]string{"v1": "old", "v2": "new"} {
		schema := parse(t, specWith(`same: {type: string}, `+name+`: {type: string}, `+name+`Theirs: {type: string}`))
		require.NoError(t, pathOf(`spec.versions[name="`+version+`"].schema.openAPIV3Schema`).Set(crd, schema))
	}
	c.install(crd)
	// The shared server must not be left with a webhook that is gone.
	t.Cleanup(func() {
		definition := &unstructured.Unstructured{Object: crd}
		_, err := c.endpoint(definition).Patch(context.Background(), definition.GetName(), types.MergePatchType,
			[]byte(`{"spec": {"conversion": null}}`), metav1.PatchOptions{})
		assert.NoError(t, err)
	})
	return c.widget(group + "/v1"), c.widget(group + "/v2")
}

func TestAFieldThatIsDroppedUnderAnotherNameGoes(t *testing.T) {
	c := onReal(t)
	v1, v2 := c.installRenaming(t)
	for _, s := range strategies {
		for _, stages := range [][]string{{`{same: a}`}, {`{same: a, new: ours}`, `{same: a}`}} {
			name, cache := freshName(), c.snapshot(v2)
			restarted := func() *applier { return c.applier(s.options(reconcile.Options{Cache: cache.as(v2)})) }
			first := s.mark(c.withSpec(v1, name, `{same: a, old: ours}`))
			restarted().must(reconcile.Created, first)
			c.patch(first, "on-call", `spec: {oldTheirs: theirs}`)
			var desired *unstructured.Unstructured
			for _, spec := range stages {
				desired = s.mark(c.withSpec(v2, name, spec))
				cache.of = desired
				cache.sync()
				result, err := restarted().Apply(t.Context(), desired)
				require.NoError(t, err)
				assert.Empty(t, result.Warnings)
			}
			c.wants(desired, `spec: {same: a, new: null}`)
			if s != "replace" {
				c.wants(desired, `spec: {newTheirs: theirs}`)
			}
			cache.sync()
			a := restarted()
			a.must(reconcile.Unchanged, desired)
			a.requests()
			a.must(reconcile.Unchanged, desired)
			assert.Empty(t, a.requests())
		}
	}
}

func TestNothingIsWrittenUntilTheEarlierVersionCanBeRead(t *testing.T) {
	c := onReal(t)
	v1, v2 := c.installRenaming(t)
	a := c.applier(reconcile.Options{DisableSSA: true})
	a.must(reconcile.Created, c.withSpec(v1, "one", `{same: a, old: ours}`))
	a.requests()
	a.around = outage{"/v1/namespaces", apierrors.NewServiceUnavailable("down")}.around
	assert.False(t, reconcile.IsTerminal(a.refuses(c.withSpec(v2, "one", `{same: b}`), words("last applied as"))))
	assert.Empty(t, a.writes())
}
