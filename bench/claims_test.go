package bench

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// This file has a test for each row of the README's comparison. The benchmark counts the requests.

const (
	byCreateOrUpdate = "CreateOrUpdate"
	byBareSSA        = "bare SSA"
	byFlux           = "Flux ssa"
	byKconverge      = "kconverge"
)

// outcomes has the README's cell for each way of writing.
type outcomes map[string]string

// claim is a row of the comparison.
type claim struct {
	// first is written, then someone else may send patch, and then second is written.
	first, patch, second string
	// recreates allows a recreate, where a way of writing has an option for that.
	recreates bool
	// field is the one to look at afterwards.
	field []string
	want  outcomes
}

func deploymentWith(spec string) string {
	return `{"apiVersion": "apps/v1", "kind": "Deployment", "spec": {` + spec + `"selector": {"matchLabels": {"app": "web"}},
		"template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}}}`
}

func jobWith(container string) string {
	return `{"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [` + container + `]}}}}`
}

func volumeClaimOf(size string) string {
	return `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"labels": {"app": "web"}},
		"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "` + size + `"}}}}`
}

var claims = map[string]claim{
	"a key is dropped beside someone else's": {
		first:  `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"kept": "1", "dropped": "1"}}`,
		patch:  `{"data": {"theirs": "1"}}`,
		second: `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"kept": "1"}}`,
		field:  []string{"data"},
		want: outcomes{
			byCreateOrUpdate: `{"kept":"1"}`, byBareSSA: `{"kept":"1","theirs":"1"}`,
			byFlux: `{"kept":"1","theirs":"1"}`, byKconverge: `{"kept":"1","theirs":"1"}`,
		},
	},
	"replicas are dropped": {
		first: deploymentWith(`"replicas": 5,`), second: deploymentWith(""),
		field: []string{"spec", "replicas"},
		want:  outcomes{byCreateOrUpdate: "1", byBareSSA: "1", byFlux: "1", byKconverge: "5"},
	},
	"the strategy becomes Recreate": {
		first: deploymentWith(""), second: deploymentWith(`"strategy": {"type": "Recreate"},`),
		field: []string{"spec", "strategy", "type"},
		want:  outcomes{byCreateOrUpdate: `"Recreate"`, byBareSSA: "refused", byFlux: "refused", byKconverge: `"Recreate"`},
	},
	"a key is dropped from stringData": {
		first:  `{"apiVersion": "v1", "kind": "Secret", "stringData": {"kept": "1", "dropped": "1"}}`,
		second: `{"apiVersion": "v1", "kind": "Secret", "stringData": {"kept": "1"}}`,
		field:  []string{"data", "dropped"},
		want:   outcomes{byCreateOrUpdate: `"MQ=="`, byBareSSA: `"MQ=="`, byFlux: "null", byKconverge: "null"},
	},
	"a Job gets another image": {
		first: jobWith(`{"name": "migrate", "image": "web:1"}`), second: jobWith(`{"name": "migrate", "image": "web:2"}`), recreates: true,
		want: outcomes{byCreateOrUpdate: "refused", byBareSSA: "refused", byFlux: "recreated", byKconverge: "recreated"},
	},
	"a Job's new manifest is invalid": {
		first: jobWith(`{"name": "migrate", "image": "web:1"}`), second: jobWith(`{"name": "Not Valid", "image": "web:2"}`), recreates: true,
		want: outcomes{byCreateOrUpdate: "refused", byBareSSA: "refused", byFlux: "deleted", byKconverge: "refused"},
	},
	"a PersistentVolumeClaim shrinks": {
		first: volumeClaimOf("2Gi"), second: volumeClaimOf("1Gi"), recreates: true,
		// Without its finalizer, it goes at once. A cluster's controller removes that when no pod uses it.
		patch: `{"metadata": {"finalizers": null}}`,
		want:  outcomes{byCreateOrUpdate: "refused", byBareSSA: "refused", byFlux: "recreated", byKconverge: "refused"},
	},
}

func TestTheComparison(t *testing.T) {
	cfg := testenv.Start(t).Config()
	for name, c := range claims {
		for way, want := range c.want {
			t.Run(name+"/"+way, func(t *testing.T) { assert.Equal(t, want, c.try(t, cfg, way)) })
		}
	}
}

// try returns what became of the object or, if it was updated in place, its field as JSON.
func (c claim) try(t *testing.T, cfg *rest.Config, way string) string {
	ctx, direct, namespace := t.Context(), newClient(t, cfg, nil), testenv.Namespace(t, cfg)
	parse := func(manifest string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		require.NoError(t, obj.UnmarshalJSON([]byte(manifest)))
		obj.SetNamespace(namespace)
		obj.SetName("web")
		return obj
	}
	require.NoError(t, c.write(ctx, t, cfg, way, parse(c.first)))
	before, after := parse(c.first), parse(c.first)
	require.NoError(t, direct.Get(ctx, client.ObjectKeyFromObject(before), before))
	if c.patch != "" {
		require.NoError(t, direct.Patch(ctx, before, client.RawPatch(types.MergePatchType, []byte(c.patch)), client.FieldOwner("someone")))
	}

	refusal := c.write(ctx, t, cfg, way, parse(c.second))
	err := direct.Get(ctx, client.ObjectKeyFromObject(after), after)
	require.NoError(t, client.IgnoreNotFound(err))
	switch {
	case err != nil:
		return "deleted"
	case after.GetUID() != before.GetUID():
		return "recreated"
	case refusal != nil:
		require.True(t, apierrors.IsInvalid(refusal), refusal)
		require.Equal(t, before, after)
		return "refused"
	}
	value, _, err := unstructured.NestedFieldNoCopy(after.Object, c.field...)
	require.NoError(t, err)
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func (c claim) write(ctx context.Context, t *testing.T, cfg *rest.Config, way string, desired *unstructured.Unstructured) (err error) {
	switch direct := newClient(t, cfg, nil); way {
	case byCreateOrUpdate:
		// The usual mutate function assigns the spec, or the data, as a whole.
		live := desired.DeepCopy()
		_, err = controllerutil.CreateOrUpdate(ctx, direct, live, func() error {
			for _, key := range []string{"spec", "data", "stringData"} {
				if value, ok := desired.Object[key]; ok {
					live.Object[key] = value
				}
			}
			return nil
		})
	case byBareSSA:
		err = bareSSAOn(direct)(ctx, desired)
	case byFlux:
		// Flux's own controllers normalise an object before they apply it.
		require.NoError(t, normalize.Unstructured(desired))
		opts := ssa.DefaultApplyOptions()
		opts.Force = c.recreates
		_, err = newFlux(direct).Apply(ctx, desired, opts)
	case byKconverge:
		applier, failed := reconcile.NewForConfig(cfg, reconcile.Options{FieldManager: fieldManager})
		require.NoError(t, failed)
		if c.recreates {
			desired.SetAnnotations(map[string]string{"eno.azure.io/recreate": "true"})
		}
		_, err = applier.Apply(ctx, desired)
	}
	return err
}
