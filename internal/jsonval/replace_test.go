package jsonval_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/jsonval"
)

func TestATextIsReplacedInKeysAndItems(t *testing.T) {
	named := func(name string) any {
		return map[string]any{"labels": map[string]any{name: "a"}, "args": []any{"--job=" + name, int64(1)}, "other": "web"}
	}
	assert.Equal(t, named("web"), jsonval.ReplaceInStrings(named("web123"), "web123", "web"))
}
