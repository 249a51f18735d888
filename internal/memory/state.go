package memory

import (
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// Absent is the Version of an object that does not exist.
const Absent = 1

// State is a live object, hashed.
type State struct {
	UID, Version uint64
	// Content and Owners leave out what a write to the status changes.
	Content, Owners uint64
}

// Version identifies one revision of one object.
func Version(obj map[string]any) uint64 {
	if obj == nil {
		return Absent
	}
	return jsonval.Mix(UID(obj), jsonval.Hash(jsonval.Get(obj, "metadata", "resourceVersion")))
}

// UID hashes an object's uid.
func UID(obj map[string]any) uint64 { return jsonval.Hash(jsonval.Get(obj, "metadata", "uid")) }

// StateOf hashes a live object.
func StateOf(obj map[string]any) State {
	// Without a status subresource, a write to the status moves the generation too.
	meta := jsonval.Without(jsonval.Map(obj, "metadata"), "resourceVersion", "generation", "managedFields")
	s := State{
		UID: UID(obj), Version: Version(obj),
		Content: jsonval.Mix(jsonval.Hash(meta), jsonval.Hash(jsonval.Without(obj, "metadata", "status"))),
	}
	for _, item := range fields.Raw(obj) {
		entry, _ := item.(map[string]any)
		if held := jsonval.Without(jsonval.Map(entry, "fieldsV1"), "f:status"); len(held) > 0 {
			s.Owners += jsonval.Mix(jsonval.Hash(jsonval.Without(entry, "fieldsV1", "time")), jsonval.Hash(held))
		}
	}
	return s
}
