package reconcile_test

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
		kept:    s.named("kept", "ConfigMap", parse(s.t, "data: {key: value}")),
		dropped: s.named("dropped", "ServiceAccount", nil),
		orphan:  annotated(s.named("orphan", "ConfigMap", nil), "deletion-strategy", "orphan"),
	}
	if strings.Contains(s.ns, "held") {
		stored.empty = s.heldSet()
	}
	if strings.Contains(s.ns, "owned") {
		stored.owner = s.owned()
	}
	return stored
}

func TestSetThatAnEarlierReleaseStored(t *testing.T) {
	text, err := os.ReadFile("testdata/stored-sets.yaml")
	require.NoError(t, err)
	for namespace, objects := range parse(t, string(text)) {
		for name, goesOn := range map[string]bool{"goes on": true, "is torn down at once": false} {
			t.Run(namespace+" "+name, func(t *testing.T) {
				onBoth(t, func(t *testing.T, c *cluster) {
					s := c.restoreSet(namespace, objects.([]any))
					stored := s.storedSet()
					if goesOn {
						s.goOnWith(stored)
					}

					a := s.applier(reconcile.Options{})
					if stored.empty.Finalizer == "" {
						require.True(t, a.deleteSet(s.storedSet().empty, stored.owner).Done)
						s.delete(s.parent)
					} else {
						s.deleteParent(metav1.DeletePropagationBackground)
						a.finishSet(s.storedSet().empty, stored.owner)
					}
					s.requireAbsent(stored.kept, stored.dropped, s.parent)
					s.requireReleased(stored.orphan)
					require.Empty(t, s.inventories())
					s.delete(stored.orphan)
				})
			})
		}
	}
}

func (s *setSite) goOnWith(stored storedSet) {
	s.t.Helper()
	cache, before := s.cacheOf(stored.dropped), s.get(stored.kept)
	a, all := s.applier(cache.options()), setWith(stored.empty, stored.kept, stored.dropped, stored.orphan)
	require.Equal(s.t, words("unchanged ready", "unchanged ready", "unchanged ready"), setOutcomes(a.finishSet(all, stored.owner).Members))
	require.Equal(s.t, before, s.get(stored.kept))
	s.requireRest(a, cache, all, stored.owner)

	a.finishSet(setWith(stored.empty, s.edit(stored.kept, "data: {other: value}"), stored.orphan), stored.owner)
	s.wants(stored.kept, "data: {key: null, other: value}")
	s.requireAbsent(stored.dropped)
	s.requireListed(stored.kept, stored.orphan)
	require.Equal(s.t, s.parent.GetFinalizers(), s.get(s.parent).GetFinalizers())
}

// restoreSet creates recorded objects, the parent first. The server gives the parent a new uid, which
// takes the recorded one's place everywhere. All else is as it was recorded, managedFields too.
func (c *cluster) restoreSet(namespace string, objects []any) *setSite {
	c.t.Helper()
	if home := c.named(namespace, "Namespace", nil); c.get(home) == nil {
		c.create(home, "user")
	}
	c.ns = namespace
	s := &setSite{cluster: c}
	uids := strings.NewReplacer()
	for _, recorded := range objects {
		text, err := json.Marshal(recorded)
		require.NoError(c.t, err)
		u := &unstructured.Unstructured{Object: parse(c.t, uids.Replace(string(text)))}
		if packed := jsonval.String(u.Object, "data", "inventory"); packed != "" {
			u = with(u, replaceInInventory(c.t, packed, uids), "data", "inventory")
		}
		managedFields, err := json.Marshal(u.GetManagedFields())
		require.NoError(c.t, err)
		u.SetResourceVersion("")
		c.create(u, "restore")
		live := c.patch(u, "restore", "[{op: add, path: /metadata/managedFields, value: "+string(managedFields)+"}]")
		if s.parent == nil {
			s.parent = live
			uids = strings.NewReplacer(string(u.GetUID()), string(live.GetUID()))
		}
	}
	return s
}

// replaceInInventory follows the manual's description of the format, and uses none of the library's code.
func replaceInInventory(t tester, packed string, replacer *strings.Replacer) string {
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
