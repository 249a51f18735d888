package sets

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

const (
	setMarker    = "kconverge/set"
	setFinalizer = "sets.example/cleanup"
)

// setSite is a cluster with the parent of a set in it.
type setSite struct {
	*e2e.Cluster
	// parent is as it was last read.
	parent *unstructured.Unstructured
}

func newSetSite(c *e2e.Cluster) *setSite {
	c.T.Helper()
	return &setSite{Cluster: c, parent: c.Create(c.Manifest("Scaler", "spec: {budget: 1}"), "user")}
}

// set returns the parent's set of these members.
func (s *setSite) set(members ...*unstructured.Unstructured) reconcile.Set {
	return setWith(reconcile.Set{Parent: s.parent}, members...)
}

// heldSet is like set, with a finalizer.
func (s *setSite) heldSet(members ...*unstructured.Unstructured) reconcile.Set {
	return setWith(reconcile.Set{Parent: s.parent, Finalizer: setFinalizer}, members...)
}

func setWith(set reconcile.Set, members ...*unstructured.Unstructured) reconcile.Set {
	for _, m := range members {
		set.Add(m)
	}
	return set
}

func (s *setSite) owned() reconcile.Option { return reconcile.WithOwner(s.parent) }

func (s *setSite) configMap() *unstructured.Unstructured {
	return s.Manifest("ConfigMap", "data: {key: value}")
}

// editParent moves the parent's generation, as a user does who wants other members.
func (s *setSite) editParent() {
	s.T.Helper()
	s.parent = s.Patch(s.parent, "user", "spec: {values: {edit: "+e2e.FreshName()+"}}")
}

// deleteParent deletes a parent that a finalizer holds.
func (s *setSite) deleteParent(propagation metav1.DeletionPropagation) {
	s.T.Helper()
	require.NoError(s.T, s.Endpoint(s.parent).Delete(s.T.Context(), s.parent.GetName(), metav1.DeleteOptions{PropagationPolicy: &propagation}))
	s.parent = s.Get(s.parent)
	require.NotNil(s.T, s.parent)
}

// inventories returns the ConfigMaps that hold the inventories of the namespace.
func (s *setSite) inventories() (found []*unstructured.Unstructured) {
	s.T.Helper()
	for _, live := range s.listAll(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}) {
		if strings.HasPrefix(live.GetName(), "kconverge-") {
			found = append(found, live)
		}
	}
	return found
}

func (s *setSite) inventory() *unstructured.Unstructured {
	s.T.Helper()
	found := s.inventories()
	require.Len(s.T, found, 1)
	return found[0]
}

// listed returns the names in the namespace's inventories.
func (s *setSite) listed() (names []string) {
	s.T.Helper()
	for _, live := range s.inventories() {
		inv, err := inventory.Decode(jsonval.String(live.Object, "data", inventory.DataKey))
		require.NoError(s.T, err)
		for key := range inv.Entries {
			names = append(names, key.Name)
		}
	}
	return names
}

func (s *setSite) requireListed(members ...*unstructured.Unstructured) {
	s.T.Helper()
	require.ElementsMatch(s.T, memberNames(members), s.listed())
}

func memberNames(members []*unstructured.Unstructured) (names []string) {
	for _, m := range members {
		names = append(names, m.GetName())
	}
	return names
}

// listAll returns the objects of a kind in the namespace, or all of a cluster-scoped kind.
func (s *setSite) listAll(kind schema.GroupVersionKind) (objects []*unstructured.Unstructured) {
	s.T.Helper()
	r, err := s.Resources.Get(s.T.Context(), kind)
	require.NoError(s.T, err)
	namespace := s.Namespace
	if !r.Namespaced {
		namespace = ""
	}
	list, err := s.Client.Resource(r.GroupVersionResource).Namespace(namespace).List(s.T.Context(), metav1.ListOptions{})
	require.NoError(s.T, err)
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects
}

// survivor returns an object that must exist, and must not be terminating.
func (s *setSite) survivor(u *unstructured.Unstructured) *unstructured.Unstructured {
	s.T.Helper()
	live := s.Get(u)
	require.NotNil(s.T, live, "%s %s was deleted", u.GetKind(), u.GetName())
	require.Nil(s.T, live.GetDeletionTimestamp(), "%s %s is terminating", u.GetKind(), u.GetName())
	return live
}

