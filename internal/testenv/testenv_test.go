package testenv

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
)

func TestMain(m *testing.M) { Main(m) }

func TestTheTwoSharedServersDiffer(t *testing.T) {
	current, err := discovery.NewDiscoveryClientForConfigOrDie(Real(t)).ServerVersion()
	require.NoError(t, err)
	old, err := discovery.NewDiscoveryClientForConfigOrDie(WithoutSSA(t)).ServerVersion()
	require.NoError(t, err)
	require.NotEqual(t, old.Minor, current.Minor)
}
