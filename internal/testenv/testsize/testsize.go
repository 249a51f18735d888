// Package testsize keeps a plain `go test ./...` and the race detector fast. A slow test runs a sample
// there, and runs in full under hack/test.sh, which CI uses. The package is apart from testenv, so that
// a test which needs no server does not link controller-runtime.
package testsize

import (
	"os"
	"runtime/debug"
	"slices"
	"testing"
)

// Full reports whether slow tests run in full. They do wherever a real API server is installed, except
// under the race detector, to which more cases of the same code show nothing new.
func Full() bool { return os.Getenv("KUBEBUILDER_ASSETS") != "" && !UnderRace() }

// Of returns how many cases a test should try.
func Of(sample, full int) int {
	if Full() {
		return full
	}
	return sample
}

// SkipUnderRace is for a slow test that has one goroutine, or whose goroutines a quicker test also starts.
func SkipUnderRace(t testing.TB) {
	t.Helper()
	if UnderRace() {
		t.Skip("it is slow, and shows the race detector nothing new")
	}
}

// UnderRace reports whether the race detector is on.
func UnderRace() bool {
	build, isKnown := debug.ReadBuildInfo()
	return isKnown && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
