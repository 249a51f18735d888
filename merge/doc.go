// Package merge merges, compares and edits Kubernetes objects without a cluster. Package reconcile runs
// the same merge and the same diff. Use this package if you send the requests yourself, or only want to
// show what would change.
//
//   - [ThreeWay] merges a desired object into a live one, and prunes the fields that you dropped.
//   - [Diff] lists the differences between two versions of an object.
//   - [Managers] says which field managers own a field.
//   - [ParsePath] reads a path such as spec.ports[port=80], with which you can get, set or remove fields.
//
// Objects are JSON values, such as an unstructured object's Object field. Only [Path.Set] and
// [Path.Remove] change an argument.
package merge
