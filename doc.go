// Package kconverge makes a live Kubernetes object match a desired one. This package has no API;
// it is the tour.
//
// A controller hands over the object that it wants. For that one resource, kconverge decides between
// server-side apply, a three-way merge and a full update, writes at most what is needed, and says
// what it did and why. When it cannot tell what was meant, it writes nothing.
//
// Most programs need two packages:
//
//   - [github.com/kconverge/kconverge/reconcile] has the Applier: Apply, Plan and Delete.
//   - [github.com/kconverge/kconverge/fake] is an in-memory API server for a controller's tests.
//
// The Applier is built from three more, which do no I/O and can each be used alone:
//
//   - [github.com/kconverge/kconverge/annotations] reads directives, such as replace and
//     replace-when, and makes the decision.
//   - [github.com/kconverge/kconverge/cel] compiles and evaluates conditions.
//   - [github.com/kconverge/kconverge/merge] has paths, the three-way merge, diffs and field ownership.
//
// The examples directory has programs to run and copy, and docs has the manual.
package kconverge
