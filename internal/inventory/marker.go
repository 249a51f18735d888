package inventory

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/intent"
)

// ID identifies a set. It holds no uid, so it survives a restore from backup.
type ID string

var idForm = regexp.MustCompile(`^[0-9a-f]{20}$`)

// NewID returns the ID of a set. For a set without a parent, the Key has only a namespace.
func NewID(parent Key, manager, name string) ID {
	return ID(hashOf(20, parent.Group, parent.Kind, parent.Namespace, parent.Name, manager, name))
}

// LabelOf returns the value of the label of a field manager's members and inventories.
func LabelOf(manager string) string { return hashOf(20, manager) }

// hashOf returns the first hex digits of the SHA-256 of texts, each written as its length, a colon and itself.
func hashOf(digits int, texts ...string) string {
	joined := make([]byte, 0, 256)
	for _, text := range texts {
		joined = append(append(strconv.AppendInt(joined, int64(len(text)), 10), ':'), text...)
	}
	sum := sha256.Sum256(joined)
	return hex.EncodeToString(sum[:digits/2])
}

// ConfigMapName returns the name of the set's inventory. The names of the parent and of the set are in
// it only for people to read, and either may be empty.
func (id ID) ConfigMapName(parent, name string) string {
	const longestLabel = 32
	label := parent + name
	if parent != "" && name != "" {
		label = parent + "-" + name
	}
	readable := strings.Map(func(r rune) rune {
		if ('a' <= r && r <= 'z') || ('0' <= r && r <= '9') {
			return r
		}
		return '-'
	}, strings.ToLower(label))
	return "kconverge-" + readable[:min(len(readable), longestLabel)] + "-" + string(id)
}

var nameForm = regexp.MustCompile(`^kconverge-[a-z0-9-]*-[0-9a-f]{20}$`)

// IsConfigMapName reports whether a name has the form that [ID.ConfigMapName] gives.
func IsConfigMapName(name string) bool { return nameForm.MatchString(name) }

// Marker is the annotation that ties a member to its set. Version 1 is
//
//	1/SET/NAME/KIND[/GROUP/VERSION/KIND/NAMESPACE/NAME of the parent]
//
// where the first NAME and KIND are hashes of the member's own. Controllers copy annotations to
// the objects that they make, and on those the marker then means nothing.
type Marker struct {
	Set ID
	// Parent is zero for a set without one.
	Parent intent.Identity

	nameHash, kindHash string
}

const markerVersion = "1"

// ErrNewerMarker is for a marker whose set cannot be told.
var ErrNewerMarker = errors.New("it is a member of a set, and a later release of kconverge wrote its marker; upgrade kconverge")

// NewMarker returns the marker of one member.
func NewMarker(set ID, parent intent.Identity, member Key) Marker {
	return Marker{Set: set, Parent: parent, nameHash: nameHash(member.Namespace, member.Name), kindHash: kindHash(member.GroupKind())}
}

func nameHash(namespace, name string) string { return hashOf(12, namespace, name) }
func kindHash(kind schema.GroupKind) string  { return hashOf(8, kind.Group, kind.Kind) }

// String returns the value of the annotation.
func (m Marker) String() string {
	parts := []string{markerVersion, string(m.Set), m.nameHash, m.kindHash}
	if parent := m.Parent; parent.Name != "" {
		parts = append(parts, parent.Kind.Group, parent.Kind.Version, parent.Kind.Kind, parent.Namespace, parent.Name)
	}
	return strings.Join(parts, "/")
}

var laterVersion = regexp.MustCompile(`^([2-9]|[1-9]\d+)/`)

// ReadMarker reads the annotation of an object, whose kind may be empty if that is not known. The
// Marker is zero if the text is empty or damaged, or was written for another object.
func ReadMarker(text string, on Key) (Marker, error) {
	parts := strings.Split(text, "/")
	const ownParts, withParent = 4, 9
	if parts[0] != markerVersion || (len(parts) != ownParts && len(parts) != withParent) {
		if laterVersion.MatchString(text) {
			return Marker{}, ErrNewerMarker
		}
		return Marker{}, nil
	}
	m := Marker{Set: ID(parts[1]), nameHash: parts[2], kindHash: parts[3]}
	isForKind := on.Kind == "" || m.kindHash == kindHash(on.GroupKind())
	if !isForKind || m.nameHash != nameHash(on.Namespace, on.Name) || !idForm.MatchString(parts[1]) {
		return Marker{}, nil
	}
	if len(parts) == withParent {
		m.Parent = Key{Group: parts[4], Kind: parts[6], Namespace: parts[7], Name: parts[8]}.In(parts[5])
	}
	return m, nil
}
