// Package bench compares kconverge with other ways to converge an object, on one real API server.
// It is a module of its own, so that the library does not depend on the others. hack/bench.sh runs it.
//
// In each round every contender gets a new namespace and takes the same objects through each phase.
// They take turns in batches, in shuffled order, so that a server that slows down slows them all. A set
// is one batch. One informer cache watches all namespaces, so every write causes the same background work.
//
// Only the converging call is timed, one at a time. Building its input, connecting, discovery and
// waiting for the cache are not. A figure is the median, over the rounds, of the mean per object.
// After each phase the objects are read from the server, and the run fails unless they are as
// desired and no no-op has moved a resourceVersion.
package bench
