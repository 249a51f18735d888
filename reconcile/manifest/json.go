package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	kjson "sigs.k8s.io/json"
)

var errInvalidJSON = errors.New("invalid JSON")

// decodeJSON reads a stream of JSON values. It passes on none of the decoder's messages, because
// they quote the text.
func decodeJSON(text []byte) (documents []any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var raw json.RawMessage
		switch err := decoder.Decode(&raw); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return documents, fmt.Errorf("%w: it ends too early; the file may be cut short", errInvalidJSON)
		case err != nil:
			// A stream's offsets leave out the spaces between values, so the faulty value is parsed again.
			start := int(decoder.InputOffset())
			_, offset := kjson.SyntaxErrorOffset(json.Unmarshal(text[start:], &raw))
			return documents, fmt.Errorf("line %d: %w; look for a comment, or a stray or missing comma or quote",
				lineAt(text, start+max(int(offset)-1, 0)), errInvalidJSON)
		}
		document, err := jsonValue(raw)
		if err != nil {
			return documents, err
		}
		documents = append(documents, document)
	}
}

// jsonValue decodes as the API server does, so whole numbers are int64.
func jsonValue(data []byte) (any, error) {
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

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
