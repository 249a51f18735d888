package carry

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/intent"
)

// The name and the text are what a release has written, so they never change.
func TestVersion1IsStillFoundAndRead(t *testing.T) {
	id := intent.Identity{Kind: schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "StatefulSet"}, Namespace: "shop", Name: "db"}
	assert.Equal(t, "the ConfigMap shop/kconverge-recreate-cc63cfc595ff01138cc0", StoreFor(nil, id).String())

	values, err := decode("1:eJyrVspNzEtMTy1SslIqzsgvUNJRyi/PA3NLM1NAvKSs1OQSJatqpeKC1GQQXZRakJOZnFisZGVeW1sLAMhMFe0=")
	require.NoError(t, err)
	assert.Equal(t, Values{Manager: "shop", Owner: "uid", Object: map[string]any{"spec": map[string]any{"replicas": int64(7)}}}, values)
}

func TestDamagedValuesAreNotQuoted(t *testing.T) {
	for _, data := range []string{`hunter2`, `{"object": "hunter2"}`, `{}`} {
		text, _ := format.Pack([]byte(data))
		_, err := decode(text)
		require.EqualError(t, err, "it is damaged: it holds no object")
	}
}
