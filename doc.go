// Package kconverge makes live Kubernetes objects match desired ones. It has no API of its own, and
// this page says which of the packages below you need.
//
// A controller builds the objects that it wants and hands them over. For each one, kconverge chooses
// server-side apply, a three-way merge or a full update, writes only what differs, and says what it
// did and why. When it cannot tell what was meant, it writes nothing.
//
// To write a controller:
//
//   - [github.com/kconverge/kconverge/reconcile] has the Applier, which writes one object, a set
//     of objects, a status, or a few fields of someone else's object.
//   - [github.com/kconverge/kconverge/reconcile/ctrlruntime] has Controller, a whole controller made
//     from one function. It also makes an Applier from controller-runtime's manager or client.
//   - [github.com/kconverge/kconverge/reconcile/manifest] reads objects from YAML and JSON files.
//   - [github.com/kconverge/kconverge/fake] is an in-memory API server for the controller's tests.
//   - [github.com/kconverge/kconverge/fake/explore] tests a controller against each crash and stale read.
//
// Three more packages do no I/O, and can each be used alone:
//
//   - [github.com/kconverge/kconverge/annotations] reads directives, such as replace and
//     replace-when, and chooses the strategy.
//   - [github.com/kconverge/kconverge/cel] compiles and evaluates conditions.
//   - [github.com/kconverge/kconverge/merge] has paths, the three-way merge, diffs and field ownership.
//
// The examples directory has programs to run and copy, and docs has the manual.
package kconverge
