package cel

import (
	"maps"
	"time"
)

// PathManagedVariable is the name under which an expression sees [Vars.PathManaged].
const PathManagedVariable = "pathManagedByEno"

// Vars holds what an expression sees. Objects are JSON values, as in unstructured objects, and are
// only read; a nil one is {}. If any of them is a Secret, or has data and no kind, errors give only
// the position and the kind of fault.
type Vars struct {
	// Self is the live object: self.
	Self map[string]any
	// Desired is the object to be applied: desired.
	Desired map[string]any
	// Parent is the object on whose behalf it is applied: parent. It is also composition, where
	// metadata.deletionTimestamp is null instead of absent, as Eno's expressions expect.
	Parent map[string]any
	// Now is now. The zero value means the current time.
	Now time.Time
	// PathManaged gives pathManagedByEno, and is called only on need. Nil means false.
	PathManaged func() bool
}

func (v *Vars) resolve(name string) (any, bool) {
	switch name {
	case "self":
		return v.Self, true
	case "desired":
		return v.Desired, true
	case "parent":
		return v.Parent, true
	case "composition":
		return asComposition(v.Parent), true
	case "now":
		if v.Now.IsZero() {
			v.Now = time.Now()
		}
		return v.Now, true
	case PathManagedVariable:
		return v.PathManaged != nil && v.PathManaged(), true
	default:
		return nil, false
	}
}

// asComposition gives the parent a null deletionTimestamp if it has none, because Eno's expressions
// compare that field with null.
func asComposition(parent map[string]any) map[string]any {
	metadata, _ := parent["metadata"].(map[string]any)
	if _, has := metadata["deletionTimestamp"]; has || metadata == nil {
		return parent
	}
	parent, metadata = maps.Clone(parent), maps.Clone(metadata)
	parent["metadata"], metadata["deletionTimestamp"] = metadata, nil
	return parent
}

// includeSecret reports whether an error must not quote the values that an evaluation met.
func (v *Vars) includeSecret() bool {
	return maybeSecret(v.Self) || maybeSecret(v.Desired) || maybeSecret(v.Parent)
}

// maybeSecret allows for objects converted from Go structs, which often lack their kind.
func maybeSecret(obj map[string]any) bool {
	kind, _ := obj["kind"].(string)
	if kind != "" {
		return kind == "Secret"
	}
	return obj["data"] != nil || obj["stringData"] != nil
}
