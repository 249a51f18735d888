package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichObservedGenerationsAreTheSame(t *testing.T) {
	status := func(generation int64, reason string) any {
		return map[string]any{"conditions": []any{map[string]any{"observedGeneration": generation, "reason": reason}}}
	}
	sameSpec := generations{first: 3, current: 6}
	assert.True(t, sameSpec.sameStatus(status(6, "Up"), status(3, "Up")))
	assert.False(t, sameSpec.sameStatus(status(6, "Up"), status(2, "Up")), "it has observed an older spec")
	assert.False(t, sameSpec.sameStatus(status(6, "Up"), status(5, "Down")))
	assert.False(t, sameSpec.sameStatus(status(5, "Up"), status(4, "Up")), "this is another object's generation")
}
