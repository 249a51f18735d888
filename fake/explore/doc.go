// Package explore tests a reconciler against each crash, failed request and stale read, on the
// in-memory API server of package fake. The reconciler may use any Kubernetes client.
//
// A [Scenario] first runs undisturbed. Then it runs once for each request of the controller and each
// fault that fits that request:
//
//   - failure: the request gets a 500 and has no effect.
//   - lost reply: the write takes effect, and the caller gets an error.
//   - crash: the write takes effect, no later request of that process does, and Start is called again.
//   - race: someone else annotates the object just before the write, so its resourceVersion is out
//     of date.
//   - stale cache: for the rest of the pass and three more, cached reads of the written kind show
//     the state before the write. It ends sooner if the controller waits for it, by making one such
//     read more than five times in a row.
//   - early step: the next step happens just before the request.
//
// Discovery and Events get no faults.
//
// The controller rests when a pass returns nil and has changed nothing. So a pass that needs to be
// repeated must return an error, which is no finding. The exception is a pass that loses a race and
// reads the object again: it gets another, as it would from its watch.
//
// # Findings
//
// A run is a finding if the controller panics, never rests, breaks the invariant, ends a step in
// another state than the undisturbed run, deletes an object more often than that run did, or changes
// a generated value that stayed fixed in it. After an early step the path may differ, so only a
// panic, rest, the invariant and leftover objects count. An object that one undisturbed pass makes and
// deletes, such as a lock, may be deleted more often, and a Lease may get another holder.
//
// The comparison leaves out the server's own metadata, the racer's annotation, Events, the order of
// lists, current times, and whatever differs between undisturbed runs, such as random values and
// allocated addresses. A uid or a generated name stands for its object. Where a field repeats a
// Secret's value, a Service's address or a generated value, it must still do so. Where a step renews a
// Secret's value or an annotation of a pod template, it must still do that.
//
// # Limits
//
//   - A controller that needs more than 100 passes in one step never rests.
//   - A call of Start, reconcile, Do or Invariant hangs if it takes 30 seconds. After four runs that
//     hang, the exploration ends with an error.
//   - A panic in a goroutine that the controller starts ends the test binary, as it would the controller.
//   - A scenario that needs more than 5,000 runs is an error.
//   - A run is skipped if its step fails when it comes early, or if a controller whose requests vary
//     does not send the request in three tries. It is an error if the latter holds for most runs.
package explore
