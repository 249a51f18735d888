package shape

import (
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/jsonval"
)

func (c *checker) items(t *Type, items []any) []any {
	out := make([]any, len(items))
	// identities stays empty for an atomic list, which may repeat its items.
	var identities []Node
	for i, item := range items {
		isPlainString := t.Item().Kind == String && !t.Item().Nullable
		if item == nil && isPlainString {
			// As in a bare "-" under apiGroups, which means the core group.
			item = ""
			c.edits++
		}
		c.path = append(c.path, fieldpath.PathElement{Index: &i})
		if t.Kind == List && !t.Atomic {
			item = c.withoutEmptyKeys(t, item)
			identities = append(identities, c.identify(t, item))
		}
		out[i] = c.value(t.Item(), item)
		c.path = c.path[:len(c.path)-1]
	}
	if len(identities) > 1 {
		return c.withoutRepeats(t, out, identities)
	}
	return out
}

// withoutEmptyKeys drops a key such as protocol: "". The server would store its default, but an
// apply would take it for the key of another item.
func (c *checker) withoutEmptyKeys(t *Type, item any) any {
	for _, key := range t.Keys {
		fields, _ := item.(map[string]any)
		emptyMeansDefault := t.Item().Field(key).OmitsZero && !jsonval.IsZero(t.Item().keyDefault(key))
		if fields[key] == "" && emptyMeansDefault {
			item = jsonval.Without(fields, key)
			c.edits++
		}
	}
	return item
}

// identify checks that an item has a key, and names the item by that key in the path.
func (c *checker) identify(t *Type, item any) Node {
	n, ok := t.identify(item)
	switch {
	case !ok:
		c.fail("lacks the key of its list; give it %s", strings.Join(t.Keys, " and "))
	case n.Step.Key != nil:
		c.path[len(c.path)-1] = n.Step
	}
	return n
}

// withoutRepeats keeps the first of items that have the same key and the same content. If any of
// the items with one key differs, all of them stay: of two env entries the last one wins, so
// dropping one could change the result.
func (c *checker) withoutRepeats(t *Type, items []any, identities []Node) []any {
	first := make(map[string]int, len(items))
	differs := map[string]bool{}
	for i, n := range identities {
		earlier, repeated := first[n.ID]
		switch {
		case !repeated:
			first[n.ID] = i
		case !t.Item().Equivalent(items[earlier], items[i]):
			differs[n.ID] = true
			c.differingDuplicate(n.Step)
		}
	}
	kept := items[:0]
	for i, n := range identities {
		if first[n.ID] == i || differs[n.ID] {
			kept = append(kept, items[i])
		}
	}
	c.edits += len(items) - len(kept)
	return kept
}

func (c *checker) differingDuplicate(item fieldpath.PathElement) {
	if c.duplicates == RefuseDuplicates {
		c.path = append(c.path, item)
		c.fail("appears twice in its list with different content; remove one of the duplicates, or use the replace directive, which sends both")
		c.path = c.path[:len(c.path)-1]
	}
}
