package converge

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

func fromYAML(t *testing.T, text string) (obj map[string]any) {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	require.NoError(t, utiljson.Unmarshal(asJSON, &obj))
	return obj
}

func TestTheNameOfACopyIsValidWhereverTheObjectsIs(t *testing.T) {
	for _, length := range []int{1, 44, 45, 52, 53, 63, 253} {
		name := strings.Repeat("a", length)
		lengths, ends := map[int]bool{}, map[byte]bool{}
		for number := range dryRunCopies {
			other := nameForCopy(name, "uid", number)
			assert.Empty(t, validation.IsDNS1123Subdomain(other))
			assert.LessOrEqual(t, len(other), max(length, 52))
			assert.True(t, strings.HasPrefix(other, name[:min(length, 44)]))
			assert.Equal(t, other, nameForCopy(name, "uid", number), "an error that quotes it stays the same")
			assert.NotEqual(t, other, nameForCopy(name, "another uid", number))
			lengths[len(other)], ends[other[len(other)-1]] = true, true
		}
		assert.Len(t, lengths, dryRunCopies)
		assert.Len(t, ends, dryRunCopies)
	}
}
