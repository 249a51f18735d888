package fields

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// A status that a call is not about stays as it is.

func TestApplyKeepsAStatusThatHasNoSubresource(t *testing.T) {
	for _, old := range []string{"applied under our name", "created under our name", "created under another"} {
		t.Run(old, func(t *testing.T) {
			e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
				a, whole := c.Applier(opts), c.Manifest("Scaler", `{spec: {budget: 1}, status: {id: vol-1}}`)
				var adopt reconcile.Option
				switch old {
				case "applied under our name":
					body, err := whole.MarshalJSON()
					require.NoError(t, err)
					_, err = c.Endpoint(whole).Patch(t.Context(), whole.GetName(), types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: e2e.Manager})
					require.NoError(t, err)
				case "created under our name":
					c.Create(whole, e2e.Manager)
					adopt = reconcile.WithAdopt(e2e.Manager)
				default:
					c.Create(whole, "old")
					adopt = reconcile.WithAdopt("old")
				}
				a.Reports(reconcile.Unchanged, c.Get(whole))
				for _, spec := range []string{`spec: {budget: 1}`, `spec: {budget: 2}`, `spec: {budget: 3}`} {
					result, err := a.Apply(t.Context(), c.Edit(whole, spec), adopt)
					require.NoError(t, err)
					require.Equal(t, e2e.Object{"id": "vol-1"}, c.Get(whole).Object["status"], "%s: %s %v %v", spec, result.Action, result.Changes, result.Warnings)
				}
			})
		})
	}
}

type sharded struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            struct {
		Phase  string `json:"phase,omitempty"`
		Shards []struct {
			Name  string `json:"name"`
			Ready bool   `json:"ready,omitempty"`
		} `json:"shards,omitempty"`
	} `json:"status"`
}

func (r *sharded) DeepCopyObject() runtime.Object {
	out := *r
	r.DeepCopyInto(&out.ObjectMeta)
	out.Status.Shards = slices.Clone(r.Status.Shards)
	return &out
}

func TestAStatusListThatOnlyPassedThroughAGoTypeStaysItsManagers(t *testing.T) {
	for name, shards := range map[string]string{"a zero": `[{name: a, ready: false}]`, "a newer field": `[{name: a, backupID: b-1}]`} {
		t.Run(name, func(t *testing.T) {
			e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
				group := e2e.FreshName() + ".example"
				crd := e2e.CustomKind(group, "v1")
				require.NoError(t, e2e.PathOf("spec.versions[*].subresources").Set(crd, e2e.Object{"status": e2e.Object{}}))
				require.NoError(t, e2e.PathOf("spec.versions[*].schema.openAPIV3Schema").Set(crd, e2e.Parse(t, `{type: object, properties: {status: {type: object,
					properties: {phase: {type: string}, shards: {type: array, items: {type: object,
					properties: {name: {type: string}, ready: {type: boolean}, backupID: {type: string}}}}}}}}`)))
				c.Install(crd)
				live := c.Create(e2e.With(c.Widget(group+"/v1"), "a", "metadata", "labels", "app"), "user")
				opts.Scheme = runtime.NewScheme()
				opts.Scheme.AddKnownTypeWithName(live.GroupVersionKind(), &sharded{})
				a := c.Applier(opts)

				var actions []reconcile.Action
				for range 3 {
					theirs := c.Patch(live, "agent", `status: {shards: `+shards+`}`, "status")
					read := &sharded{}
					require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(theirs.Object, read))
					read.Status.Phase = "Up"
					result, err := a.ApplyStatus(t.Context(), read)
					require.NoError(t, err)
					actions = append(actions, result.Action)
				}
				assert.Equal(t, []reconcile.Action{reconcile.Updated, reconcile.Unchanged, reconcile.Unchanged}, actions)
				c.Wants(live, `status: {phase: Up, shards: `+shards+`}`)
			})
		})
	}
}

type withPrivate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            struct {
		Phase string `json:"phase,omitempty"`
		Agent string `json:"agent,omitempty"`
	} `json:"status"`
	dirty bool
}

func (r *withPrivate) DeepCopyObject() runtime.Object {
	out := *r
	r.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func TestStatusOfATypeWithAnUnexportedField(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		group := e2e.FreshName() + ".example"
		crd := e2e.CustomKind(group, "v1")
		require.NoError(t, e2e.PathOf("spec.versions[*].subresources").Set(crd, e2e.Object{"status": e2e.Object{}}))
		require.NoError(t, e2e.PathOf("spec.versions[*].schema.openAPIV3Schema").Set(crd, e2e.Parse(t, `{type: object, properties: {status: {type: object,
			properties: {phase: {type: string}, agent: {type: string}}}}}`)))
		c.Install(crd)
		live := c.Create(e2e.With(c.Widget(group+"/v1"), "a", "metadata", "labels", "app"), "user")
		opts.Scheme = runtime.NewScheme()
		opts.Scheme.AddKnownTypeWithName(live.GroupVersionKind(), &withPrivate{})
		a := c.Applier(opts)
		text, err := c.Patch(live, "agent", `status: {agent: up}`, "status").MarshalJSON()
		require.NoError(t, err)
		read := &withPrivate{}
		require.NoError(t, json.Unmarshal(text, read))
		read.Status.Phase, read.dirty = "Up", true
		require.NotPanics(t, func() { _, err = a.ApplyStatus(t.Context(), read) })
		require.NoError(t, err)
		c.Wants(live, `status: {phase: Up, agent: up}`)
	})
}
