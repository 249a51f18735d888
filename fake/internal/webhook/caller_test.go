package webhook

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// No connection is opened here: dialLoopback dials only what loopbackAddresses returns.
func TestOnlyLoopbackHostsHaveAddresses(t *testing.T) {
	for host, want := range map[string][]string{"localhost": {"127.0.0.1", "::1"}, "127.0.0.2": {"127.0.0.2"}, "::1": {"::1"}} {
		addresses, err := loopbackAddresses(host)
		assert.NoError(t, err)
		assert.Equal(t, want, addresses)
	}
	for _, host := range []string{"", "0.0.0.0", "192.0.2.1", "2001:db8::1", "hooks.example", "localhost.example", "127.0.0.1.example"} {
		addresses, err := loopbackAddresses(host)
		assert.ErrorContains(t, err, "calls only loopback addresses", host)
		assert.Empty(t, addresses, host)
	}
}
