package jsonval

import "reflect"

// Fingerprint digests a desired object: a pointer to a struct, or a map[string]any. Objects for
// which [FromBuilt] or [FromPartial] differs have different fingerprints, except that the value at
// an omitted path does not count. It is false where FromBuilt would fail.
func Fingerprint(obj any, omit [][]string) (uint64, bool) {
	built, err := FromBuilt(obj)
	for _, path := range omit {
		if Get(built, path...) != nil {
			built = With(built, true, path...)
		}
	}
	return Mix(Hash(built), HashString(reflect.TypeOf(obj).String())), err == nil
}

// HashStored returns the [Hash] of [FromStored]'s result without the omitted paths.
func HashStored(obj any, omit [][]string) uint64 {
	stored, _ := FromStored(obj)
	for _, path := range omit {
		delete(Map(stored, path[:len(path)-1]...), path[len(path)-1])
	}
	return Hash(stored)
}

// HashManagedFields digests who owns an object's fields, apart from its status.
func HashManagedFields(obj any) (sum uint64) {
	stored, _ := FromStored(obj)
	entries, _ := Get(stored, "metadata", "managedFields").([]any)
	for _, item := range entries {
		entry, _ := item.(map[string]any)
		if owned := Without(Map(entry, "fieldsV1"), "f:status"); len(owned) > 0 {
			sum += Mix(Hash(Without(entry, "fieldsV1", "time")), Hash(owned))
		}
	}
	return sum
}
