// Package kind describes a served resource: its names, its wire format and its rules.
package kind

import (
	"crypto/sha256"
	"slices"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"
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
	// Extra holds the subresources other than status and scale.
	Extra []Subresource
	// Selectable maps field selectors, beyond name and namespace, to dotted paths.
	Selectable map[string]string
	// StatusResets lists the dotted paths that a write to /status cannot own.
	StatusResets []string
	// Deprecation is sent as a warning with every reply.
	Deprecation string
	// Columns follow the name in a Table.
	Columns []Column
	// SchemaDigest tells apart the schemas that a CRD gives the kind over time.
	SchemaDigest [sha256.Size]byte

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
	// CreatesStatus keeps the status that a create sends.
	CreatesStatus
	// FixedSpec discards every change of the spec, so no manager owns it.
	FixedSpec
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
	// Workload marks a kind that runs pods.
	Workload
	// Allocates marks a kind whose objects take addresses or ports from one pool.
	Allocates
	// Command marks a kind that is never stored. A POST of it asks the server to do or to answer something.
	Command
	// Unmodelled kinds appear in discovery, and every request for them says that it is not modelled.
	Unmodelled
)

// Scale locates, as dotted paths, what the /scale subresource shows.
type Scale struct{ Spec, Status, Selector string }

// Column is one that `kubectl get` prints.
type Column struct {
	metav1.TableColumnDefinition
	Cell func(Object) any
}

// Subresource is a path below an object. It takes either a command or an edit of the object itself.
type Subresource struct {
	Name string
	// Command is the kind that a POST sends, such as Eviction. It is nil for an edit.
	Command *Kind
	// Rules are the only rules for an edit. Their Prepare puts back what the edit may not change.
	Rules Rules
	// Resets lists the dotted paths that an edit cannot own.
	Resets []string
}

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
	// Models returns the OpenAPI schema of the kind, and those that it refers to.
	Models() (map[string]*spec.Schema, error)
}

// Objects lets a rule see other objects, which it must not change.
type Objects interface {
	All(resource schema.GroupResource) []Object
	Revision() uint64
}

// Cluster is where a write lands.
type Cluster struct {
	Objects
	Envtest bool
	DryRun  bool
	User    authenticationv1.UserInfo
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
	for _, extra := range k.Extra {
		names = append(names, extra.Name)
	}
	slices.Sort(names)
	return names
}

// ExtraNamed returns the one of Extra that has the name, or nil.
func (k *Kind) ExtraNamed(name string) *Subresource {
	if i := slices.IndexFunc(k.Extra, func(extra Subresource) bool { return extra.Name == name }); i >= 0 {
		return &k.Extra[i]
	}
	return nil
}

// Resources that the server itself acts on.
var (
	Namespaces  = schema.GroupResource{Resource: "namespaces"}
	Definitions = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
)
