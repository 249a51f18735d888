package plan_test

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
)

const cleanUp, renamedCleanUp = "example.com/cleanup", "example.com/renamed"

var (
	web       = plan.Key{Group: "apps", Kind: "Deployment", Namespace: home, Name: "web"}
	oldSecret = plan.Key{Kind: "Secret", Namespace: home, Name: "old"}
	newSecret = plan.Key{Kind: "Secret", Namespace: home, Name: "new"}
	claim     = plan.Key{Kind: "PersistentVolumeClaim", Namespace: home, Name: "claim"}
	role      = plan.Key{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "role"}

	namespace    = plan.Key{Kind: "Namespace", Name: "data"}
	claimInside  = plan.Key{Kind: "PersistentVolumeClaim", Namespace: "data", Name: "claim"}
	secretInside = plan.Key{Kind: "Secret", Namespace: "data", Name: "secret"}

	crd    = plan.Key{Group: kinds.CRD.Group, Kind: kinds.CRD.Kind, Name: "widgets.example.com"}
	widget = plan.Key{Group: "example.com", Kind: "Widget", Namespace: home, Name: "widget"}
)

var scenarios = []scenario{
	{
		name: "a workload moves to a new Secret", members: []plan.Key{web, oldSecret, newSecret}, owned: true, finalizers: []string{cleanUp},
		releases: []release{{{key: web, uses: "old"}, {key: oldSecret}}, {{key: web, uses: "new"}, {key: newSecret}}},
	},
	{
		name: "a workload is never updated", members: []plan.Key{web, oldSecret, newSecret}, finalizers: []string{cleanUp},
		releases: []release{{{key: web, uses: "old", frozen: true}, {key: oldSecret}}, {{key: web, uses: "new", frozen: true}, {key: newSecret}}},
	},
	{
		name: "an owner and no finalizer", members: []plan.Key{oldSecret, newSecret, claim}, owned: true, finalizers: []string{""}, prune: plan.PruneFirst,
		releases: []release{{{key: oldSecret}, {key: newSecret}, {key: claim}}, {{key: newSecret}}},
	},
	{
		name: "a member gains and loses orphan", members: []plan.Key{web, oldSecret}, owned: true, finalizers: []string{""},
		releases: []release{
			{{key: oldSecret, orphan: true}}, {{key: oldSecret}}, {{key: web, uses: "old"}, {key: oldSecret, orphan: true, group: 1}},
		},
	},
	{
		name: "a Namespace may be deleted", members: []plan.Key{namespace, claimInside, secretInside}, finalizers: []string{cleanUp},
		allowDelete: []schema.GroupKind{kinds.Namespace},
		releases:    []release{{{key: namespace}, {key: secretInside, orphan: true}}, {{key: namespace}}, nil},
	},
	{
		name: "a CRD may be deleted", members: []plan.Key{crd, widget}, owned: true, finalizers: []string{cleanUp},
		allowDelete: []schema.GroupKind{kinds.CRD}, releases: []release{{{key: crd}, {key: widget}}, {{key: crd}}},
	},
	{
		name: "the finalizer changes", members: []plan.Key{oldSecret}, owned: true, finalizers: []string{cleanUp, renamedCleanUp, ""},
		releases: []release{{{key: oldSecret}}},
	},
	{
		name: "an earlier manager has the set", members: []plan.Key{oldSecret, role}, owned: true, finalizers: []string{renamedCleanUp}, adopts: true,
		releases: []release{{{key: oldSecret}, {key: role}}, {{key: oldSecret}}},
	},
	{
		name: "neither an owner nor a finalizer", members: []plan.Key{oldSecret, newSecret}, finalizers: []string{""}, prune: plan.PruneWhenApplied,
		releases: []release{{{key: oldSecret}, {key: newSecret}}, {{key: newSecret}}, nil},
	},
	{
		name: "a workload drops its Secret", members: []plan.Key{web, oldSecret}, finalizers: []string{""},
		releases: []release{{{key: web, uses: "external"}}, {{key: web, uses: "old"}, {key: oldSecret}}},
	},
	{
		name: "a fake client gives no uids", members: []plan.Key{oldSecret}, finalizers: []string{cleanUp}, givesNoUIDs: true, moreDisturbances: 2,
		releases: []release{{{key: oldSecret}}},
	},
}

func deploymentManifest(key plan.Key, secret string) map[string]any {
	labels := map[string]any{"app": key.Name}
	return map[string]any{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": map[string]any{"namespace": key.Namespace, "name": key.Name},
		"spec": map[string]any{"selector": map[string]any{"matchLabels": labels}, "template": map[string]any{
			"metadata": map[string]any{"labels": labels},
			"spec": map[string]any{"terminationGracePeriodSeconds": int64(3600), "containers": []any{map[string]any{
				"name": "web", "image": "web", "envFrom": []any{map[string]any{"secretRef": map[string]any{"name": secret}}},
			}}},
		}},
	}
}

func crdManifest() map[string]any {
	return map[string]any{"spec": map[string]any{
		"group": widget.Group, "names": map[string]any{"kind": widget.Kind, "plural": "widgets"},
		"versions": []any{map[string]any{"name": "v1", "served": true, "storage": true}},
	}}
}
