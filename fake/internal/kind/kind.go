// Package kind describes a served resource: its names, its wire format and its rules.
package kind

import (
	"sync"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Object is a Go struct for a kind that client-go knows, and unstructured for any other.
type Object interface {
	metav1.Object
	runtime.Object
}

// Kind is one resource at one version. It does not change once it is served.
type Kind struct {
	GVK        schema.GroupVersionKind
	ListKind   string
	Plural     string
	Singular   string
	ShortNames []string
	Categories []string
	// StoredAs names the resource that holds the objects, if that is another.
	StoredAs schema.GroupResource
	Traits   Traits
	Scale    *Scale
	// Selectable maps field selectors, beyond name and namespace, to dotted paths.
	Selectable map[string]string
	// StatusResets lists the dotted paths that a write to /status cannot own.
	StatusResets []string
	// Deprecation is sent as a warning with every reply.
	Deprecation string

	Format Format
	Rules  Rules

	managers sync.Map // subresource to *managedfields.FieldManager
}

// Traits are the ways in which resources differ without needing code.
type Traits uint

// The traits.
const (
	Namespaced Traits = 1 << iota
	HasStatus
	// CreateOnUpdate lets a PUT create a missing object.
	CreateOnUpdate
	// NeedsVersion refuses a PUT without a resourceVersion.
	NeedsVersion
	// ReturnsDeleted answers a DELETE with the object, not a Status.
	ReturnsDeleted
	// OrphansByDefault keeps dependents unless a DELETE names a policy.
	OrphansByDefault
	// Custom marks a custom resource, whose /status ignores metadata.
	Custom
	// Unmodelled kinds appear in discovery, and every request for them says that it is not modelled.
	Unmodelled
)

// Scale locates, as dotted paths, what the /scale subresource shows.
type Scale struct{ Spec, Status, Selector string }

// Format reads, converts and stores the objects of a kind.
type Format interface {
	// New returns an empty object.
	New() Object
	// Decode reads JSON and fills in defaults. It also names unknown and duplicate fields.
	Decode(data []byte) (obj Object, strict []error, err error)
	Default(obj runtime.Object)
	// Convert gives obj in another version of the kind. It may return obj itself.
	Convert(obj runtime.Object, to schema.GroupVersion) (runtime.Object, error)
	// Store returns a copy of obj as etcd would hold it.
	Store(obj Object) (Object, error)
	// Load returns a copy of a stored object in this version, with its defaults.
	Load(stored Object) (Object, error)
	Types() (managedfields.TypeConverter, error)
}

// Objects lets a rule see other objects, which it must not change.
type Objects interface {
	All(resource schema.GroupResource) []Object
	Revision() uint64
}

// Cluster is where a write lands.
type Cluster struct {
	Objects
	DryRun bool
}

// Rules run in this order on a write. Each may be nil, and old is nil on a create.
type Rules struct {
	Name apivalidation.ValidateNameFunc
	// Prepare sets the fields that belong to the server.
	Prepare func(c Cluster, obj, old Object) error
	// Changed says whether an update moves the generation. Without it there is no generation.
	Changed  func(obj, old Object) bool
	Validate func(obj, old Object) field.ErrorList
	// Admit can still refuse a valid object.
	Admit func(c Cluster, obj, old Object) error
	Warn  func(obj, old Object) []string
	// PrepareStatus and ValidateStatus are the only rules for a write to /status.
	PrepareStatus  func(c Cluster, obj, old Object) error
	ValidateStatus func(obj, old Object) field.ErrorList
}

// Is reports whether the kind has a trait.
func (k *Kind) Is(t Traits) bool { return k.Traits&t != 0 }

// Resource is the name that errors use.
func (k *Kind) Resource() schema.GroupResource {
	return schema.GroupResource{Group: k.GVK.Group, Resource: k.Plural}
}

// Storage names the resource that holds the kind's objects.
func (k *Kind) Storage() schema.GroupResource {
	if k.StoredAs.Empty() {
		return k.Resource()
	}
	return k.StoredAs
}

// Subresources lists the subresources that are modelled.
func (k *Kind) Subresources() []string {
	var names []string
	if k.Resource() == Namespaces {
		names = append(names, "finalize")
	}
	if k.Scale != nil {
		names = append(names, "scale")
	}
	if k.Is(HasStatus) {
		names = append(names, "status")
	}
	return names
}

// Resources that the server itself acts on.
var (
	Namespaces  = schema.GroupResource{Resource: "namespaces"}
	Definitions = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
)
