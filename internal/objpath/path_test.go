package objpath_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/objpath"
)

func TestAKeyMatchesANumberInEveryForm(t *testing.T) {
	for _, text := range []string{"ports[port=80]", `ports[port="80"]`} {
		path, err := objpath.Parse(text)
		require.NoError(t, err)
		for port, matches := range map[any]bool{
			int64(80): true, 80.0: true, "80": true, json.Number("80"): true, json.Number("8e1"): true,
			int64(8): false, json.Number("81"): false, json.Number("http"): false,
		} {
			found := path.Get(map[string]any{"ports": []any{map[string]any{"port": port}}})
			assert.Equal(t, matches, len(found) == 1, "%s on %#v", text, port)
		}
	}
}
