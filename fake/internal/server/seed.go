package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/builtin"
	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// seedManager owns the fields of a seeded object that brings no managedFields.
const seedManager = "seed"

// Seed creates the objects, the namespaces that they need and those that every cluster has.
func (s *Server) Seed(objects []runtime.Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.seedAll(objects, seedManager); err != nil {
		return err
	}
	if s.Envtest {
		if err := s.bootstrap(); err != nil {
			return err
		}
	}
	return s.settle()
}

func (s *Server) seedAll(objects []runtime.Object, manager string) error {
	seeds := make([]*unstructured.Unstructured, len(objects))
	for i, obj := range objects {
		var err error
		if seeds[i], err = s.identify(obj); err != nil {
			return fmt.Errorf("item %d of Options.Objects: %w", i, err)
		}
	}
	slices.SortStableFunc(seeds, func(a, b *unstructured.Unstructured) int { return seedRank(a) - seedRank(b) })
	for _, seed := range seeds {
		if err := s.seed(seed, manager); err != nil {
			return fmt.Errorf("%s %q: %w", seed.GetKind(), seed.GetName(), err)
		}
	}
	for _, name := range append([]string{corev1.NamespaceNodeLease}, immortalNamespaces...) {
		if err := s.seedNamespace(name, manager); err != nil {
			return err
		}
	}
	return nil
}

// seedRank puts first what other objects need.
func seedRank(obj *unstructured.Unstructured) int {
	switch obj.GetKind() {
	case "Namespace", "CustomResourceDefinition", "PriorityClass", "StorageClass":
		return 0
	}
	return 1
}

// identify gives a test's object as an unstructured one, with its apiVersion and kind.
func (s *Server) identify(obj runtime.Object) (*unstructured.Unstructured, error) {
	value := reflect.ValueOf(obj)
	isNilPointer := value.Kind() == reflect.Pointer && value.IsNil()
	if obj == nil || isNilPointer {
		return nil, errors.New("it is nil")
	}
	gvk := s.kindOf(obj)
	if gvk.Kind == "" {
		return nil, fmt.Errorf("%T has no apiVersion and kind: set them, or add the type to Options.Scheme", obj)
	}
	content, err := kind.Content(obj)
	seed := &unstructured.Unstructured{Object: maps.Clone(content)}
	seed.SetGroupVersionKind(gvk)
	return seed, err
}

func (s *Server) kindOf(obj runtime.Object) schema.GroupVersionKind {
	for _, scheme := range []*runtime.Scheme{s.Scheme, builtin.Scheme()} {
		if scheme == nil {
			continue
		}
		if kinds, _, err := scheme.ObjectKinds(obj); err == nil && len(kinds) == 1 {
			return kinds[0]
		}
	}
	return obj.GetObjectKind().GroupVersionKind()
}

func (s *Server) seedNamespace(name, manager string) error {
	if s.store.Get(namespaceKey(name)) != nil {
		return nil
	}
	return s.seed(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name},
	}}, manager)
}

func (s *Server) servedKind(obj *unstructured.Unstructured) (*kind.Kind, error) {
	k := s.kinds.byKind(obj.GroupVersionKind())
	if k == nil || k.Is(kind.Unmodelled|kind.Command) {
		return nil, fmt.Errorf("%s does not serve this kind: add its CRD to Options.Objects or its type to Options.Scheme", obj.GetAPIVersion())
	}
	return k, nil
}

func (s *Server) seed(seed *unstructured.Unstructured, manager string) error {
	k, err := s.servedKind(seed)
	if err != nil {
		return err
	}
	c := s.internalCall(k, store.Key{}, manager)
	c.query.Set("fieldValidation", metav1.FieldValidationStrict)
	if k.Is(kind.Namespaced) {
		c.Namespace = cmp.Or(seed.GetNamespace(), metav1.NamespaceDefault)
		if err := s.seedNamespace(c.Namespace, manager); err != nil {
			return err
		}
	}
	if c.body, err = json.Marshal(seed.Object); err != nil {
		return err
	}
	if err := c.createSeed(); err != nil {
		return err
	}
	if k.Resource() == kind.Definitions {
		return s.settle()
	}
	return nil
}

// createSeed is a create that keeps the status and the metadata that a server would set.
func (c *call) createSeed() error {
	given, err := c.decodeBody()
	if err != nil {
		return err
	}
	given.SetNamespace(c.Namespace)
	given.SetResourceVersion("")
	if given.GetDeletionTimestamp() != nil && !c.held(given) {
		return errors.New("it has a deletionTimestamp and no finalizer, so it would be gone: add a finalizer")
	}
	obj := kind.Copy(given)
	if len(obj.GetManagedFields()) == 0 {
		if obj, err = c.track(nil, obj); err != nil {
			return err
		}
	}
	if obj, err = c.prepareNew(obj); err != nil {
		return err
	}
	c.restore(obj, given)
	_, err = c.insert(obj)
	return err
}

// restore gives obj back what a create takes from the given object: its age, generation and status.
func (c *call) restore(obj, given kind.Object) {
	if created := given.GetCreationTimestamp(); !created.IsZero() {
		obj.SetCreationTimestamp(created)
	}
	obj.SetGeneration(cmp.Or(given.GetGeneration(), obj.GetGeneration()))
	blank := kind.Copy(given)
	kind.CopyField("status", blank, c.kind.Format.New())
	hasStatus := !reflect.DeepEqual(blank, given)
	// A CRD gets its status when it is established, which also serves its kinds.
	if hasStatus && c.kind.Resource() != kind.Definitions {
		kind.CopyField("status", obj, given)
		c.seededStatus[obj.GetUID()] = c.kind.Is(kind.Workload)
	}
}
