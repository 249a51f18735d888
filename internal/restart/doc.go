// Package restart decides when a workload's pods must restart because the data of a ConfigMap or a
// Secret, a source, has changed. It does no I/O.
//
// The workload's own metadata has a digest of each source, and its pod template has a stamp. The stamp
// changes only if a digest does, and one write stores both.
//
// # The stored formats of WithRestartOn
//
// The workload has the annotation kconverge/restart-on. That is "1:", and then a JSON object from KIND/NAME to the
// source's digest. A source in another namespace is KIND/NAMESPACE/NAME. A digest is the first 16 hex digits of a
// SHA-256 over the keys and values, and for a Secret over its uid too. Digests that are damaged, or from a later
// release, count as absent and are written anew.
//
// From the first restart on, the pod template has the annotation kconverge/restart-stamp. That is "1:", and then a
// hash of the previous stamp and the new digests.
//
// One write changes both, whatever the conflict policy. Every other write repeats the live stamp, also a replace
// and a call without the option. A recreate with keep-dependents carries both over, since the pods outlive it.
//
// A cached source is believed while it agrees with the stored digest, so a workload at rest costs no request.
// Before another digest is stored, the source is read from the server.
package restart
