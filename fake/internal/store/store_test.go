package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestOldChangesAreForgottenAndNeverSkipped(t *testing.T) {
	s, key := New(), Key{Resource: corev1.Resource("secrets"), Name: "a"}
	start := s.Revision()
	for range 2*historyLimit + 1 {
		s.Put(key, &corev1.Secret{})
	}
	_, ok := s.Since(start)
	assert.False(t, ok)
	_, ok = s.At(key.Resource, start)
	assert.False(t, ok)

	changes, ok := s.Since(s.Revision() - historyLimit)
	assert.True(t, ok)
	assert.Len(t, changes, historyLimit)
	assert.Equal(t, s.Revision()-historyLimit+1, changes[0].Revision)
}
