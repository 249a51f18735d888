// Package reconcile makes a live Kubernetes object match a desired one.
//
// A controller makes one [Applier] and hands it each object that it wants. [Applier.Apply] reads the
// live object, decides between server-side apply, a three-way merge and a full update, writes at
// most what is needed, and says in its [Result] what it did and why. When it cannot tell what was
// meant, it writes nothing. [Applier.Plan] goes the same way and stores nothing.
//
// Directives on the desired object steer the decision; package annotations describes them. Package
// fake is an in-memory API server on which to test a controller.
//
// controller-runtime also has packages named reconcile and fake. The examples import ours as
// kreconcile and kfake wherever the two meet.
package reconcile
