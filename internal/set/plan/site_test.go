package plan_test

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// site is a model's cluster on a server, under names of its own.
type site struct {
	t      *testing.T
	model  *model
	cfg    *rest.Config
	client dynamic.Interface
	name   plan.Name
	// keys has the real name of each slot.
	keys      []plan.Key
	finalizer string
	// stale has what the cache shows where it is behind, which is nil for an absent object.
	stale map[int]*unstructured.Unstructured
}

func installParentKind(t *testing.T, cfg *rest.Config) {
	crd := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.example.com}
spec:
  group: example.com
  names: {kind: Site, plural: sites}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`), crd))
	client := dynamic.NewForConfigOrDie(cfg)
	_, err := client.Resource(resourceOf(crd.GroupVersionKind())).Create(t.Context(), crd, metav1.CreateOptions{})
	require.True(t, err == nil || apierrors.IsAlreadyExists(err), err)
	require.Eventually(t, func() bool {
		_, listErr := client.Resource(resourceOf(parentKind)).List(t.Context(), metav1.ListOptions{})
		return listErr == nil
	}, time.Minute, 20*time.Millisecond)
}

func resourceOf(kind schema.GroupVersionKind) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return resource
}

func newSite(t *testing.T, cfg *rest.Config, m *model) *site {
	cfg = rest.CopyConfig(cfg)
	cfg.WarningHandler, cfg.QPS = rest.NoWarnings{}, -1
	c := &site{t: t, model: m, cfg: cfg, client: dynamic.NewForConfigOrDie(cfg), finalizer: m.finalizers[0]}
	own := testenv.Namespace(t, cfg)
	c.name = plan.Name{Parent: &intent.Owner{Identity: intent.Identity{Kind: parentKind, Namespace: own, Name: "shop"}}, Namespace: own}
	c.keys = []plan.Key{inventory.KeyOf(c.name.Parent.Identity), c.name.InventoryKey(manager), c.name.InventoryKey(earlierManager)}
	for _, key := range m.members {
		switch key.Namespace {
		case "":
			key.Name += "-" + own
		case home:
			key.Namespace = own
		default:
			key.Namespace += "-" + own
		}
		c.keys = append(c.keys, key)
	}
	c.make(move{kind: userCreatesParent})
	if m.adopts {
		c.finalizer = cleanUp
		c.pass(earlierManager, nil)
		c.make(move{kind: userEditsParent, arg: 1})
		c.finalizer = m.finalizers[0]
	}
	return c
}

func (c *site) endpoint(slot int) dynamic.ResourceInterface {
	return c.client.Resource(resourceOf(c.keys[slot].In("v1").Kind)).Namespace(c.keys[slot].Namespace)
}

// slotOf finds what a request is for. The model has no discovery, and no values of a recreate.
func (c *site) slotOf(r *http.Request) (_ int, isModelled bool) {
	for slot, key := range c.keys {
		collection := "/" + resourceOf(key.In("v1").Kind).Resource
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, collection+"/"+key.Name):
			return slot, key.Namespace == "" || strings.Contains(path, "/"+key.Namespace+"/")
		case strings.HasSuffix(path, collection) && r.Method == http.MethodPost:
			return slot, true
		case strings.HasSuffix(path, collection):
			return -1, true
		}
	}
	return -2, false
}

// get returns nil for an absent object.
func (c *site) get(slot int) *unstructured.Unstructured {
	live, err := c.endpoint(slot).Get(c.t.Context(), c.keys[slot].Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(c.t, err)
	return live
}

func (c *site) cached(slot int) *unstructured.Unstructured {
	if old, isStale := c.stale[slot]; isStale {
		return old
	}
	return c.get(slot)
}

func (c *site) manifest(slot int, wish wish) *unstructured.Unstructured {
	key := c.keys[slot]
	u := &unstructured.Unstructured{Object: map[string]any{}}
	switch key.Kind {
	case "Site":
		u.Object["spec"] = map[string]any{"release": int64(0)}
	case "Deployment":
		u.Object = deploymentManifest(key, wish.uses)
	case "PersistentVolumeClaim":
		u.Object["spec"] = map[string]any{"accessModes": []any{"ReadWriteOnce"}, "resources": map[string]any{"requests": map[string]any{"storage": "1Gi"}}}
	}
	u.SetGroupVersionKind(key.In("v1").Kind)
	u.SetNamespace(key.Namespace)
	u.SetName(key.Name)
	// The server records no writer of an object that has only a name.
	u.SetLabels(map[string]string{"app": "shop"})
	return u
}

// pass is one call by a new process. It has a cache unless script is nil.
func (c *site) pass(manager string, script *script) reconcile.SetResult {
	cfg, opts, parent := rest.CopyConfig(c.cfg), reconcile.Options{FieldManager: manager}, c.get(parentSlot)
	if script != nil {
		cfg.Wrap(script.around)
		opts.Cache, parent = c.cache(script), c.cached(parentSlot)
	}
	applier, err := reconcile.NewForConfig(cfg, opts)
	require.NoError(c.t, err)

	m := c.model
	release := m.releases[jsonval.Get(parent.Object, "spec", "release").(int64)]
	set := reconcile.Set{Parent: parent, Finalizer: c.finalizer, Prune: reconcile.PrunePolicy(m.prune), AllowDelete: m.allowDelete}
	for _, wish := range release {
		set.Add(c.manifest(m.slotOf(wish.key), wish), reconcile.WithDirectives(wish.directives()))
	}
	var options []reconcile.Option
	if m.owned {
		options = append(options, reconcile.WithOwner(parent))
	}
	if m.adopts {
		options = append(options, reconcile.WithAdopt(earlierManager))
	}
	call := applier.ApplySet
	if release == nil {
		call = applier.DeleteSet
	}
	result, err := call(c.t.Context(), set, options...)
	require.False(c.t, reconcile.IsTerminal(err), err)
	return result
}

func (w wish) directives() map[string]string {
	directives := map[string]string{}
	if w.orphan {
		directives["deletion-strategy"] = "orphan"
	}
	if w.frozen {
		directives["disable-updates"] = "true"
	}
	if w.group != 0 {
		directives["readiness-group"] = strconv.Itoa(w.group)
	}
	return directives
}

func (c *site) cache(script *script) reconcile.Cache {
	return reconcile.Cache{
		Lookup: func(schema.GroupVersionKind) reconcile.Object { return &unstructured.Unstructured{} },
		Get: func(_ context.Context, name types.NamespacedName, into reconcile.Object) error {
			script.mu.Lock()
			defer script.mu.Unlock()
			kind := into.GetObjectKind().GroupVersionKind()
			slot := slices.Index(c.keys, plan.Key{Group: kind.Group, Kind: kind.Kind, Namespace: name.Namespace, Name: name.Name})
			if slot >= 0 {
				if cached := c.cached(slot); cached != nil {
					cached.DeepCopyInto(into.(*unstructured.Unstructured))
					return nil
				}
			}
			return apierrors.NewNotFound(resourceOf(kind).GroupResource(), name.Name)
		},
	}
}

func (c *site) create(u *unstructured.Unstructured, slot int) {
	_, err := c.endpoint(slot).Create(c.t.Context(), u, metav1.CreateOptions{FieldManager: "someone"})
	require.NoError(c.t, err)
}

func (c *site) update(slot int, change func(*unstructured.Unstructured), subresource ...string) {
	if live := c.get(slot); live != nil {
		change(live)
		_, err := c.endpoint(slot).Update(c.t.Context(), live, metav1.UpdateOptions{FieldManager: "someone"}, subresource...)
		require.NoError(c.t, err)
	}
}

func (c *site) delete(slot int, propagation metav1.DeletionPropagation) {
	require.NoError(c.t, c.endpoint(slot).Delete(c.t.Context(), c.keys[slot].Name, metav1.DeleteOptions{PropagationPolicy: &propagation}))
}

func (c *site) dropFinalizers(slot int, names ...string) {
	c.update(slot, func(u *unstructured.Unstructured) {
		u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), func(name string) bool { return slices.Contains(names, name) }))
	})
}

const claimProtection = "kubernetes.io/pvc-protection"

// make does to the server what a move does to the model.
func (c *site) make(mv move) {
	const background = metav1.DeletePropagationBackground
	disown := func(u *unstructured.Unstructured) { u.SetOwnerReferences(nil) }
	switch mv.kind {
	case cacheCatchesUp:
		c.stale = nil
	case cacheFallsBehind:
		c.stale = map[int]*unstructured.Unstructured{}
		for slot := range c.keys {
			if slotSet(mv.arg).has(slot) {
				c.stale[slot] = c.get(slot)
			}
		}
	case podsRollOut:
		c.update(mv.slot, func(u *unstructured.Unstructured) {
			one := int64(1)
			u.Object["status"] = map[string]any{"observedGeneration": u.GetGeneration(), "replicas": one, "updatedReplicas": one, "readyReplicas": one, "availableReplicas": one}
		}, "status")
	case collectorOrphans:
		c.update(mv.slot, disown)
	case collectorDeletes, userDeletesMember:
		c.delete(mv.slot, background)
		c.dropFinalizers(mv.slot, claimProtection)
	case collectorLetsGo:
		c.dropFinalizers(mv.slot, metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents)
	case containerGoes:
		c.update(mv.slot, func(u *unstructured.Unstructured) { delete(u.Object, "spec") }, "finalize")
	case userDeletesInventory:
		c.delete(mv.slot, background)
		c.dropFinalizers(mv.slot, cleanUp, renamedCleanUp)
	case userEditsParent:
		c.update(parentSlot, func(u *unstructured.Unstructured) { u.Object["spec"] = map[string]any{"release": int64(mv.arg)} })
	case userDeletesParent:
		c.delete(parentSlot, propagations[mv.arg])
	case userCreatesParent, strangerCreates:
		c.create(c.manifest(mv.slot, wish{}), mv.slot)
	case userChangesFinalizer:
		c.finalizer = c.model.finalizers[mv.arg]
	case rivalSetTakes:
		c.update(mv.slot, func(u *unstructured.Unstructured) {
			disown(u)
			marker := inventory.NewMarker(c.name.IDUnder("rival"), intent.Identity{}, c.keys[mv.slot])
			u.Object = jsonval.With(u.Object, marker.String(), "metadata", "annotations", fields.MarkerKey)
		})
	case laterLeaderRuns:
		c.pass(manager, nil)
	case backupIsRestored:
		saved := c.get(parentSlot)
		c.make(move{kind: userDeletesInventory, slot: parentSlot})
		saved.SetUID("")
		saved.SetResourceVersion("")
		c.create(saved, parentSlot)
		c.stale = nil
		for slot := inventorySlot; slot < len(c.keys) && mv.arg == 0; slot++ {
			c.update(slot, disown)
		}
	case processCrashes, passStarts, passSteps, stepGoesWrong:
		// These are the script's.
	}
}

func (c *site) summary() map[string]string {
	summary := map[string]string{}
	for slot, key := range c.keys {
		live := c.get(slot)
		if live == nil {
			continue
		}
		marker, _ := inventory.ReadMarker(live.GetAnnotations()[fields.MarkerKey], key)
		o := outline{
			terminating: live.GetDeletionTimestamp() != nil, marked: marker.Set == c.name.IDUnder(manager) || marker.Set == c.name.IDUnder(earlierManager),
			borrowed: live.GetAnnotations()[kinds.BorrowedKey] != "", references: len(live.GetOwnerReferences()), finalizers: without(live.GetFinalizers(), claimProtection),
		}
		if key.Kind == "ConfigMap" {
			inv, err := inventory.FromData(jsonval.Map(live.Object, "data"))
			require.NoError(c.t, err)
			for listed := range inv.Entries {
				o.listed = append(o.listed, c.model.nameOfSlot(slices.Index(c.keys, listed)))
			}
		}
		summary[c.model.nameOfSlot(slot)] = o.String()
	}
	return summary
}
