// Package store keeps objects by revision, as etcd does. The caller serialises access.
package store

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// historyLimit is how many changes a watch or a paged list can always fall behind.
const historyLimit = 10_000

// Key names an object.
type Key struct {
	Resource        schema.GroupResource
	Namespace, Name string
}

// KeyOf returns the key of an object of a resource.
func KeyOf(resource schema.GroupResource, obj kind.Object) Key {
	return Key{resource, obj.GetNamespace(), obj.GetName()}
}

// Position orders the objects of a resource.
func Position(obj kind.Object) string { return obj.GetNamespace() + "/" + obj.GetName() }

// Change is one write. Old is nil for a creation, and New for a deletion.
type Change struct {
	Key      Key
	Revision uint64
	Old, New kind.Object
}

// Store holds objects, which nobody may change once they are in it.
type Store struct {
	objects  map[schema.GroupResource]map[Key]kind.Object
	revision uint64
	history  []Change
	changed  chan struct{}
}

// New returns an empty store.
func New() *Store {
	// No object ever has resourceVersion 1, so a client can send that to mean "only if absent".
	return &Store{objects: map[schema.GroupResource]map[Key]kind.Object{}, revision: 1, changed: make(chan struct{})}
}

// Revision is that of the last change.
func (s *Store) Revision() uint64 { return s.revision }

// Changed returns a channel that the next change closes.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// Get returns an object, or nil.
func (s *Store) Get(key Key) kind.Object { return s.objects[key.Resource][key] }

// Put takes over obj and gives it a new resourceVersion.
func (s *Store) Put(key Key, obj kind.Object) {
	obj.SetResourceVersion(strconv.FormatUint(s.revision+1, 10))
	s.record(key, obj)
	if s.objects[key.Resource] == nil {
		s.objects[key.Resource] = map[Key]kind.Object{}
	}
	s.objects[key.Resource][key] = obj
}

// Remove deletes an object.
func (s *Store) Remove(key Key) {
	s.record(key, nil)
	delete(s.objects[key.Resource], key)
}

func (s *Store) record(key Key, obj kind.Object) {
	s.revision++
	if len(s.history) == 2*historyLimit {
		s.history = slices.Clone(s.history[historyLimit:])
	}
	s.history = append(s.history, Change{Key: key, Revision: s.revision, Old: s.Get(key), New: obj})
	close(s.changed)
	s.changed = make(chan struct{})
}

// Since returns the changes after a revision, or false if some are forgotten.
func (s *Store) Since(revision uint64) ([]Change, bool) {
	if revision >= s.revision {
		return nil, true
	}
	behind := s.revision - revision
	if behind > uint64(len(s.history)) {
		return nil, false
	}
	return s.history[uint64(len(s.history))-behind:], true
}

// All returns the objects of a resource in order.
func (s *Store) All(resource schema.GroupResource) []kind.Object {
	return sorted(s.objects[resource])
}

// At is All as it was at a revision, or false if that is forgotten.
func (s *Store) At(resource schema.GroupResource, revision uint64) ([]kind.Object, bool) {
	changes, ok := s.Since(revision)
	objects := map[Key]kind.Object{}
	maps.Copy(objects, s.objects[resource])
	for _, change := range slices.Backward(changes) {
		if change.Old == nil {
			delete(objects, change.Key)
		} else if change.Key.Resource == resource {
			objects[change.Key] = change.Old
		}
	}
	return sorted(objects), ok
}

// Find returns the keys of the objects that match, in order.
func (s *Store) Find(match func(Key, kind.Object) bool) []Key {
	var keys []Key
	for _, objects := range s.objects {
		for key, obj := range objects {
			if match(key, obj) {
				keys = append(keys, key)
			}
		}
	}
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Resource.String(), b.Resource.String()),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return keys
}

func sorted(objects map[Key]kind.Object) []kind.Object {
	return slices.SortedFunc(maps.Values(objects), func(a, b kind.Object) int {
		return cmp.Compare(Position(a), Position(b))
	})
}
