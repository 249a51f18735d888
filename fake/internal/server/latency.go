package server

import (
	"net/http"
	"time"
)

const writeLatency = 3 * time.Millisecond

// latency is how long a reply takes with Envtest. Suites that were written for a server across a
// socket count on time passing there, though they seldom say so.
func (r *Request) latency() time.Duration {
	firstList := r.Verb == "list" && r.query.Get("resourceVersion") == "0"
	switch {
	case firstList, r.query.Get("sendInitialEvents") == "true":
		// An informer has not synced when the code that started it takes its next step. This is well
		// within the 100 ms at which client-go looks whether it has.
		return 30 * time.Millisecond
	case r.http.Method != http.MethodGet:
		// A cache has seen a write by about the time that its reply arrives.
		return writeLatency
	default:
		// A controller gets to run between two steps of a test.
		return time.Millisecond
	}
}
