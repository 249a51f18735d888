package explore

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// outcome is a record in terms that do not depend on its run: a uid or a generated name stands for
// its object, and all current times are alike.
type outcome struct {
	*record
	names vocabulary
	// states has one for each step. It is empty if the controller did not get to rest.
	states []state
	// values lists, for each step, what each field has held. Few runs need that.
	values func() []fieldValues
}

// state is a cluster at rest.
type state struct {
	contents    map[identity][]any
	generations map[identity]int64
}

func newOutcome(rec *record, names vocabulary) *outcome {
	o := &outcome{record: rec, names: names}
	for _, step := range rec.steps {
		s := state{contents: map[identity][]any{}, generations: map[identity]int64{}}
		rewrite := o.rewriter(step.end)
		for _, key := range slices.SortedFunc(maps.Keys(step.end), byName) {
			obj := step.end[key]
			id := o.identify(key, obj)
			s.contents[id] = append(s.contents[id], scrub(contentOf(obj), rewrite))
			s.generations[id] = obj.GetGeneration()
		}
		o.states = append(o.states, s)
	}
	o.values = sync.OnceValue(o.collectValues)
	return o
}

func byName(a, b store.Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (o *outcome) identify(key store.Key, obj kind.Object) identity {
	return identify(o.names.generalize(key), obj)
}

// rewriter returns a function that replaces the run's uids, generated names and times in a text.
// Given the objects that are alive, it also marks the uid or the generated name of one that has gone.
func (o *outcome) rewriter(alive objects) func(string) string {
	replacements, aliveNames := map[string]string{}, sets.New[string]()
	for key := range alive {
		aliveNames.Insert(key.Name)
	}
	for key, obj := range o.versions() {
		// A seed may bring a uid of its own, such as "1", which other texts would contain by chance.
		const uuidLength = 36
		uid := string(obj.GetUID())
		if _, done := replacements[uid]; done || len(uid) != uuidLength {
			continue
		}
		id := o.identify(key, obj)
		if id.Name != key.Name {
			replacements[key.Name] = id.Name
			if alive != nil && !aliveNames.Has(key.Name) {
				replacements[key.Name] = "<a deleted " + id.Name + ">"
			}
		}
		replacements[uid] = "<uid of " + id.String() + ">"
		if hasGone := alive != nil && (alive[key] == nil || alive[key].GetUID() != obj.GetUID()); hasGone {
			replacements[uid] = "<uid of a deleted " + id.String() + ">"
		}
	}
	replacer := longestFirst(replacements)
	return func(text string) string { return maskTimes(replacer.Replace(text)) }
}

// longestFirst prefers the longer of two texts that begin alike.
func longestFirst(replacements map[string]string) *strings.Replacer {
	var pairs []string
	for _, old := range slices.Backward(slices.Sorted(maps.Keys(replacements))) {
		pairs = append(pairs, old, replacements[old])
	}
	return strings.NewReplacer(pairs...)
}

// deletions counts how often the controller has deleted each object, until the end of a step.
func (o *outcome) deletions(step int) map[identity]int {
	counts := map[identity]int{}
	for _, s := range o.steps[:step+1] {
		for _, c := range s.changes {
			if c.byController && c.isDeletion() {
				counts[o.identify(c.Key, c.Old)]++
			}
		}
	}
	return counts
}

// isScratch is true for an object such as a lock, which one pass makes and deletes. A pass that is repeated
// rightly does both again.
func (o *outcome) isScratch(id identity, step int) bool {
	createdIn := map[types.UID]int{}
	for _, c := range o.steps[step].changes {
		switch {
		case c.Old == nil && c.byController && o.identify(c.Key, c.New) == id:
			createdIn[c.New.GetUID()] = c.pass
		case c.isDeletion():
			if pass, wasCreated := createdIn[c.Old.GetUID()]; wasCreated && pass == c.pass {
				return len(o.states[step].contents[id]) == 0
			}
		}
	}
	return false
}
