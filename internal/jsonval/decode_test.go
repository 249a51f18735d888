package jsonval_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kconverge/kconverge/internal/jsonval"
)

func TestDecodeAgreesWithAPIMachinery(t *testing.T) {
	for _, text := range []string{
		`{}`,
		`{"a": {"": [], "b": [null, true, false, {}]}}` + "\n",
		`{"numbers": [0, -1, 1.5, 1e3, 9223372036854775807, 9223372036854775808, -2.5E-3]}`,
		`{"k\u00e9y\"": "\ud83d\ude00 \n \u003c größe"}`,
	} {
		var want map[string]any
		require.NoError(t, json.Unmarshal([]byte(text), &want))
		got, ok := jsonval.Decode([]byte(text))
		assert.True(t, ok, text)
		assert.Equal(t, want, got)
	}
}

func TestDecodeRefusesWhatIsNoObject(t *testing.T) {
	for _, text := range []string{``, `null`, `[]`, `<html>`, `{"a": 1`, `{"a": [1,`, `{"a": "b`, `{"a": 1.2.3}`, `{} {}`} {
		_, ok := jsonval.Decode([]byte(text))
		assert.False(t, ok, text)
	}
}
