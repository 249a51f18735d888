package memory

import (
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/limits"
)

func TestValuesAreKeptAndErrorsAreNot(t *testing.T) {
	var c Parsed[string, int]
	parses := map[string]int{}
	parse := func(text string) (int, error) {
		parses[text]++
		return strconv.Atoi(text)
	}
	for range 3 {
		n, err := c.Get("7", 1, parse)
		require.NoError(t, err)
		assert.Equal(t, 7, n)
		_, err = c.Get("x", 1, parse)
		require.Error(t, err)
	}
	assert.Equal(t, map[string]int{"7": 1, "x": 3}, parses)
}

func TestTheCacheIsBounded(t *testing.T) {
	var c Parsed[string, int]
	const room = limits.ParseCacheBytes / entryBytes
	for i := range 3 * room {
		_, err := c.Get(strconv.Itoa(i), 0, strconv.Atoi)
		require.NoError(t, err)
	}
	kept := 0
	for range c.entries.Range {
		kept++
	}
	assert.Positive(t, kept)
	assert.LessOrEqual(t, kept, room)
}

func TestASlowParseHoldsUpNoOther(t *testing.T) {
	var c Parsed[string, int]
	started, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	go func() {
		_, _ = c.Get("slow", 0, func(string) (int, error) {
			close(started)
			<-release
			return 0, errors.ErrUnsupported
		})
	}()
	<-started
	n, err := c.Get("1", 0, strconv.Atoi)
	require.NoError(t, err)
	assert.Equal(t, 1, n)
}
