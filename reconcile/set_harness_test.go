package reconcile_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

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
	*cluster
	// parent is as it was last read.
	parent *unstructured.Unstructured
}

func newSetSite(c *cluster) *setSite {
	c.t.Helper()
	return &setSite{cluster: c, parent: c.create(c.manifest("Scaler", "spec: {budget: 1}"), "user")}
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
	return s.manifest("ConfigMap", "data: {key: value}")
}

// editParent moves the parent's generation, as a user does who wants other members.
func (s *setSite) editParent() {
	s.t.Helper()
	s.parent = s.patch(s.parent, "user", "spec: {values: {edit: "+freshName()+"}}")
}

// deleteParent deletes a parent that a finalizer holds.
func (s *setSite) deleteParent(propagation metav1.DeletionPropagation) {
	s.t.Helper()
	require.NoError(s.t, s.endpoint(s.parent).Delete(s.t.Context(), s.parent.GetName(), metav1.DeleteOptions{PropagationPolicy: &propagation}))
	s.parent = s.get(s.parent)
	require.NotNil(s.t, s.parent)
}

// inventories returns the ConfigMaps that hold the inventories of the namespace.
func (s *setSite) inventories() (found []*unstructured.Unstructured) {
	s.t.Helper()
	for _, live := range s.listAll(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}) {
		if strings.HasPrefix(live.GetName(), "kconverge-") {
			found = append(found, live)
		}
	}
	return found
}

func (s *setSite) inventory() *unstructured.Unstructured {
	s.t.Helper()
	found := s.inventories()
	require.Len(s.t, found, 1)
	return found[0]
}

// listed returns the names in the namespace's inventories.
func (s *setSite) listed() (names []string) {
	s.t.Helper()
	for _, live := range s.inventories() {
		inv, err := inventory.Decode(jsonval.String(live.Object, "data", inventory.DataKey))
		require.NoError(s.t, err)
		for key := range inv.Entries {
			names = append(names, key.Name)
		}
	}
	return names
}

func (s *setSite) requireListed(members ...*unstructured.Unstructured) {
	s.t.Helper()
	require.ElementsMatch(s.t, memberNames(members), s.listed())
}

func memberNames(members []*unstructured.Unstructured) (names []string) {
	for _, m := range members {
		names = append(names, m.GetName())
	}
	return names
}

// listAll returns the objects of a kind in the namespace, or all of a cluster-scoped kind.
func (s *setSite) listAll(kind schema.GroupVersionKind) (objects []*unstructured.Unstructured) {
	s.t.Helper()
	r, err := s.resources.Get(s.t.Context(), kind)
	require.NoError(s.t, err)
	namespace := s.ns
	if !r.Namespaced {
		namespace = ""
	}
	list, err := s.client.Resource(r.GroupVersionResource).Namespace(namespace).List(s.t.Context(), metav1.ListOptions{})
	require.NoError(s.t, err)
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects
}

// survivor returns an object that must exist, and must not be terminating.
func (s *setSite) survivor(u *unstructured.Unstructured) *unstructured.Unstructured {
	s.t.Helper()
	live := s.get(u)
	require.NotNil(s.t, live, "%s %s was deleted", u.GetKind(), u.GetName())
	require.Nil(s.t, live.GetDeletionTimestamp(), "%s %s is terminating", u.GetKind(), u.GetName())
	return live
}

func (s *setSite) requireMarked(members ...*unstructured.Unstructured) {
	s.t.Helper()
	for _, m := range members {
		require.Contains(s.t, s.survivor(m).GetAnnotations(), setMarker, m.GetName())
	}
}

// requireReleased checks that objects live on, with nothing that would delete them later.
func (s *setSite) requireReleased(former ...*unstructured.Unstructured) {
	s.t.Helper()
	for _, m := range former {
		live := s.survivor(m)
		require.NotContains(s.t, live.GetAnnotations(), setMarker, m.GetName())
		require.Empty(s.t, live.GetOwnerReferences(), m.GetName())
	}
}

