// Package bench compares kconverge with other ways to converge objects, on one real API server.
// It is a module of its own, so that the library does not depend on the others. hack/bench.sh runs it.
// A figure is the median over the rounds, and a ratio is taken within each round.
//
// # Whole operators
//
// Each program in ./operators is built by itself, so it links only what it needs. They run one after
// another, in shuffled order, with the same workers and queue and no client rate limit. This needs Linux.
// Each parent has a Deployment, a Service, and settings in a ConfigMap or, for every second one, a Secret.
//
//   - bring-up: the parents are new, and each reports that its Deployment is not ready.
//   - ready: each Deployment gets a status, and its parent reports that.
//   - change: one value of each parent's settings changes.
//   - restart: from the start of a new process until each parent has had a pass.
//   - resync: each parent is queued once more.
//   - prune: no parent wants its Service any more.
//   - deletion: the benchmark deletes the parents and then, as the garbage collector would, what they owned.
//
// While the benchmark writes its edits the operator's workers are held, and the time runs from their
// release until the server shows each new status. Requests, CPU time and peak resident memory are those
// of the operator's process, from the first edit until it rests.
//
// # Single calls
//
// In each round every contender gets a new namespace and takes the same objects through each phase.
// They take turns in batches, in shuffled order, so that a server that slows down slows them all. A set
// is one batch. One informer cache watches all namespaces, so every write causes the same background work.
//
// Only the converging call is timed, one at a time, and a round gives the mean per object. Building its
// input, connecting, discovery and waiting for the cache are not timed.
//
// # Checks
//
// After each phase the objects are read from the server, and the run fails unless they are as
// desired and no no-op has moved a resourceVersion.
package bench
