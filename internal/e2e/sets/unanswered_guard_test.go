package sets

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// Each test here shows that a guard which gets no answer, or only a part of one, blocks the deletion.

// applierThrough returns an Applier on a wrapped controller-runtime client.
func (s *setSite) applierThrough(wrap func(client.WithWatch) client.Client) *e2e.Applier {
	c := *s.Cluster
	c.NewApplier = func(cfg *rest.Config, opts reconcile.Options) (*reconcile.Applier, error) {
		base, err := client.NewWithWatch(cfg, client.Options{})
		require.NoError(s.T, err)
		return ctrlruntime.ForClient(wrap(base), opts)
	}
	return c.Applier(reconcile.Options{})
}

// requireRemovalFails checks a prune and a teardown, and returns what they say of the former member.
func (s *setSite) requireRemovalFails(a *e2e.Applier, remaining reconcile.Set, former *unstructured.Unstructured) (message string) {
	s.T.Helper()
	for _, call := range []func(context.Context, reconcile.Set, ...reconcile.Option) (reconcile.SetResult, error){a.ApplySet, a.DeleteSet} {
		result, err := call(s.T.Context(), remaining)
		s.requireMarked(former)
		require.ErrorContains(s.T, err, former.GetName())
		require.False(s.T, result.Done)
		require.Contains(s.T, s.listed(), former.GetName())
		removed := resultFor(s.T, result.Removed, former)
		require.Equal(s.T, reconcile.StateFailed, removed.State)
		message = strings.ToLower(removed.Message)
	}
	return message
}

func TestSetKeepsNamespaceWhoseClaimsItMayNotList(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a := s.operator(t, `{apiGroups: [""], resources: [namespaces], verbs: `+everyPlainVerb+`}`).Applier(reconcile.Options{})
	occupied, empty := s.namespace(), s.namespace()
	remaining := allowingDelete(s.set(s.configMap()), occupied)
	a.FinishSet(setWith(remaining, occupied, empty))
	s.Create(movedTo(occupied, s.claim()), "user")

	message := s.requireRemovalFails(a, remaining, occupied)
	require.Contains(t, message, "list")
	require.Contains(t, message, "persistentvolumeclaim")
	s.requireMarked(empty)

	s.Applier(reconcile.Options{}).MustDeleteSet(remaining)
	s.requireReleased(occupied)
	s.requireDeleted(empty)
}

func TestSetLooksForClaimsThroughAClientThatBuildsItsOwnErrors(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a := s.applierThrough(func(base client.WithWatch) client.Client {
		return interceptor.NewClient(base, interceptor.Funcs{
			Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
				err := c.Get(ctx, key, obj, opts...)
				if apierrors.IsNotFound(err) {
					return apierrors.NewNotFound(schema.GroupResource{Resource: "objects"}, key.Name)
				}
				return err
			},
		})
	})
	occupied, empty := s.namespace(), s.namespace()
	remaining := allowingDelete(s.set(s.configMap()), occupied)
	a.FinishSet(setWith(remaining, occupied, empty))
	s.Create(movedTo(occupied, s.claim()), "user")

	a.MustApplySet(remaining)
	s.requireReleased(occupied)
	s.requireDeleted(empty)
}

func TestSetBelievesNoListThatItsClientLimitsToOneNamespace(t *testing.T) {
	for name, occupy := range map[string]func(*setSite) (holder, held *unstructured.Unstructured){
		"the objects of a CRD": func(s *setSite) (holder, held *unstructured.Unstructured) {
			crd := s.newCRD("").installed()
			return crd.Unstructured, movedTo(s.Create(s.namespace(), "user"), crd.instance())
		},
		"the claims in a Namespace": func(s *setSite) (holder, held *unstructured.Unstructured) {
			namespace := s.namespace()
			s.Create(namespace, "user")
			return namespace, movedTo(namespace, s.claim())
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(_ *testing.T, s *setSite, unlimited *e2e.Applier) {
				holder, held := occupy(s)
				remaining := allowingDelete(s.set(s.configMap()), holder)
				unlimited.SettleSet(setWith(remaining, holder), reconcile.WithAdopt())
				s.Create(held, "user")

				limited := s.applierThrough(func(base client.WithWatch) client.Client { return client.NewNamespacedClient(base, s.Namespace) })
				s.requireRemovalFails(limited, remaining, holder)
				unlimited.MustDeleteSet(remaining)
				s.requireReleased(holder, held)
			})
		})
	}
}

func TestSetReadsEveryInventoryBeforeItDeletesANamespace(t *testing.T) {
	for name, story := range map[string]struct {
		strategy        string
		isReleasedEarly bool
	}{
		"it lists an orphan": {strategy: "orphan"}, "it has released an orphan": {strategy: "orphan", isReleasedEarly: true}, "it keeps nothing": {},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				namespace, other := s.namespace(), s.configMap()
				inside := e2e.Annotated(movedTo(namespace, s.secret()), "deletion-strategy", story.strategy)
				set, earlier := allowingDelete(s.set(namespace), namespace), s.Applier(reconcile.Options{FieldManager: "earlier"})
				a.FinishSet(set)
				earlier.FinishSet(s.set(other, inside))
				if story.isReleasedEarly {
					earlier.FinishSet(s.set(other))
				}

				result := a.MustDeleteSet(set, reconcile.WithAdopt("earlier"))
				if story.strategy == "" {
					s.requireDeleted(namespace)
					return
				}
				s.requireReleased(namespace, inside)
				s.requireAbsent(other)
				require.True(t, result.Done, result.Message)
			})
		})
	}
}
