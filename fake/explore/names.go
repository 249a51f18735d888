package explore

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

type objectName struct {
	resource schema.GroupResource
	name     string
}

// vocabulary tells fixed names from generated ones, whether the server or the controller makes them.
type vocabulary struct {
	// fixed holds the names that each undisturbed run had.
	fixed sets.Set[objectName]
	// stems holds what the other names begin with.
	stems sets.Set[objectName]
}

func learnNames(undisturbed []*record) vocabulary {
	used := make([]sets.Set[objectName], len(undisturbed))
	for i, rec := range undisturbed {
		used[i] = namesIn(rec)
	}
	v := vocabulary{fixed: used[0], stems: sets.New[objectName]()}
	for _, names := range used {
		v.fixed = v.fixed.Intersection(names)
	}
	for i, names := range used {
		others := used[(i+1)%len(used)].Difference(names)
		for n := range names.Difference(v.fixed) {
			if stem, ok := longestStem(n, others); ok {
				v.stems.Insert(objectName{n.resource, stem})
			}
		}
	}
	return v
}

func namesIn(rec *record) sets.Set[objectName] {
	names := sets.New[objectName]()
	add := func(key store.Key) {
		names.Insert(objectName{key.Resource, maskTimes(key.Name)}, objectName{kind.Namespaces, maskTimes(key.Namespace)})
	}
	for key := range rec.versions() {
		add(key)
	}
	for _, step := range rec.steps {
		for _, r := range step.requests {
			add(r.key)
		}
	}
	return names
}

func longestStem(n objectName, others sets.Set[objectName]) (longest string, ok bool) {
	for other := range others {
		if stem := commonStem(n.name, other.name); other.resource == n.resource && len(stem) >= len(longest) {
			longest = stem
			ok = true
		}
	}
	return longest, ok
}

// punctuation is what stands between the words of a name or a value.
const punctuation = " \n\"=,;:@/._-"

// commonStem is the common prefix, without a last word that may agree by chance.
func commonStem(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return strings.TrimRightFunc(a[:n], func(r rune) bool { return !strings.ContainsRune(punctuation, r) })
}

// generalize puts a "*" for the generated part of the namespace and the name.
func (v vocabulary) generalize(key store.Key) store.Key {
	key.Namespace = v.pattern(kind.Namespaces, key.Namespace)
	key.Name = v.pattern(key.Resource, key.Name)
	return key
}

func (v vocabulary) pattern(resource schema.GroupResource, name string) string {
	name = maskTimes(name)
	if name == "" || v.fixed.Has(objectName{resource, name}) {
		return name
	}
	for n := len(name) - 1; n >= 0; n-- {
		if v.stems.Has(objectName{resource, name[:n]}) {
			return name[:n] + "*"
		}
	}
	return name
}
