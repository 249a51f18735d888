package testenv

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	requireVar = "KCONVERGE_REQUIRE_SERVERS"
	wayOut     = "hack/test.sh installs the servers, and needs micromamba for some of them"
)

var (
	skippedMu sync.Mutex
	// skipped has the names of the top-level tests.
	skipped = map[string]bool{}
)

// Missing skips a test for want of a binary, or fails it where every server is required.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv(requireVar) != "" {
		t.Fatalf("%s, and %s forbids skipping; %s", what, requireVar, wayOut)
	}
	top, _, _ := strings.Cut(t.Name(), "/")
	skippedMu.Lock()
	skipped[top] = true
	skippedMu.Unlock()
	t.Skipf("%s; %s", what, wayOut)
}

func assets(t testing.TB, variable string) string {
	t.Helper()
	dir := os.Getenv(variable)
	if dir == "" {
		Missing(t, "no real API server: "+variable+" is not set")
	}
	return dir
}

func reportSkipped() {
	if len(skipped) == 0 {
		return
	}
	// `go test ./...` hides the output of a package that passes, so prefer the terminal.
	var out io.Writer = os.Stdout
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer tty.Close()
		out = tty
	}
	fmt.Fprintf(out, "skipped the real-server part of %s; %s\n", strings.Join(slices.Sorted(maps.Keys(skipped)), ", "), wayOut)
}
