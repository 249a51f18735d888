package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	kjson "sigs.k8s.io/json"
)

func isJSON(text []byte) bool {
	for _, err := range jsonValues(text) {
		if err != nil {
			return false
		}
	}
	return true
}

// jsonValues splits a stream of JSON values. The decoder's own messages quote the text.
func jsonValues(text []byte) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		for {
			var raw json.RawMessage
			err := decoder.Decode(&raw)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, jsonFault(text, int(decoder.InputOffset())))
				return
			}
			if !yield(raw, nil) {
				return
			}
		}
	}
}

// jsonFault locates the fault in the value that begins at start.
func jsonFault(text []byte, start int) error {
	var syntax *json.SyntaxError
	if err := json.NewDecoder(bytes.NewReader(text[start:])).Decode(new(json.RawMessage)); errors.As(err, &syntax) {
		return fmt.Errorf("line %d: invalid JSON; look for a comment, or a stray or missing comma or quote",
			lineAt(text, start+int(syntax.Offset)-1))
	}
	return errors.New("the JSON ends too early; the file may be cut short")
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func jsonDocuments(text []byte) iter.Seq2[any, error] {
	return func(yield func(any, error) bool) {
		for raw, err := range jsonValues(text) {
			var value any
			if err == nil {
				value, err = fromJSON(raw)
			}
			if !yield(value, err) {
				return
			}
		}
	}
}

// fromJSON gives the types of an unstructured object: whole numbers are int64.
func fromJSON(data []byte) (any, error) {
	var value any
	duplicates, err := kjson.UnmarshalStrict(data, &value, kjson.DisallowDuplicateFields)
	if err != nil {
		return nil, errors.New("a number is out of range, or the document nests too deeply")
	}
	if len(duplicates) > 0 {
		return nil, fmt.Errorf("%w; keep one", duplicates[0])
	}
	return value, nil
}