func (s *setSite) requireMarked(members ...*unstructured.Unstructured) {
	s.T.Helper()
	for _, m := range members {
		require.Contains(s.T, s.survivor(m).GetAnnotations(), setMarker, m.GetName())
	}
}

// requireReleased checks that objects live on, with nothing that would delete them later.
func (s *setSite) requireReleased(former ...*unstructured.Unstructured) {
	s.T.Helper()
	for _, m := range former {
		live := s.survivor(m)
		require.NotContains(s.T, live.GetAnnotations(), setMarker, m.GetName())
		require.Empty(s.T, live.GetOwnerReferences(), m.GetName())
	}
}

func (s *setSite) requireAbsent(objects ...*unstructured.Unstructured) {
	s.T.Helper()
	for _, u := range objects {
		require.Nil(s.T, s.Get(u), "%s %s exists", u.GetKind(), u.GetName())
	}
}

// rollOut writes the status of a Deployment whose one replica is available.
func (s *setSite) rollOut(deployment *unstructured.Unstructured) {
	s.T.Helper()
	live := s.Get(deployment)
	live.Object["status"] = e2e.Object{
		"observedGeneration": live.GetGeneration(), "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
		"conditions": []any{e2e.Object{"type": "Available", "status": "True"}},
	}
	_, err := s.Endpoint(live).UpdateStatus(s.T.Context(), live, metav1.UpdateOptions{FieldManager: "controller"})
	require.NoError(s.T, err)
}

// setOutcomes gives each member's action and state, as in "created ready".
func setOutcomes(members []reconcile.MemberResult) (outcomes []string) {
	for _, m := range members {
		outcomes = append(outcomes, strings.TrimSpace(string(m.Action)+" "+string(m.State)))
	}
	return outcomes
}

// setCache is a cache of one namespace that moves only when the test says so.
type setCache struct {
	site  *setSite
	kinds []schema.GroupVersionKind
	// metadataOnly makes it hold every kind as PartialObjectMetadata.
	metadataOnly bool
	objects      map[schema.GroupVersionKind][]*unstructured.Unstructured
}

// cacheOf returns a cache of ConfigMaps, the parent's kind and the kinds of these objects.
func (s *setSite) cacheOf(objects ...*unstructured.Unstructured) *setCache {
	c := &setCache{site: s, objects: map[schema.GroupVersionKind][]*unstructured.Unstructured{}}
	for _, u := range append([]*unstructured.Unstructured{s.parent, s.configMap()}, objects...) {
		if !slices.Contains(c.kinds, u.GroupVersionKind()) {
			c.kinds = append(c.kinds, u.GroupVersionKind())
		}
	}
	c.catchUp()
	return c
}

func (c *setCache) catchUp() {
	for _, kind := range c.kinds {
		c.objects[kind] = c.site.listAll(kind)
	}
}

func (c *setCache) options() reconcile.Options {
	cache := reconcile.Cache{Get: c.get}
	for _, kind := range c.kinds {
		var empty reconcile.Object = &unstructured.Unstructured{}
		if c.metadataOnly {
			empty = &metav1.PartialObjectMetadata{}
		}
		empty.GetObjectKind().SetGroupVersionKind(kind)
		cache.Kinds = append(cache.Kinds, empty)
	}
	return reconcile.Options{Cache: cache, OmitObject: c.metadataOnly}
}

