package jsonval

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"

	"github.com/kconverge/kconverge/internal/limits"
)

// Fingerprint digests a desired object without converting it: a pointer to a struct, or a
// map[string]any. Objects for which [FromBuilt] or [FromPartial] differs have different
// fingerprints. At an omitted path, it counts only whether there is a value, and whether that is empty.
//
// It is false for an object that has no JSON form or exceeds the limits, and FromBuilt then says why.
// Omitted values and the fields that a struct leaves unset are not checked.
func Fingerprint(obj any, omit [][]string) (uint64, bool) {
	// A zero field converts to the same in every object of its type, so it need not be visited.
	// That is what a partial conversion leaves out.
	h := hasher{converter{built: true, partial: true, room: limits.ObjectBytes}}
	sum := h.json(obj, newOmissions(omit))
	return sum, h.c.err == nil
}

// HashStored returns the [Hash] of [FromStored]'s result without the omitted paths, and does not
// convert the object. So a cache's Go struct and the server's JSON of one object have the same hash.
func HashStored(obj any, omit [][]string) uint64 {
	h := newStoredHasher()
	sum := h.json(obj, newOmissions(omit))
	if h.c.err != nil {
		return matchesNothing()
	}
	return sum
}

func newStoredHasher() hasher { return hasher{converter{room: math.MaxInt}} }

// matchesNothing is the hash of what cannot be read. A constant would make two such objects pass
// as unchanged.
func matchesNothing() uint64 { return rand.Uint64() }

// omissions are the omitted paths that lead through one map. They are sorted, so that many keys and
// many paths cost no more than a search for each key.
type omissions struct {
	paths [][]string
	// depth is the place of the map's keys in each path.
	depth int
}

func newOmissions(paths [][]string) omissions {
	if !slices.IsSortedFunc(paths, slices.Compare) {
		paths = slices.Clone(paths)
		slices.SortFunc(paths, slices.Compare)
	}
	for len(paths) > 0 && len(paths[0]) == 0 {
		paths = paths[1:]
	}
	return omissions{paths: paths}
}

// under returns the paths that go on below a key, or reports that the key itself is omitted.
func (o omissions) under(key string) (below omissions, isOmitted bool) {
	if len(o.paths) == 0 {
		return omissions{}, false
	}
	first, found := slices.BinarySearchFunc(o.paths, key, func(path []string, key string) int {
		return strings.Compare(path[o.depth], key)
	})
	if !found {
		return omissions{}, false
	}
	// A path that ends at the key sorts before those that go on.
	rest := o.paths[first:]
	if len(rest[0]) == o.depth+1 {
		return omissions{}, true
	}
	count := sort.Search(len(rest), func(i int) bool { return rest[i][o.depth] != key })
	return omissions{rest[:count], o.depth + 1}, false
}