func (s *setSite) requireAbsent(objects ...*unstructured.Unstructured) {
	s.t.Helper()
	for _, u := range objects {
		require.Nil(s.t, s.get(u), "%s %s exists", u.GetKind(), u.GetName())
	}
}

// rollOut writes the status of a Deployment whose one replica is available.
func (s *setSite) rollOut(deployment *unstructured.Unstructured) {
	s.t.Helper()
	live := s.get(deployment)
	live.Object["status"] = object{
		"observedGeneration": live.GetGeneration(), "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
		"conditions": []any{object{"type": "Available", "status": "True"}},
	}
	_, err := s.endpoint(live).UpdateStatus(s.t.Context(), live, metav1.UpdateOptions{FieldManager: "controller"})
	require.NoError(s.t, err)
}

// applySet makes one call, which must not fail.
func (a *applier) applySet(set reconcile.Set, opts ...reconcile.Option) reconcile.SetResult {
	a.t.Helper()
	result, err := a.ApplySet(a.t.Context(), set, opts...)
	require.NoError(a.t, err)
	return result
}

func (a *applier) deleteSet(set reconcile.Set, opts ...reconcile.Option) reconcile.SetResult {
	a.t.Helper()
	result, err := a.DeleteSet(a.t.Context(), set, opts...)
	require.NoError(a.t, err)
	return result
}

// finishSet makes one call, which must leave nothing to do.
func (a *applier) finishSet(set reconcile.Set, opts ...reconcile.Option) reconcile.SetResult {
	a.t.Helper()
	result := a.applySet(set, opts...)
	require.True(a.t, result.Done, result.Message)
	return result
}

// untilSetIsDone repeats a call that waits for the server or its controllers.
func untilSetIsDone(t tester, call func() reconcile.SetResult) reconcile.SetResult {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * tick) {
		result := call()
		if result.Done {
			return result
		}
		require.True(t, time.Now().Before(deadline), result.Message)
	}
}

// setOutcomes gives each member's action and state, as in "created ready".
func setOutcomes(members []reconcile.MemberResult) (outcomes []string) {
	for _, m := range members {
		outcomes = append(outcomes, strings.TrimSpace(string(m.Action)+" "+string(m.State)))
	}
	return outcomes
}

// recordWrites returns a function that lists the writes since it was last called, as in "DELETE web".
// An inventory's name is given as "inventory".
func (a *applier) recordWrites() func() []string {
	var mu sync.Mutex
	var log []string
	a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
			mu.Lock()
			log = append(log, verbOf(r)+" "+setTargetOf(r))
			mu.Unlock()
		}
		return server.RoundTrip(r)
	}
	return func() (writes []string) {
		writes, log = log, nil
		return writes
	}
}

func setTargetOf(r *http.Request) string {
	name := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
	if strings.HasPrefix(name, "kconverge-") || (name == "configmaps" && r.Method == http.MethodPost) {
		return "inventory"
	}
	return name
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
			return runtime.DefaultUnstructuredConverter.FromUnstructured(held.DeepCopy().Object, into)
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
	return s.crdIn(freshName()+".sets.example", properties)
}

