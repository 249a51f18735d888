// Package manifest reads Kubernetes objects from YAML and JSON, so that you can pass them to an Applier
// or add them to a set. Use [Read] for one file or stream, and [ReadFS] for the files that your program
// embeds:
//
//	objects, err := manifest.ReadFS(embedded, "manifests/*.yaml")
//
// It accepts what kubectl accepts: documents separated by ---, a stream of JSON values, and Lists, which
// are unpacked. Empty documents are skipped. The text is UTF-8, or UTF-16 with a byte-order mark.
//
// It reads a value as kubectl does, so an unquoted yes is true and 0644 is 420. It differs only where
// kubectl would lose data without telling you:
//
//   - A key stays as you wrote it. kubectl turns the keys on and y into "true", and 1.10 into "1.1".
//   - A key that appears twice in one map is an error. It often means that a --- is missing.
//   - An unknown tag is an error. It is usually an unquoted value that starts with "!".
//   - A map's own key wins over one from a merge (<<), whichever comes first.
//
// An error names the file, the document and the cause. It never quotes a value, which may be a secret.
package manifest

import (
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/limits"
)

// Read returns the objects in r, in their order. Each has an apiVersion, a kind and a name. If r
// has no object, as when a template renders nothing, Read returns none and no error.
//
// Errors call the input by name, which is usually its file name. If name ends in .json, r must be JSON.
//
// With an error, Read returns no objects, so that you never apply half of a file. More than
// 64 MiB of input is an error.
func Read(name string, r io.Reader) ([]*unstructured.Unstructured, error) {
	text, err := readText(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	documents, err := decode(name, text)
	if err != nil {
		return nil, fmt.Errorf("%s, document %d: %w", name, len(documents)+1, err)
	}
	return objectsInEach(documents, name+", document")
}

func readText(r io.Reader) ([]byte, error) {
	if r == nil {
		return nil, errors.New("the reader is nil; pass an open file or another io.Reader")
	}
	limited := &io.LimitedReader{R: r, N: limits.ManifestBytes + 1}
	text, err := io.ReadAll(transform.NewReader(limited, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)))
	switch {
	case limited.N == 0:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; split it into several files", limits.ManifestBytes>>20)
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return nil, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", lineAt(text, len(text)))
	default:
		return text, err
	}
}

// decode returns the documents as JSON values. With an error, it returns those before the faulty one.
//
// As in kubectl, text is JSON if it parses as JSON. That cannot be left to the YAML parser, which
// refuses a stream of values and some of JSON's escapes.
func decode(name string, text []byte) ([]any, error) {
	documents, err := decodeJSON(text)
	if errors.Is(err, errInvalidJSON) && extension(name) != ".json" {
		return decodeYAML(text)
	}
	return documents, err
}
