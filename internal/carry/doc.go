// Package carry stores in the cluster what a recreate carries over from an object to its successor, so
// that a crash or a restart between the delete and the create loses nothing.
//
// # The stored format of carried values
//
// A Secret's values are stored in a Secret, and any other object's in a ConfigMap. That is in the object's
// namespace, or in kube-system for a cluster-scoped object. Nothing is stored if the manifest alone gives the same
// new object. If the role may update the store, the values follow an object that is scaled while finalizers hold it.
//
// The store's name is kconverge-recreate- and the first 20 hex digits of the SHA-256 of GROUP/KIND/NAMESPACE/NAME.
// Its key "values" holds "1:", and then the standard base64 of a zlib stream of [Values] as JSON. Values that are
// damaged, or from a later release, stop the create until someone deletes them. They are never given to an object of
// another field manager or another owner.
//
// While values may be stored, the old and the new object have the annotation kconverge/recreating. The next Apply
// that finds it on an object which is to stay removes both. Delete removes the values too, and so does the garbage
// collector when the object's owner goes.
//
// A create looks for stored values, at the cost of one read, if it has the directive recreate and something to carry,
// if a namespaced manifest states a set-if-absent value, or if the Applier has seen the recreate under way. So a
// replica count is lost only if the directive is removed in the middle of a recreate, and the process restarts and
// never sees the old object.
package carry
