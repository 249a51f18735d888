package sets

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// storedSet is the call that made a set of testdata/stored-sets.yaml.
type storedSet struct {
	empty                 reconcile.Set
	owner                 reconcile.Option
	kept, dropped, orphan *unstructured.Unstructured
}

// storedSet tells by the namespace's name whether the set has an owner and a finalizer.
func (s *setSite) storedSet() storedSet {
	stored := storedSet{
		empty:   s.set(),
		kept:    s.Named("kept", "ConfigMap", e2e.Parse(s.T, "data: {key: value}")),
		dropped: s.Named("dropped", "ServiceAccount", nil),
		orphan:  e2e.Annotated(s.Named("orphan", "ConfigMap", nil), "deletion-strategy", "orphan"),
	}
	if strings.Contains(s.Namespace, "held") {
		stored.empty = s.heldSet()
	}
	if strings.Contains(s.Namespace, "owned") {
		stored.owner = s.owned()
	}
	return stored
}

func TestSetThatAnEarlierReleaseStored(t *testing.T) {
	text, err := os.ReadFile("testdata/stored-sets.yaml")
	require.NoError(t, err)
	for namespace, objects := range e2e.Parse(t, string(text)) {
		for name, goesOn := range map[string]bool{"goes on": true, "is torn down at once": false} {
			t.Run(namespace+" "+name, func(t *testing.T) {
				e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
					s := restoreSet(c, namespace, objects.([]any))
					stored := s.storedSet()
					if goesOn {
						s.goOnWith(stored)
					}

					a := s.Applier(reconcile.Options{})
					if stored.empty.Finalizer == "" {
						require.True(t, a.MustDeleteSet(s.storedSet().empty, stored.owner).Done)
						s.Delete(s.parent)
					} else {
						s.deleteParent(metav1.DeletePropagationBackground)
						a.FinishSet(s.storedSet().empty, stored.owner)
					}
					s.requireAbsent(stored.kept, stored.dropped, s.parent)
					s.requireReleased(stored.orphan)
					require.Empty(t, s.inventories())
					s.Delete(stored.orphan)
				})
			})
		}
	}
}

func (s *setSite) goOnWith(stored storedSet) {
	s.T.Helper()
	cache, before := s.cacheOf(stored.dropped), s.Get(stored.kept)
	a, all := s.Applier(cache.options()), setWith(stored.empty, stored.kept, stored.dropped, stored.orphan)
	require.Equal(s.T, e2e.Words("unchanged ready", "unchanged ready", "unchanged ready"), setOutcomes(a.FinishSet(all, stored.owner).Members))
	require.Equal(s.T, before, s.Get(stored.kept))
	s.requireRest(a, cache, all, stored.owner)

	a.FinishSet(setWith(stored.empty, s.Edit(stored.kept, "data: {other: value}"), stored.orphan), stored.owner)
	s.Wants(stored.kept, "data: {key: null, other: value}")
	s.requireAbsent(stored.dropped)
	s.requireListed(stored.kept, stored.orphan)
	require.Equal(s.T, s.parent.GetFinalizers(), s.Get(s.parent).GetFinalizers())
}

// restoreSet creates recorded objects, the parent first. The server gives the parent a new uid, which
// takes the recorded one's place everywhere. All else is as it was recorded, managedFields too.
func restoreSet(c *e2e.Cluster, namespace string, objects []any) *setSite {
	c.T.Helper()
	if home := c.Named(namespace, "Namespace", nil); c.Get(home) == nil {
		c.Create(home, "user")
	}
	c.Namespace = namespace
	s := &setSite{Cluster: c}
	uids := strings.NewReplacer()
	for _, recorded := range objects {
		text, err := json.Marshal(recorded)
		require.NoError(c.T, err)
		u := &unstructured.Unstructured{Object: e2e.Parse(c.T, uids.Replace(string(text)))}
		if packed := jsonval.String(u.Object, "data", "inventory"); packed != "" {
			u = e2e.With(u, replaceInInventory(c.T, packed, uids), "data", "inventory")
		}
		managedFields, err := json.Marshal(u.GetManagedFields())
		require.NoError(c.T, err)
		u.SetResourceVersion("")
		c.Create(u, "restore")
		live := c.Patch(u, "restore", "[{op: add, path: /metadata/managedFields, value: "+string(managedFields)+"}]")
		if s.parent == nil {
			s.parent = live
			uids = strings.NewReplacer(string(u.GetUID()), string(live.GetUID()))
		}
	}
	return s
}

// replaceInInventory follows the manual's description of the format, and uses none of the library's code.
func replaceInInventory(t e2e.Tester, packed string, replacer *strings.Replacer) string {
	reader, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(strings.TrimPrefix(packed, "1:"))))
	require.NoError(t, err)
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	var repacked bytes.Buffer
	writer := zlib.NewWriter(&repacked)
	_, err = replacer.WriteString(writer, string(text))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return "1:" + base64.StdEncoding.EncodeToString(repacked.Bytes())
}