func (s *setSite) crdIn(group, properties string) setCRD {
	schema := "schema: {openAPIV3Schema: {type: object, properties: {" + properties + "}}}, subresources: {status: {}}"
	return setCRD{site: s, Unstructured: &unstructured.Unstructured{Object: parse(s.t, `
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
	d.site.install(d.Object)
	return d
}

func (d setCRD) instance() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object{
		"apiVersion": d.group() + "/v1", "kind": "Widget", "metadata": object{"name": freshName(), "namespace": d.site.ns},
	}}
}

// stopServingV1 returns once discovery and the endpoint agree.
func (d setCRD) stopServingV1() {
	s, sample := d.site, d.instance()
	endpoint := s.endpoint(sample)
	s.patch(d.Unstructured, "admin", "[{op: replace, path: /spec/versions/0/served, value: false}]")
	s.awaitNotServed(sample.GroupVersionKind(), endpoint)
}

// uninstall deletes the CRD, and so its objects.
func (d setCRD) uninstall() {
	s, sample := d.site, d.instance()
	endpoint := s.endpoint(sample)
	s.delete(d.Unstructured)
	s.awaitNotServed(sample.GroupVersionKind(), endpoint)
	s.awaitNotServed(sample.GroupVersionKind().GroupKind().WithVersion("v2"), endpoint)
}

func (s *setSite) awaitNotServed(kind schema.GroupVersionKind, endpoint dynamic.ResourceInterface) {
	require.Eventually(s.t, func() bool {
		_, discoveryErr := s.resources.Refresh(s.t.Context(), kind)
		_, listErr := endpoint.List(s.t.Context(), metav1.ListOptions{})
		return meta.IsNoMatchError(discoveryErr) && apierrors.IsNotFound(listErr)
	}, patience, tick)
}

// settleSet calls ApplySet until it is done.
func (a *applier) settleSet(set reconcile.Set, opts ...reconcile.Option) {
	a.t.Helper()
	untilSetIsDone(a.t, func() reconcile.SetResult { return a.applySet(set, opts...) })
}

type refusedSet struct {
	reconcile.SetResult
	err error
}

// refusesSet requires an error that holds the words.
func (a *applier) refusesSet(set reconcile.Set, words []string, opts ...reconcile.Option) refusedSet {
	a.t.Helper()
	result, err := a.ApplySet(a.t.Context(), set, opts...)
	require.Error(a.t, err)
	for _, word := range words {
		require.ErrorContains(a.t, err, word)
	}
	require.False(a.t, result.Done)
	require.Equal(a.t, "Failed", result.Condition("Ready").Reason)
	return refusedSet{result, err}
}

// answerWith makes the server seem to refuse the requests with this method whose path holds the text.
func (a *applier) answerWith(code int, method, inPath string) {
	a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if r.Method != method || !strings.Contains(r.URL.Path, inPath) {
			return server.RoundTrip(r)
		}
		return setRefusal(code), nil
	}
}

func setRefusal(code int) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"text/plain"}}, Body: io.NopCloser(strings.NewReader("refused"))}
}

// interleave runs others' writes once, just before or after the first request with this method and target.
func (a *applier) interleave(method, target string, before, after func()) {
	var once sync.Once
	a.around = func(r *http.Request, server http.RoundTripper) (reply *http.Response, err error) {
		isFirst := false
		if r.Method == method && setTargetOf(r) == target {
			once.Do(func() { isFirst = true })
		}
		if isFirst && before != nil {
			before()
		}
		if isFirst && after != nil {
			defer after()
		}
		return server.RoundTrip(r)
	}
}

// onSetSites runs a test on the real server and on the fake, with an Applier that has no cache.
func onSetSites(t *testing.T, test func(*testing.T, *setSite, *applier)) {
	onBoth(t, func(t *testing.T, c *cluster) { test(t, newSetSite(c), c.applier(reconcile.Options{})) })
}

// hold gives a live object another controller's finalizer, and letGo takes it away.
func (s *setSite) hold(u *unstructured.Unstructured) {
	s.patch(u, "holder", "metadata: {finalizers: [other.example/hold]}")
}

func (s *setSite) letGo(u *unstructured.Unstructured) {
	s.patch(u, "holder", "metadata: {finalizers: null}")
}

func (s *setSite) namespace() *unstructured.Unstructured { return s.manifest("Namespace", "") }

func (s *setSite) claim() *unstructured.Unstructured { return s.manifest("PersistentVolumeClaim", "") }

// statefulSetWithClaims is one whose claims are deleted with it.
func (s *setSite) statefulSetWithClaims() *unstructured.Unstructured {
	return alwaysReady(s.manifest("StatefulSet", "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}"))
}

func alwaysReady(u *unstructured.Unstructured) *unstructured.Unstructured {
	return annotated(u, "readiness", "true")
}

func movedTo(namespace, u *unstructured.Unstructured) *unstructured.Unstructured {
	return with(u, namespace.GetName(), "metadata", "namespace")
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
	s.t.Helper()
	for _, u := range objects {
		live := s.get(u)
		require.True(s.t, live == nil || live.GetDeletionTimestamp() != nil, "%s %s was not deleted", u.GetKind(), u.GetName())
	}
}
