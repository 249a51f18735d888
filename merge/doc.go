// Package merge holds pure functions on Kubernetes objects: paths, the three-way merge, diffs and
// field ownership. It does no I/O, and changes no argument but the object of a [Path] edit.
//
// Objects are JSON values, as in an unstructured object's Object field. Package reconcile runs the
// same merge and the same diff.
package merge
