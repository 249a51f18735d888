package fake_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kconverge/kconverge/fake"
)

func throughSocket(t *testing.T, cluster *fake.Cluster) *rest.Config {
	kubeconfig, err := cluster.Kubeconfig()
	require.NoError(t, err)
	cfg, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	require.NoError(t, err)
	return cfg
}

func TestTheSocketAsksForItsToken(t *testing.T) {
	cluster := fake.New(t, fake.Options{})
	cfg := throughSocket(t, cluster)
	assert.Regexp(t, `^https://127\.0\.0\.1:\d+$`, cfg.Host)
	assert.Equal(t, cfg, throughSocket(t, cluster), "a second call")

	for _, token := range []string{"", throughSocket(t, fake.New(t, fake.Options{})).BearerToken} {
		stranger := rest.CopyConfig(cfg)
		stranger.BearerToken = token
		_, err := configMaps(stranger).List(t.Context(), metav1.ListOptions{})
		assert.True(t, apierrors.IsUnauthorized(err), err)
	}
	assert.Empty(t, cluster.Requests())
}

func TestTheSocketServesUntilClose(t *testing.T) {
	cluster := fake.New(t, fake.Options{Intercept: func(r fake.Request) error {
		if r.Name == "cut" {
			return errors.New("the cable is cut")
		}
		return nil
	}})
	maps := configMaps(throughSocket(t, cluster))
	w, err := maps.Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer w.Stop()
	_, err = maps.Create(t.Context(), configMap("a"), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, watch.Added, (<-w.ResultChan()).Type)
	assert.Equal(t, "create configmaps default/a", cluster.Requests()[1].String())
	_, err = maps.Create(t.Context(), configMap("cut"), metav1.CreateOptions{})
	assert.ErrorContains(t, err, "EOF")

	cluster.Close()
	_, open := <-w.ResultChan()
	assert.False(t, open, "the watch")
	_, err = cluster.Kubeconfig()
	assert.ErrorContains(t, err, "closed")
}
