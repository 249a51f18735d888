//go:build linux

package process

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Usage is what the process has spent since the last Measure, or since it started.
type Usage struct {
	CPU time.Duration
	// PeakMemory is the most bytes that were resident.
	PeakMemory int64
	Passes     int
	// Requests counts them by names such as "PATCH shops/status" and "WATCH secrets", or Discovery.
	Requests map[string]int
}

// Discovery names every request that is not about a resource, so also those for OpenAPI.
const Discovery = "discovery"

type meter struct {
	cpu time.Duration
	// cpuProfile is nil unless profiles are on.
	cpuProfile *bytes.Buffer

	mu       sync.Mutex
	requests map[string]int
}

func newMeter(profiles bool) (*meter, error) {
	m := &meter{requests: map[string]int{}}
	if !profiles {
		return m, nil
	}
	m.cpuProfile = &bytes.Buffer{}
	return m, pprof.StartCPUProfile(m.cpuProfile)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (m *meter) counting(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		name := nameOf(r)
		m.mu.Lock()
		m.requests[name]++
		m.mu.Unlock()
		return next.RoundTrip(r)
	})
}

func nameOf(r *http.Request) string {
	_, path, isVersioned := strings.Cut(r.URL.Path, "/v1/")
	if !isVersioned {
		return Discovery
	}
	parts := strings.Split(path, "/")
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	switch {
	case r.URL.Query().Has("watch"):
		return "WATCH " + parts[0]
	case len(parts) == 1 && r.Method == http.MethodGet:
		return "LIST " + parts[0]
	case len(parts) > 2:
		return r.Method + " " + parts[0] + "/" + parts[2]
	default:
		return r.Method + " " + parts[0]
	}
}

func (m *meter) requestCount() (total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, count := range m.requests {
		total += count
	}
	return total
}

// take returns the Usage, and starts the next.
func (m *meter) take(profile string) (usage Usage, err error) {
	m.mu.Lock()
	usage.Requests, m.requests = m.requests, map[string]int{}
	m.mu.Unlock()

	var own syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &own); err != nil {
		return usage, err
	}
	usage.CPU = time.Duration(own.Utime.Nano()+own.Stime.Nano()) - m.cpu
	m.cpu += usage.CPU

	if usage.PeakMemory, err = takePeakMemory(); err != nil || m.cpuProfile == nil {
		return usage, err
	}
	return usage, m.writeProfiles(profile)
}

// takePeakMemory reads the kernel's high-water mark, and resets it. Rusage's own cannot be reset, and
// starts at that of the parent process. See https://man7.org/linux/man-pages/man5/proc_pid_clear_refs.5.html.
func takePeakMemory() (int64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	var kibibytes int64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("reading VmHWM: %w", err)
	}
	return kibibytes << 10, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

func (m *meter) writeProfiles(prefix string) error {
	pprof.StopCPUProfile()
	cpu := m.cpuProfile
	m.cpuProfile = &bytes.Buffer{}
	// A heap profile is as of the last collection.
	runtime.GC()
	var heap bytes.Buffer
	return errors.Join(
		pprof.WriteHeapProfile(&heap),
		os.WriteFile(prefix+".heap", heap.Bytes(), 0o644),
		os.WriteFile(prefix+".cpu", cpu.Bytes(), 0o644),
		pprof.StartCPUProfile(m.cpuProfile),
	)
}
