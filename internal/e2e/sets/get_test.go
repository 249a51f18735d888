package sets

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func emptyConfigMap(u *unstructured.Unstructured) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: u.GetName(), Namespace: u.GetNamespace()}}
}

func TestGetUsesTheCacheOnlyIfItIsCurrentAndWhole(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
		settings, cache := s.configMap(), s.cacheOf()
		a := s.Applier(cache.options())
		gets := func(value string, requests int) {
			t.Helper()
			a.Requests()
			into := emptyConfigMap(settings)
			into.Data = map[string]string{"left": "over"}
			require.NoError(t, a.Get(t.Context(), into))
			require.Equal(t, map[string]string{"key": value}, into.Data)
			require.Len(t, a.Requests(), requests)
			into.Data["key"] = "edited by the caller"
		}
		for range 2 {
			require.True(t, apierrors.IsNotFound(a.Get(t.Context(), emptyConfigMap(settings))))
			require.Equal(t, []string{"GET"}, a.Requests())
		}
		s.Create(settings, "user")
		gets("value", 1)
		cache.catchUp()
		gets("value", 0)
		gets("value", 0)

		// The cache has not even shown the revision that our write replaces.
		s.Patch(settings, "user", "data: {key: theirs}")
		a.Must(reconcile.Updated, e2e.With(settings, "ours", "data", "key"))
		gets("ours", 1)
		cache.catchUp()
		gets("ours", 0)

		delete(cache.objects[settings.GroupVersionKind()][0].Object, "data")
		gets("ours", 1)
		cache.metadataOnly = true
		a = s.Applier(cache.options())
		metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: emptyConfigMap(settings).ObjectMeta}
		require.NoError(t, a.Get(t.Context(), metadata))
		require.NotEmpty(t, metadata.UID)
		require.Empty(t, a.Requests())
		gets("ours", 1)

		_, err := a.Delete(t.Context(), settings)
		require.NoError(t, err)
		require.True(t, apierrors.IsNotFound(a.Get(t.Context(), metadata)))
	})
}

func TestGetSaysWhatIsWrong(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
		require.NoError(t, a.Get(t.Context(), namespace))
		require.NotEmpty(t, namespace.UID)

		for cause, obj := range map[string]reconcile.Object{
			"it is nil":              (*corev1.Secret)(nil),
			"it has no name":         &corev1.Secret{},
			"set metadata.namespace": &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}},
			"it has no kind":         &unstructured.Unstructured{},
			"its namespace":          &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db", Namespace: ".."}},
		} {
			err := a.Get(t.Context(), obj)
			require.ErrorContains(t, err, cause)
			require.True(t, reconcile.IsTerminal(err), cause)
		}
		require.True(t, meta.IsNoMatchError(a.Get(t.Context(), s.newCRD("").instance())))

		settings := s.configMap()
		before := settings.DeepCopy()
		a.AnswerWith(http.StatusForbidden, http.MethodGet, settings.GetName())
		err := a.Get(t.Context(), settings)
		require.True(t, apierrors.IsForbidden(err))
		require.ErrorContains(t, err, "ConfigMap "+s.Namespace+"/"+settings.GetName())
		require.Equal(t, before, settings)
	})
}

func TestAMemberIsFoundByItsObject(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		former, typed := s.configMap(), emptyConfigMap(s.configMap())
		typed.Namespace = ""
		namesake := e2e.With(s.Manifest("Secret", ""), typed.Name, "metadata", "name")
		a.FinishSet(s.set(former, namesake))
		set := s.set(namesake)
		set.Add(typed)
		result := a.FinishSet(set)
		require.Len(t, result.Removed, 1)

		live := e2e.With(namesake, "ConfigMap", "kind")
		for obj, position := range map[reconcile.Object]int{namesake: 0, typed: 1, typed.DeepCopy(): 1, live: 1} {
			member, isMember := result.Member(obj)
			require.True(t, isMember)
			require.Equal(t, result.Members[position], member)
		}
		for _, other := range []reconcile.Object{nil, (*corev1.Secret)(nil), former, e2e.With(live, "elsewhere", "metadata", "namespace")} {
			_, isMember := result.Member(other)
			require.False(t, isMember)
		}

		nameless := &corev1.ConfigMap{}
		set.Add(nameless)
		member, _ := a.RefusesSet(set, e2e.Words("no name")).Member(nameless)
		require.Equal(t, reconcile.StateFailed, member.State)
	})
}
