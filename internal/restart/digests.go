package restart

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// version starts both annotations. It also stands for the way in which a digest is computed: a release
// that computed another one under this version would restart every workload.
const version = "1:"

// dataFields are those of a ConfigMap and of a stored Secret that a pod can read.
var dataFields = []string{"data", "binaryData"}

// Digests has the digest of each source, by its [Name].
type Digests map[string]string

// ReadDigests reads the annotation [kinds.RestartOnKey]. One that is damaged, or is of a later version,
// says nothing about what the pods have read, and so counts as absent.
func ReadDigests(annotation string) Digests {
	var digests Digests
	text, isKnownVersion := strings.CutPrefix(annotation, version)
	if !isKnownVersion || json.Unmarshal([]byte(text), &digests) != nil {
		return nil
	}
	return digests
}

func (d Digests) annotation() string {
	// A map of strings always has a JSON form, and its keys are sorted.
	text, _ := json.Marshal(d)
	return version + string(text)
}

// Name names a source as its workload sees it. It has a namespace only if that is not the workload's.
func Name(source kinds.Reference, workloadNamespace string) string {
	if source.Namespace == workloadNamespace {
		return source.Kind + "/" + source.Name
	}
	return source.Kind + "/" + source.Namespace + "/" + source.Name
}

// Digest covers the data of a ConfigMap, or of a Secret whose stringData has been moved into data.
//
// Whoever may read a workload could test guesses of a password against its digest. So a Secret's digest
// also covers its uid, which takes the right to read the Secret.
func Digest(kind schema.GroupKind, source map[string]any, uid types.UID) string {
	hash := sha256.New()
	if kind == kinds.Secret {
		_, _ = fmt.Fprintf(hash, "%s\n", uid)
	}
	for _, field := range dataFields {
		values := jsonval.Map(source, field)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			value, isText := jsonval.Text(values[key])
			if !isText {
				continue
			}
			if isEncoded := kind == kinds.Secret || field == "binaryData"; isEncoded {
				// A manifest may break base64 into lines, which the server does not store.
				if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
					value = string(decoded)
				}
			}
			_, _ = fmt.Fprintf(hash, "%s %d:%s %d:%s\n", field, len(key), key, len(value), value)
		}
	}
	return shorten(hash.Sum(nil))
}

func shorten(sum []byte) string { return hex.EncodeToString(sum[:8]) }

// CheckData refuses a source whose data no server would store, since [Digest] would miss its changes.
func CheckData(source map[string]any) error {
	for _, field := range dataFields {
		values, isMap := source[field].(map[string]any)
		if !isMap && source[field] != nil {
			return fmt.Errorf("`%s` is %s, but must be a map; give each value a key", field, jsonval.Describe(source[field]))
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if _, isText := jsonval.Text(values[key]); !isText && values[key] != nil {
				return fmt.Errorf("`%s[%q]` is %s, but must be a string; quote it", field, key, jsonval.Describe(values[key]))
			}
		}
	}
	return nil
}

// HasData reports whether a source has any key.
func HasData(source map[string]any) bool {
	return slices.ContainsFunc(dataFields, func(field string) bool { return len(jsonval.Map(source, field)) > 0 })
}

// IsDataPath reports whether the path of a change lies in a source's data.
func IsDataPath(path string) bool {
	end := strings.IndexAny(path+".", ".[")
	return slices.Contains(dataFields, path[:end])
}
