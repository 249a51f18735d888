package cel

import (
	"maps"
	"time"
)

// PathManagedVariable is the name under which an expression sees [Vars.PathManaged].
const PathManagedVariable = "pathManagedByEno"

// Vars holds the variables that an expression sees. The objects are JSON values, such as an unstructured
// object's Object field. They are never changed, and a nil one is seen as {}.
//
// If one of the objects is a Secret, an error gives only its position and its kind, and quotes no value.
// An object that has data or stringData but no kind is treated as a Secret.
type Vars struct {
	// Self is the variable self: the live object.
	Self map[string]any
	// Desired is the variable desired: the object to be applied.
	Desired map[string]any
	// Parent is the variable parent: the object on whose behalf Desired is applied. Expressions written
	// for Eno see it as composition, in which metadata.deletionTimestamp is null instead of absent.
	Parent map[string]any
	// Now is the variable now. The zero value means the current time.
	Now time.Time
	// PathManaged gives the variable pathManagedByEno: whether our field manager owns the path of an
	// override. It is called only if the expression reads that variable. Nil means false.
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
