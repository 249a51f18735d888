package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAQuirkIsRememberedForOneKindAndForAWhile(t *testing.T) {
	c, kind := &Cluster{}, service.Kind.GroupKind()
	assert.False(t, c.Has(RefusesApply, kind))
	c.Note(RefusesApply, kind)
	assert.True(t, c.Has(RefusesApply, kind))
	assert.False(t, c.Has(RefusesCreateWithVersion, kind))
	assert.False(t, c.Has(RefusesApply, schema.GroupKind{Group: "a.example", Kind: kind.Kind}))

	for age, isBelieved := range map[time.Duration]bool{quirkLifetime / 2: true, quirkLifetime: false} {
		c.quirks.Store(quirkOfKind{RefusesApply, kind}, time.Now().Add(-age))
		assert.Equal(t, isBelieved, c.Has(RefusesApply, kind), age)
	}
	c.Note(RefusesApply, kind)
	assert.True(t, c.Has(RefusesApply, kind), "another refusal renews it")
}
