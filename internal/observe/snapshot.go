package observe

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// source is where a Snapshot came from, which says what it may lack.
type source uint8

const (
	// server gives the whole object, as it is now.
	server source = iota
	// unstructuredCache may be stale, and a transform may have dropped fields.
	unstructuredCache
	// typedCache also lacks the fields that its Go type does not know.
	typedCache
	// metadataCache has nothing but metadata.
	metadataCache
)

// Snapshot is one reading of a live object, or of its absence. It belongs to one goroutine.
//
// A cached object may be the informer's own, so it is never changed, and it is copied and converted
// only when Object is called. A call that finds nothing to do does neither.
type Snapshot struct {
	source source
	kind   schema.GroupVersionKind
	// stored is nil if there is no such object.
	stored intent.Object

	// These are worked out on first need.
	converted       map[string]any
	content, owners uint64
	isComplete      bool
	// suitsExpressions is set once [Subject.TrustsForExpressions] has found so.
	suitsExpressions bool
}

// OnServer returns the Snapshot of an object that the server has just returned. Nil is no object.
func OnServer(obj map[string]any) *Snapshot {
	if obj == nil {
		return &Snapshot{}
	}
	return &Snapshot{stored: &unstructured.Unstructured{Object: obj}, converted: obj}
}

// Exists is false if there is no such object.
func (s *Snapshot) Exists() bool { return s.stored != nil }

// Cached is true if the reading may be stale or incomplete.
func (s *Snapshot) Cached() bool { return s.source != server }

// MetadataOnly is true for an object of which only the metadata is known.
func (s *Snapshot) MetadataOnly() bool { return s.source == metadataCache && s.Exists() }

// Object returns the object as JSON values, or nil. It may be the informer's own, so callers must not change it.
func (s *Snapshot) Object() map[string]any {
	switch u, isUnstructured := s.stored.(*unstructured.Unstructured); {
	case s.converted != nil:
	case isUnstructured && u.GroupVersionKind() == s.kind:
		s.converted = u.Object
	default:
		s.converted = s.Copy()
	}
	return s.converted
}

// Release is Object for a caller that will change it, and is the last to use the Snapshot.
func (s *Snapshot) Release() map[string]any {
	if s.source == unstructuredCache {
		return s.Copy()
	}
	return s.Object()
}

// Copy is like Object, but the result is the caller's own. It is safe for concurrent use.
func (s *Snapshot) Copy() map[string]any {
	if !s.Exists() {
		return nil
	}
	if !s.Cached() {
		return jsonval.Copy(s.converted)
	}
	obj, err := jsonval.FromStored(intent.Content(s.stored))
	if err != nil {
		// Only a Go type that cannot be marshalled gets here. Nothing is then known but the metadata.
		return nil
	}
	// Typed clients clear these.
	obj["apiVersion"], obj["kind"] = s.kind.ToAPIVersionAndKind()
	return obj
}

// noMetadata stands in for the metadata of an absent object.
var noMetadata = &metav1.ObjectMeta{}

// Metadata returns the object's metadata, which is empty if there is no object. Callers must not change it.
func (s *Snapshot) Metadata() metav1.Object {
	if !s.Exists() {
		return noMetadata
	}
	return s.stored
}

// UID is empty for an absent object, and for an object of a fake client.
func (s *Snapshot) UID() types.UID { return s.Metadata().GetUID() }

// Terminating reports whether the object is being deleted.
func (s *Snapshot) Terminating() bool { return s.Metadata().GetDeletionTimestamp() != nil }

// HasFinalizers reports whether the object would outlast a delete.
func (s *Snapshot) HasFinalizers() bool { return len(s.Metadata().GetFinalizers()) > 0 }

// Controller returns the object's controller reference, or nil.
func (s *Snapshot) Controller() *metav1.OwnerReference {
	return metav1.GetControllerOfNoCopy(s.Metadata())
}

// Annotation returns the value of one annotation.
func (s *Snapshot) Annotation(key string) string {
	if u, ok := s.stored.(*unstructured.Unstructured); ok {
		return jsonval.String(u.Object, "metadata", "annotations", key)
	}
	return s.Metadata().GetAnnotations()[key]
}

// HasManagedFields is false where the server keeps none, or the cache strips them.
func (s *Snapshot) HasManagedFields() bool {
	if u, ok := s.stored.(*unstructured.Unstructured); ok {
		return len(fields.Raw(u.Object)) > 0
	}
	return len(s.Metadata().GetManagedFields()) > 0
}

// Revision identifies one state of one object, as a hash.
type Revision uint64

// absent is the Revision of an object that does not exist.
const absent Revision = 1

// Revision returns the Revision that was read.
func (s *Snapshot) Revision() Revision {
	if !s.Exists() {
		return absent
	}
	return revisionOf(s.UID(), s.stored.GetResourceVersion())
}

func revisionOf(uid types.UID, resourceVersion string) Revision {
	return Revision(jsonval.Mix(jsonval.HashString(string(uid)), jsonval.HashString(resourceVersion)))
}

var (
	// What a write to the status changes is no content. Without a status subresource, that includes
	// the generation.
	outsideContent = [][]string{
		{"apiVersion"}, {"kind"}, {"status"},
		{"metadata", "resourceVersion"}, {"metadata", "generation"}, {"metadata", "managedFields"},
	}
	outsideStatus = [][]string{{"apiVersion"}, {"kind"}, {"metadata"}, {"spec"}}
)

// contentHash covers the object without its status.
func (s *Snapshot) contentHash() uint64 {
	if s.content == 0 {
		s.content = jsonval.HashStored(intent.Content(s.stored), outsideContent)
	}
	return s.content
}

// partHash covers the uid, and the part of the object that a call with that purpose writes.
func (s *Snapshot) partHash(purpose intent.Purpose) uint64 {
	if purpose != intent.ApplyStatus {
		return s.contentHash()
	}
	return jsonval.Mix(jsonval.HashString(string(s.UID())), jsonval.HashStored(intent.Content(s.stored), outsideStatus))
}

// ownersHash covers the managedFields, without those of the status. It is 0 if there are none.
func (s *Snapshot) ownersHash() uint64 {
	if s.owners == 0 {
		var obj any = s.converted
		if s.converted == nil {
			// This parses their text.
			obj = intent.Content(s.stored)
		}
		s.owners = jsonval.HashManagedFields(obj)
	}
	return s.owners
}

// rawOwnersHash is 0 for any object but a typed cache's.
func (s *Snapshot) rawOwnersHash() uint32 {
	if s.source != typedCache {
		return 0
	}
	return uint32(jsonval.HashRawManagedFields(s.stored)) //nolint:gosec // A hash.
}
