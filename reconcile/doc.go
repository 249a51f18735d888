// Package reconcile makes live Kubernetes objects match desired ones.
//
// Make one [Applier] for your controller and keep it. Use [NewForConfig], or package ctrlruntime if
// you have a controller-runtime manager or client. Then call the method that fits what you own:
//
//   - A whole object: [Applier.Apply] and [Applier.Delete].
//   - Several objects that are ordered, waited for and pruned together: [Applier.ApplySet] and
//     [Applier.DeleteSet].
//   - An object's status: [Applier.ApplyStatus].
//   - A few fields of someone else's object: [Applier.ApplyFields] and [Applier.ReleaseFields].
//
// Each call reads the live object, writes only what differs, and says in its result what it did and
// why. With a [Cache], finding that nothing differs costs no request. No call waits: if there is more
// to do later, the result has a RequeueAfter. [WithDryRun] makes any call store nothing.
//
// A write is a server-side apply, a three-way merge or a full update. Annotations on the desired
// object, called directives, steer that choice; package annotations describes them. Package fake is an
// in-memory API server on which to test a controller.
//
// controller-runtime also has packages named reconcile and fake. The examples import ours as
// kreconcile and kfake wherever the two meet.
package reconcile