func (c *setCache) get(_ context.Context, key types.NamespacedName, into reconcile.Object) error {
	kind := into.GetObjectKind().GroupVersionKind()
	for _, held := range c.objects[kind] {
		if held.GetName() == key.Name && held.GetNamespace() == key.Namespace {
			return c.site.Lend(held, into)
		}
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return apierrors.NewNotFound(resource.GroupResource(), key.Name)
}

// setCRD is a custom kind in a group of its own, with the versions v1 and v2.
type setCRD struct {
	*unstructured.Unstructured
	site *setSite
}

// newCRD returns a CRD that is not installed. properties is YAML for the fields of its objects.
func (s *setSite) newCRD(properties string) setCRD {
	return s.crdIn(e2e.FreshName()+".sets.example", properties)
}

func (s *setSite) crdIn(group, properties string) setCRD {
	schema := "schema: {openAPIV3Schema: {type: object, properties: {" + properties + "}}}, subresources: {status: {}}"
	return setCRD{site: s, Unstructured: &unstructured.Unstructured{Object: e2e.Parse(s.T, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.`+group+`}
spec:
  group: `+group+`
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, `+schema+`}, {name: v2, served: true, storage: false, `+schema+`}]
`)}}
}

func (d setCRD) group() string { return jsonval.String(d.Object, "spec", "group") }

// installed creates the CRD, outside any set.
func (d setCRD) installed() setCRD {
	d.site.Install(d.Object)
	return d
}

func (d setCRD) instance() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: e2e.Object{
		"apiVersion": d.group() + "/v1", "kind": "Widget", "metadata": e2e.Object{"name": e2e.FreshName(), "namespace": d.site.Namespace},
	}}
}

// stopServingV1 returns once discovery and the endpoint agree.
func (d setCRD) stopServingV1() {
	s, sample := d.site, d.instance()
	endpoint := s.Endpoint(sample)
	s.Patch(d.Unstructured, "admin", "[{op: replace, path: /spec/versions/0/served, value: false}]")
	s.awaitNotServed(sample.GroupVersionKind(), endpoint)
}

// uninstall deletes the CRD, and so its objects.
func (d setCRD) uninstall() {
	s, sample := d.site, d.instance()
	endpoint := s.Endpoint(sample)
	s.Delete(d.Unstructured)
	s.awaitNotServed(sample.GroupVersionKind(), endpoint)
	s.awaitNotServed(sample.GroupVersionKind().GroupKind().WithVersion("v2"), endpoint)
}

func (s *setSite) awaitNotServed(kind schema.GroupVersionKind, endpoint dynamic.ResourceInterface) {
	require.Eventually(s.T, func() bool {
		_, discoveryErr := s.Resources.Refresh(s.T.Context(), kind)
		_, listErr := endpoint.List(s.T.Context(), metav1.ListOptions{})
		return meta.IsNoMatchError(discoveryErr) && apierrors.IsNotFound(listErr)
	}, e2e.Patience, e2e.Tick)
}

// onSetSites runs a test on the real server and on the fake, with an Applier that has no cache.
func onSetSites(t *testing.T, test func(*testing.T, *setSite, *e2e.Applier)) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) { test(t, newSetSite(c), c.Applier(reconcile.Options{})) })
}

// hold gives a live object another controller's finalizer, and letGo takes it away.
func (s *setSite) hold(u *unstructured.Unstructured) {
	s.Patch(u, "holder", "metadata: {finalizers: [other.example/hold]}")
}

func (s *setSite) letGo(u *unstructured.Unstructured) {
	s.Patch(u, "holder", "metadata: {finalizers: null}")
}

func (s *setSite) namespace() *unstructured.Unstructured { return s.Manifest("Namespace", "") }

func (s *setSite) claim() *unstructured.Unstructured { return s.Manifest("PersistentVolumeClaim", "") }

// statefulSetWithClaims is one whose claims are deleted with it.
func (s *setSite) statefulSetWithClaims() *unstructured.Unstructured {
	return alwaysReady(s.Manifest("StatefulSet", "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}"))
}

func alwaysReady(u *unstructured.Unstructured) *unstructured.Unstructured {
	return e2e.Annotated(u, "readiness", "true")
}

func movedTo(namespace, u *unstructured.Unstructured) *unstructured.Unstructured {
	return e2e.With(u, namespace.GetName(), "metadata", "namespace")
}

func allowingDelete(set reconcile.Set, ofKinds ...*unstructured.Unstructured) reconcile.Set {
	for _, u := range ofKinds {
		set.AllowDelete = append(set.AllowDelete, u.GroupVersionKind().GroupKind())
	}
	return set
}

func pruning(policy reconcile.PrunePolicy, set reconcile.Set) reconcile.Set {
	set.Prune = policy
	return set
}

// requireDeleted accepts an object that a finalizer still holds.
func (s *setSite) requireDeleted(objects ...*unstructured.Unstructured) {
	s.T.Helper()
	for _, u := range objects {
		live := s.Get(u)
		require.True(s.T, live == nil || live.GetDeletionTimestamp() != nil, "%s %s was not deleted", u.GetKind(), u.GetName())
	}
}
