package conformance

import (
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

func TestStoriesWithControllers(t *testing.T) {
	playOnOwnServer(t, func(s story) bool { return s.Controllers }, func() *rest.Config {
		server := testenv.Start(t)
		server.RunControllers(t, "garbagecollector", "namespace", "pvc-protection")
		return server.Config()
	}, fake.Options{})
}
