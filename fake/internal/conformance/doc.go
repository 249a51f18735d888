// Package conformance sends the same requests to the fake and to a real API server, and compares
// the replies. It holds only tests; testdata/README.md describes their stories.
package conformance
