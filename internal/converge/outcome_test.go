package converge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAWarningIsEscapedAndStandsOnce(t *testing.T) {
	var outcome Outcome
	outcome.Warn("b", "", "a\x1b")
	outcome.Warn("a\x1b", "b")
	assert.Equal(t, []string{"b", `a\x1b`}, outcome.Warnings)
}

func TestNoDelayIsNotTheShortest(t *testing.T) {
	for delays, want := range map[[2]time.Duration]time.Duration{{0, 0}: 0, {0, 2}: 2, {2, 0}: 2, {1, 2}: 1, {2, 1}: 1} {
		assert.Equal(t, want, Sooner(delays[0], delays[1]), delays)
	}
}
